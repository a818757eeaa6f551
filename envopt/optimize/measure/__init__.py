"""Measuring layers on tasks, within the budget, and judging what was measured."""
