"""Task files, answers and splits."""
