"""What a task that ends in a file needs to know, to look up and write in one call."""

from __future__ import annotations

import os
import re
from importlib.util import find_spec

from ..catalog import Refusal
from ..excerpts import CUT
from ..search.ranking import Hit
from ..search.results import Search
from ..words import clip, tokens

LIBRARIES = {"xlsx": "openpyxl", "docx": "docx", "pptx": "pptx"}
MOST_BYTES = 300_000
"""A larger workbook takes too long to read for a brief."""
_FILE_NAME = re.compile(r"\w\.(xlsx|docx|pptx|csv|md|txt|json|html)\b", re.IGNORECASE)
_WRITES = re.compile(
    r"\b(add|change|correct|create|edit|export|fill|fix|insert|make|put|save|set|turn|update|write)\b",
    re.IGNORECASE,
)
_WORKBOOK = re.compile(r"\b(workbook|(spread)?sheet|cell)s?\b", re.IGNORECASE)
_CELLS_ONLY = re.compile(r"(?!xl/)|xl/(theme/|_rels/|(worksheets/)?[^/]+\.xml$)")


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


def workbook_to_edit(search: Search, main: list[Hit], room: int) -> list[str]:
    """The cells of the workbook that the prompt asks to change: all, or its first sheet's top and end."""
    if not (path := _workbook(search, main)):
        return []
    import zipfile

    from ..read import cell_text

    catalog = search.catalog
    try:
        if os.path.getsize(f"{catalog.root}/{path}") > MOST_BYTES:
            return []
        lines = cell_text(catalog, catalog.items_of(path), path, "")
        with zipfile.ZipFile(f"{catalog.root}/{path}") as book:
            is_plain = all(map(_CELLS_ONLY.match, book.namelist()))
    except (OSError, Refusal):
        return []
    head = f"{path}{' (no charts, pictures or macros)' * is_plain}, cell by cell:"
    if tokens("\n".join([head, *lines])) > room:
        starts = [at for at, line in enumerate(lines) if line.startswith("sheet ")]
        first = [line for line in lines[: [*starts, len(lines)][1]] if not line.startswith("merged: ")]
        rows = first if len(first) < 6 else [*first[:4], CUT, first[-1]]
        others = [lines[at][len("sheet ") : -1] for at in starts[1:]]
        lines = [clip(line, 220) for line in rows + [f"other sheets: {', '.join(others)}"] * bool(others)]
    return [head, *lines] if tokens("\n".join([head, *lines])) <= room else []


def _workbook(search: Search, main: list[Hit]) -> str | None:
    prompt = search.prompt
    if "?" in prompt and not _WRITES.search(prompt):
        return None
    if ".xlsx" in prompt.lower():
        books = search.catalog.all("SELECT DISTINCT path FROM _sources WHERE path LIKE '%.xlsx' ORDER BY 1")
        named = (path for (path,) in books if os.path.basename(path).lower() in prompt.lower())
        return max(named, key=lambda path: (path in prompt, len(os.path.basename(path))), default=None)
    best = search.source(main[0].item) if main else ""
    is_edit = _WORKBOOK.search(prompt) and not _FILE_NAME.search(prompt)
    return best if is_edit and best.lower().endswith(".xlsx") else None
