"""The symbol map, opened for reading. Code is always shown from the files as they are now."""

from __future__ import annotations

import os
import re
import sqlite3
import zlib
from typing import Any

from ..catalog import Refusal
from .symbol import Symbol

FILE = ".envopt/code.db"
PLACE_BITS = 20
"""The part of a symbol's id that is its place in its file."""
COLUMNS = "path, name, owner, kind, first, last, doc_first, doc_last"
IDENTIFIER = re.compile(r"[^\W\d]\w*")

_TEST = re.compile(
    r"(^|/)([Tt]ests?|__tests__|specs?|testdata|__snapshots__|[^/]+\.Tests?)/|^testing/"
    r"|(^|/)(test_[^/]*|tests?|conftest)\.py$|_(test|spec)\.(py|go|rb|c|cc|cpp)$|\.(test|spec)\.[cm]?[jt]sx?$"
    r"|[a-z]Tests?\.(java|kt|cs|php|swift)$"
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


class Index:
    def __init__(self, root: str) -> None:
        self.root = root
        path = os.path.join(root, FILE)
        if not os.access(path, os.R_OK):
            raise Refusal(f"{FILE} is missing or unreadable: run `envopt refresh`, or read the files")
        escaped = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
        self.db = sqlite3.connect(f"file:{escaped}?mode=ro&immutable=1", uri=True)
        self._lines: dict[str, list[str]] = {}
        self._current: dict[str, list[Symbol]] = {}
        self.unparsed: set[str] = set()
        """The edited files that were looked at, and whose new definitions cannot be found."""

    def all(self, sql: str, *values: object) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def symbols(self, condition: str, *values: object) -> dict[int, Symbol]:
        """By id, with the lines that they had when the map was built."""
        rows = self.all(f"SELECT id, {COLUMNS} FROM symbols WHERE {condition} ORDER BY id", *values)
        return {row[0]: Symbol(*row[1:]) for row in rows}

    def paths(self) -> list[str]:
        """With those of minified files, which have no symbols."""
        return [path for (path,) in self.all("SELECT path FROM files ORDER BY path")]

    def files_using(self, name: str) -> list[str]:
        sql = "SELECT path FROM files WHERE id IN (SELECT rowid FROM file_uses(?))"
        return [path for (path,) in self.all(sql, f'"{name}"')]

    def lines(self, path: str) -> list[str]:
        """As they are now. A line in which the build found a secret is masked."""
        if path not in self._lines:
            try:
                with open(os.path.join(self.root, path), "rb") as file:
                    self._lines[path] = source_text(file.read()).split("\n")
            except OSError:
                self._lines[path] = []
            sql = "SELECT mark, line FROM masked JOIN files ON file = id WHERE path = ?"
            if masked := dict(self.all(sql, path)):
                self._lines[path] = [masked.get(line_mark(line), line) for line in self._lines[path]]
        return self._lines[path]

    def mapped_lines(self, path: str) -> list[str]:
        """As they were when the map was built. A minified file counts as unchanged."""
        for (text,) in self.all("SELECT text FROM files WHERE path = ?", path):
            return zlib.decompress(text).decode().split("\n") if text else self.lines(path)
        return []

    def current(self, path: str) -> list[Symbol]:
        """The file's symbols as they are now."""
        if path not in self._current:
            symbols: list[Symbol] | None = list(self.symbols("path = ?", path).values())
            if (old := self.mapped_lines(path)) != (new := self.lines(path)):
                from .edited import followed, parsed

                mapped, symbols = symbols or [], parsed(path, new)
                if symbols is None:
                    symbols = followed(mapped, old, new)
                    self.unparsed.add(path)
            self._current[path] = symbols or []
        return self._current[path]

    def now(self, symbol: Symbol) -> Symbol | None:
        """With the lines that it has after any edits. None if it is gone."""
        alike = [one for one in self.current(symbol.path) if one[:4] == symbol[:4]]
        return min(alike, key=lambda one: abs(one.first - symbol.first), default=None)
