"""The symbol map, opened for reading. Code is always shown from the files as they are now."""

from __future__ import annotations

import os
import re
import sqlite3
import zlib
from typing import Any, NamedTuple

from ..catalog import Refusal

FILE = ".envopt/code.db"
IDENTIFIER = re.compile(r"[^\W\d]\w*")

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|specs?|testdata|__snapshots__)/"
    r"|(^|/)(test_[^/]*|tests?|conftest)\.py$|_test\.(py|go)$|\.(test|spec)\.[cm]?[jt]sx?$|[a-z]Tests?\.java$"
)
_DATA = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".sqlite", ".db", ".duckdb", ".jsonl", ".docx",
         ".pptx", ".pdf", ".mbox")  # fmt: skip


def is_test(path: str) -> bool:
    """Whether a file is a test, or lies among tests."""
    return bool(_TEST.search(path))


def is_data(path: str) -> bool:
    """Whether a file of a repository is data or an office document, and not its code, settings or manual."""
    return path.lower().endswith(_DATA) and not is_test(path)


def source_text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def line_mark(line: str) -> int:
    """Finds again a line that holds a secret, and is too short to tell the secret."""
    return zlib.crc32(line.encode())


class Symbol(NamedTuple):
    path: str
    name: str
    owner: str
    """The class or type of a method."""
    kind: str
    """`function`, `class`, `type` or `value`."""
    first: int
    last: int
    doc_first: int
    doc_last: int
    """The lines of its docstring or of the comment above it; 0 if it has none."""

    @property
    def title(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    def holds(self, other: Symbol) -> bool:
        return self.path == other.path and self.first <= other.first and other.last <= self.last


class Index:
    def __init__(self, root: str) -> None:
        self.root = root
        path = os.path.join(root, FILE)
        if not os.access(path, os.R_OK):
            raise Refusal(f"{FILE} is missing or unreadable: run `envopt refresh`, or read the files")
        escaped = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
        self.db = sqlite3.connect(f"file:{escaped}?mode=ro&immutable=1", uri=True)
        self._lines: dict[str, list[str]] = {}
        self._edits: dict[str, list[tuple[int, int, int]]] = {}

    def all(self, sql: str, *values: object) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def symbols(self, condition: str, *values: object) -> dict[int, Symbol]:
        """By id, with the lines that they had when the map was built."""
        rows = self.all(f"SELECT rowid, * FROM symbols WHERE {condition} ORDER BY rowid", *values)
        return {row[0]: Symbol(*row[1:]) for row in rows}

    def paths(self) -> list[str]:
        return [path for (path,) in self.all("SELECT path FROM files ORDER BY path")]

    def lines(self, path: str) -> list[str]:
        """As they are now. A line in which the build found a secret is masked."""
        if path not in self._lines:
            try:
                with open(os.path.join(self.root, path), "rb") as file:
                    self._lines[path] = source_text(file.read()).split("\n")
            except OSError:
                self._lines[path] = []
            if masked := dict(self.all("SELECT mark, line FROM masked WHERE path = ?", path)):
                self._lines[path] = [masked.get(line_mark(line), line) for line in self._lines[path]]
        return self._lines[path]

    def edits(self, path: str) -> list[tuple[int, int, int]]:
        """For each edit since the build: the old lines `start:stop` from 0, and how many lines it adds."""
        if path not in self._edits:
            stored = self.all("SELECT text FROM files WHERE path = ?", path)
            old, new = zlib.decompress(stored[0][0]).decode().split("\n") if stored else [], self.lines(path)
            self._edits[path] = [] if old == new else _differences(old, new)
        return self._edits[path]

    def now(self, symbol: Symbol) -> Symbol:
        """With the lines that it has after any edits."""
        edits = self.edits(symbol.path)

        def start(line: int) -> int:
            return line and line + sum(added for _, stop, added in edits if stop < line)

        def end(line: int) -> int:
            return line and line + sum(added for begin, _, added in edits if begin < line)

        return Symbol(
            *symbol[:4], start(symbol.first), end(symbol.last), start(symbol.doc_first), end(symbol.doc_last)
        )


def _differences(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    from difflib import SequenceMatcher

    return [
        (start, stop, (new_stop - new_start) - (stop - start))
        for tag, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]
