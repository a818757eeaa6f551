"""What else the workspace has on a subject, so that an agent need not search to learn it."""

from __future__ import annotations

import os

from .catalog import Catalog, literal
from .search.query import Query
from .search.values import matching_values
from .words import words

MOST_NAMES = 8


def occurrences(catalog: Catalog, number: int, query: Query) -> list[str]:
    """Everywhere that the names and ids stand which the prompt shares with this table."""
    values = [
        match.value
        for match in matching_values(catalog, number, query)
        if isinstance(match.value, str) and match.value.lstrip("#") in query.prompt
        if len(words(match.value)) > 1 or match.held & query.identifiers
    ]
    lines = []
    for value in list(dict.fromkeys(values))[:2]:
        sql = "SELECT DISTINCT rowid >> 36 FROM _words WHERE _words MATCH ?"
        entries = [catalog.entries[item] for (item,) in catalog.all(sql, f'"{" ".join(words(value))}"')]
        if 0 < len(entries) <= 4:
            names = ", ".join(entry.name or entry.source for entry in entries)
            lines.append(f"A search of all files finds {literal(value)} only in: {names}.")
    return lines


def neighbours(catalog: Catalog, source: str) -> list[str]:
    """The other files in the folder of `source`, and below it."""
    folder = os.path.dirname(source)
    below = catalog.all("SELECT path FROM _files WHERE path > ? AND path < ?", f"{folder}/", f"{folder}0")
    others = [path[len(folder) + 1 :] for (path,) in below if path != source]
    if not folder or len(others) > MOST_NAMES:
        return []
    return [f"Other files in {folder}/: {', '.join(others) or 'none'}."]
