"""The Docker backend, which also drives Podman."""
