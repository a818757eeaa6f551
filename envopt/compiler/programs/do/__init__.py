"""The `do` tool. It is copied into layers, and needs only the standard library of Python 3.8."""
