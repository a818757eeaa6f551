"""The run folder: SQLite, blobs by hash, events."""
