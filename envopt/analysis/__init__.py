"""Cost breakdowns, statistics and profiles."""
