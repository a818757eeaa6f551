"""The catalog, opened for reading."""

from __future__ import annotations

import os
import sqlite3
from typing import Any, NamedTuple

from .records import FORMAT, Item, Piece, item_from_json

FILE = ".envopt/catalog.db"


class Refusal(Exception):
    """A call cannot be answered. The message says why, and what to do."""


class Entry(NamedTuple):
    """What ranking needs to know of an item."""

    name: str
    source: str
    kind: str


class Catalog:
    def __init__(self, root: str) -> None:
        self.root = root
        self.path = os.path.join(root, FILE)
        if not os.path.isfile(self.path):
            raise Refusal(f"there is no {FILE}: run `envopt refresh`, or read the original files")
        if not os.access(self.path, os.R_OK):
            raise Refusal(f"only its owner can read {FILE}: read the original files")
        escaped = self.path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
        # A build replaces the file and never writes into it, so no lock is needed.
        self.db = sqlite3.connect(f"file:{escaped}?mode=ro&immutable=1", uri=True)
        if (found := self.all("PRAGMA user_version")[0][0]) != FORMAT:
            raise Refusal(
                f"{FILE} has format {found or 1} and this `ws` reads {FORMAT}: run `envopt refresh`"
            )
        listed = self.all("SELECT id, name, source, kind FROM _items ORDER BY source, name")
        self.entries = {row[0]: Entry(*row[1:]) for row in listed}
        self.tables = {entry.name: number for number, entry in self.entries.items() if entry.name}
        paged = "SELECT source, id FROM _items WHERE EXISTS (SELECT 1 FROM _pages WHERE item = id)"
        self.paged: dict[str, int] = dict(self.all(paged))
        """The documents that have pages or slides, by their paths."""
        self.languages = [name for (name,) in self.all("SELECT DISTINCT language FROM _items ORDER BY 1")]
        self._items: dict[int, Item] = {}

    def all(self, sql: str, *values: object) -> list[Any]:
        return self.db.execute(sql, values).fetchall()

    def item(self, number: int) -> Item:
        if number not in self._items:
            self._items[number] = item_from_json(
                self.all("SELECT card FROM _cards WHERE id = ?", number)[0][0]
            )
        return self._items[number]

    def items_of(self, source: str) -> list[int]:
        return [
            number for (number,) in self.all("SELECT item FROM _sources WHERE path = ? ORDER BY item", source)
        ]

    def pieces(self, number: int) -> list[Piece]:
        rows = self.all("SELECT text, heading, location FROM _pieces WHERE item = ? ORDER BY number", number)
        return [Piece(*row) for row in rows]

    def joined(self, number: int) -> list[tuple[int, bool]]:
        """The tables that this one refers to or that refer to it, and whether their file says so."""
        rows = self.all(
            "SELECT child + parent - ?, declared FROM _joins WHERE ? IN (child, parent)", number, number
        )
        return [(other, bool(declared)) for other, declared in rows if other != number]

    def unreadable(self) -> dict[str, str]:
        return dict(self.all("SELECT path, problem FROM _files WHERE problem != '' ORDER BY path"))


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """As it is written in SQL."""
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)
