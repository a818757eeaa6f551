"""A run as it stands now, for `watch`: its status, what its pipeline shows of it, and the page of both."""
