"""What an agent did: one model for wire formats, logs and ATIF."""
