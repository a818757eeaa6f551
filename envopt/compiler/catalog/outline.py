"""Reading one file, in a worker. Its rows wait on disk, and only its outline comes back."""

import json
import pickle
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from envopt.compiler.catalog import glossary, pieces
from envopt.compiler.content import Table, Unreadable
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.compiler.programs.ws.records import Piece
from envopt.compiler.programs.ws.search.languages import language_of
from envopt.core.secrets import mask

MOST_COLUMNS = 1999
"""SQLite's limit, less the column that names a merged table's source."""
_DOCUMENTS = ("pdf", "doc", "docx", "docm", "odt", "rtf", "epub", "ppt", "pptx", "pptm", "ppsx", "odp")
_README = re.compile(r"read_?me|code_?book|data.?dict|glossary|questionnaire", re.IGNORECASE)


class Shape(NamedTuple):
    """One table of a file."""

    name: str
    columns: list[str]
    is_linked: bool


class Outline(NamedTuple):
    shapes: list[Shape]
    has_text: bool
    entries: list[glossary.Entry]
    mentions: list[str]
    notes: list[str]
    problem: str = ""
    has_secrets: bool = False
    language: str = ""


class Reading(NamedTuple):
    file: Path
    spool: Path
    """Each table is kept at `spool` with its number as the suffix, and the text with `.text`."""


def unread(problem: str) -> Outline:
    return Outline([], False, [], [], [], problem)


def outline_from_json(text: str) -> Outline:
    outline = Outline(*json.loads(text))
    shapes = [Shape(*shape) for shape in outline.shapes]
    return outline._replace(shapes=shapes, entries=[glossary.Entry(*entry) for entry in outline.entries])


def is_document(path: str) -> bool:
    """Whether a file is written to be read by itself, so that its tables mean what its own pages say."""
    return path.rpartition(".")[2].lower() in _DOCUMENTS


def is_readme(path: str) -> bool:
    """Whether a file is, by its name, about the files around it."""
    return _README.search(path.rpartition("/")[2]) is not None


def read_outline(reading: Reading) -> Outline:
    from envopt.compiler.readers.registry import read_file
    from envopt.compiler.shaping.masking import mask_content

    try:
        content = read_file(reading.file)
    except Unreadable as error:
        return unread(mask(str(error)))
    if any(len(table.columns) > MOST_COLUMNS for table in content.tables):
        return unread(f"a table has more than {MOST_COLUMNS:,} columns")
    has_secrets = mask_content(content, is_code=reading.file.name.endswith(CODE_SUFFIXES))
    entries = glossary.entries(content)
    text = pieces.split(content.passages)
    tables = [table for table in content.tables if table.columns]
    if is_readme(reading.file.name) and text:
        defining = {entry.block for entry in entries}
        tables = [table for at, table in enumerate(tables) if -2 - at not in defining]
        text = [piece._replace(text=pieces.without_links(piece.text)) for piece in text]
    parents = {link.parent for table in tables for link in table.links}
    shapes = []
    for number, table in enumerate(tables):
        _keep(reading.spool.with_suffix(f".{number}"), replace(table, rest=None), table.rest)
        is_linked = bool(table.links) or table.name in parents
        shapes.append(Shape(table.name, [column.name for column in table.columns], is_linked))
    _keep(reading.spool.with_suffix(".text"), text)
    mentions = glossary.mentions(content) if is_readme(reading.file.name) else []
    language = _language(text, tables)
    return Outline(shapes, bool(text), entries, mentions, content.notes, "", has_secrets, language)


def _language(text: list[Piece], tables: list[Table]) -> str:
    """By samples from all over its text, and by the cells that hold several words."""
    cells = (cell for table in tables[:5] for row in table.rows[:100] for cell in row[:50])
    phrases = dict.fromkeys(cell for cell in cells if isinstance(cell, str) and " " in cell)
    return language_of(" ".join([*(piece.text for piece in text[:: 1 + len(text) // 100]), *phrases]))


def spooled_batches(spool: Path, number: int) -> Iterator[Table]:
    """The table with its first rows, and if it is a long one, again with each later batch of them."""
    with spool.with_suffix(f".{number}").open("rb") as file:
        table: Table = pickle.load(file)
        yield table
        while file.peek(1):
            yield replace(table, rows=pickle.load(file))


def spooled_text(spool: Path) -> list[Piece]:
    text: list[Piece] = pickle.loads(spool.with_suffix(".text").read_bytes())
    return text


def _keep(path: Path, value: Any, rest: IO[bytes] | None = None) -> None:
    with path.open("wb") as file:
        pickle.dump(value, file)
        if rest:
            with rest:
                rest.seek(0)
                shutil.copyfileobj(rest, file)
