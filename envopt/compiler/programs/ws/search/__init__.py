"""What a prompt is about: which tables, documents, passages and values. Nothing here prints."""
