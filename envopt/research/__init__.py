"""The pipeline for metric-driven research runs."""
