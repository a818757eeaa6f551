"""Prepare, run and verify one agent on one task, and many of those."""
