"""A sandbox's one way out: metered model calls, and the routes that a session was handed."""
