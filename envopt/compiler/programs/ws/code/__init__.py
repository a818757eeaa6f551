"""The verbs of `ws` for repositories and data projects."""
