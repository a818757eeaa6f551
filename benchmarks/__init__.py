"""Every figure in docs/figures.md comes from one of these: `python -m benchmarks --help`."""
