"""Pages, charts and the live view of a run."""
