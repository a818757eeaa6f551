"""Roughly what a workspace's own files say, in any common format.

They are read here, not by the compiler's readers, so that a fault in those cannot vouch for itself.
"""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from envopt.core.archives import unpack
from envopt.core.tables import WORKBOOK_SUFFIXES, read_grids
from envopt.core.text import read_text
from envopt.core.workers import Workers

PAGED_SUFFIXES = (".pdf", ".pptx")
DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
NATIVE_SUFFIXES = (*PAGED_SUFFIXES, *WORKBOOK_SUFFIXES, *DATABASE_SUFFIXES)
"""A native library reads these. It may crash and is not safe among threads, so it runs in another process."""
MOST_UNPACKED_BYTES = 100_000_000


def read_originals(paths: Iterable[Path]) -> Iterator[list[str]]:
    """The pages of each file: one for a file that has none, and none for a file that cannot be read."""
    with Workers() as workers:
        for path in paths:
            is_native = path.suffix.lower() in NATIVE_SUFFIXES
            yield (workers.call(_read, path) if is_native else _read(path)) or []


def _read(path: Path) -> list[str]:
    try:
        return _pages(path) if path.suffix.lower() in PAGED_SUFFIXES else [_text(path)]
    except Exception:  # Each library has its own ways to fail on a damaged file.
        return []


def _pages(path: Path) -> list[str]:
    if path.suffix.lower() == ".pdf":
        import pypdfium2

        with pypdfium2.PdfDocument(path) as document:
            return [page.get_textpage().get_text_range() for page in document]
    import pptx

    with path.open("rb") as file:
        return [_without_tags(slide.part.blob) for slide in pptx.Presentation(file).slides]


def _text(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return " ".join(str(cell) for grid in read_grids(path) for row in grid.rows for cell in row)
    if suffix in DATABASE_SUFFIXES:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
            return " ".join(database.iterdump())
    if (found := unpack(path.read_bytes(), MOST_UNPACKED_BYTES)) and any(found.members.values()):
        return " ".join(map(_without_tags, found.members.values()))
    text = read_text(path)
    if suffix in (".json", ".jsonl", ".ndjson"):
        # A table made from JSON shows the values without the keys between them.
        return text + re.sub(r'"(?:[^"\\\n]|\\.)*"\s*:', "", text)
    return text


def _without_tags(xml: bytes) -> str:
    return re.sub(r"<[^>]*>", "", re.sub(r"</\w:p>", " ", xml.decode(errors="ignore")))
