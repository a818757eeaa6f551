"""The pipeline that runs one unchanged agent across interactive environments."""
