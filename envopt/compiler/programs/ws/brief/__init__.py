"""The short brief. Its one job is to make the agent's first call its last, or to make none needed."""
