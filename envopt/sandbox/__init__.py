"""Isolation for everything that an agent, a task or a layer runs."""
