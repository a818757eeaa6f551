"""Sessions, and the harnesses that hold them."""
