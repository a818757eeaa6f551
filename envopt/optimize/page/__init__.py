"""A run of `optimize`, `evaluate` or `transfer` as people read it: its report and its live view."""
