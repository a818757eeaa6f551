"""Measuring layers on tasks, within the budget."""
