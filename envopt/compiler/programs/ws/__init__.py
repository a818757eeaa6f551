"""The `ws` tool: search, query and read a catalog."""
