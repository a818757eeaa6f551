"""The model-free layer: readers, catalog, guide and the ws tool."""
