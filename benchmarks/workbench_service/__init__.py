"""WorkBench as a tool service. This package is copied into the workspace, beside the data."""
