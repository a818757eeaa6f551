"""A terminal on a Harbor task: its own sandbox, its terminals, and its grading."""
