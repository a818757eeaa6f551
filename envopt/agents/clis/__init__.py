"""Harnesses that are programs of their own, run unmodified inside the sandbox."""
