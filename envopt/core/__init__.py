"""Values, errors and helpers that every package shares."""
