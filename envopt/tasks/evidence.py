"""Whether real content of a task's evidence files was seen.

The files are read here, not by the compiler's readers, so that a fault in those cannot vouch for itself.
"""

import functools
import re
import sqlite3
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.tables import WORKBOOK_SUFFIXES, read_grids
from envopt.core.text import read_text
from envopt.core.values import Verdict
from envopt.tasks.task import Task

PHRASE_WORDS = 4
PHRASE_CHARACTERS = 14
"""Shorter phrases, such as "0 0 1 0", stand in too many files."""
PHRASES_NEEDED = 3

Phrase = tuple[str, ...]


def judge_evidence(task: Task, trees: Sequence[Path], seen: str) -> Verdict:
    """Passes when `seen` holds phrases of an evidence file that neither the prompt nor any path gives."""
    if not task.evidence:
        return Verdict(passed=None)
    given = set(_words(" ".join(task.evidence)))
    phrases = set(_phrases(_words(seen))) - set(_phrases(_words(task.prompt)))
    phrases = {phrase for phrase in phrases if _is_telling(phrase, given)}
    for name in task.evidence:
        for file in _files(name, trees):
            if len(phrases.intersection(_phrases(_file_words(file)))) >= PHRASES_NEEDED:
                return Verdict(passed=True, detail=f"saw {name}")
    return Verdict(passed=False, detail="saw no content of an evidence file")


def _is_telling(phrase: Phrase, path_words: set[str]) -> bool:
    return len(set(phrase) - path_words) >= 2 and len(" ".join(phrase)) >= PHRASE_CHARACTERS


def _files(name: str, trees: Sequence[Path]) -> list[Path]:
    for tree in reversed(trees):
        path = tree / name
        if path.exists():
            found = sorted(path.rglob("*")) if path.is_dir() else [path]
            return [file for file in found if file.is_file() and file.resolve().is_relative_to(tree)]
    return []


def _words(text: str) -> list[str]:
    """Digits after a decimal point are left out, because copies round them."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=\d)\.\d+", "", text.lower()))


def _phrases(words: list[str]) -> Iterator[Phrase]:
    return zip(*(islice(words, start, None) for start in range(PHRASE_WORDS)), strict=False)


@functools.lru_cache(maxsize=16)
def _file_words(path: Path) -> list[str]:
    return _words(file_text(path))


def file_text(path: Path) -> str:
    """Roughly what a file says, in any common format; "" if it cannot be read."""
    try:
        return _text(path)
    except (BadInput, OSError, ValueError, RuntimeError, sqlite3.Error, zipfile.BadZipFile):
        return ""


def _text(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return " ".join(str(cell) for grid in read_grids(path) for row in grid.rows for cell in row)
    if suffix == ".pdf":
        import pypdfium2

        with pypdfium2.PdfDocument(path) as document:
            return " ".join(page.get_textpage().get_text_range() for page in document)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts = (
                archive.open(name).read(20_000_000).decode(errors="ignore") for name in archive.namelist()
            )
            return " ".join(re.sub(r"<[^>]*>", "", re.sub(r"</\w:p>", " ", part)) for part in parts)
    if suffix in (".db", ".sqlite", ".sqlite3"):
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
            return " ".join(database.iterdump())
    text = read_text(path)
    if suffix in (".json", ".jsonl", ".ndjson"):
        # A table made from JSON shows the values without the keys between them.
        return text + re.sub(r'"(?:[^"\\\n]|\\.)*"\s*:', "", text)
    return text
