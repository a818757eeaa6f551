"""What the readers of text documents and slides share, and what each format needs before anydoc reads it."""
