"""The `ws` tool. It is copied into each layer, so it uses only Python 3.8's standard library and itself."""
