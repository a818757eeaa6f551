"""The rules of a small public library."""
