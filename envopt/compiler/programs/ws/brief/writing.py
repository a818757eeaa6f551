"""What a task that ends in a file needs to know, to look up and write in one call."""

from __future__ import annotations

import re
from importlib.util import find_spec

LIBRARIES = {"xlsx": "openpyxl", "docx": "docx", "pptx": "pptx"}
_FILE_NAME = re.compile(r"\w\.(xlsx|docx|pptx|csv|md|txt|json|html)\b", re.IGNORECASE)
_WRITES = re.compile(r"\b(add|create|edit|export|make|put|save|turn|update|write)\b", re.IGNORECASE)


def writing_note(prompt: str, has_tables: bool) -> list[str]:
    suffixes = {suffix.lower() for suffix in _FILE_NAME.findall(prompt)}
    if not suffixes or not _WRITES.search(prompt):
        return []
    names = [name for suffix, name in LIBRARIES.items() if suffix in suffixes and find_spec(name)]
    notes = [f"python3 has {', '.join(names)}."] if names else []
    if has_tables:
        notes.append(
            "One script can query .envopt/catalog.db (sqlite3), write the file and print what it wrote."
        )
    return [" ".join(notes)] if notes else []
