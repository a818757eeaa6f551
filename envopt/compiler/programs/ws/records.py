"""What the catalog says about each table and document. The build writes these and `ws` reads them."""

from __future__ import annotations

import json
import re
from typing import NamedTuple, Sequence, Union

FORMAT = 2
"""Of the catalog and the code index. Raise it when a released `ws` could no longer read what a build writes:
a change to their tables, to these records or to the stems."""

MIRROR = ".envopt/text"

Cell = Union[str, int, float, None]

NAME, TITLE, ABOUT, HEADER, DEFINITION, YEAR, TEXT, HEADING, LABEL, CELL = range(10)
"""Where indexed words stand: in a path or name; a title, or a line about this very file; a README nearby,
or a document's opening; a column's header; its definition; the years that a table covers; a document; the
headings of one of its pieces; a value that many rows share; any other value. The label of a row on
a page counts as such a shared value."""


def word_id(item: int, field: int, column: int = 0, number: int = 0) -> int:
    """The rowid of an entry in `_words`. An item's entries, and those of one field, are a range."""
    return item << 36 | field << 32 | column << 20 | number


def mirror_path(source: str) -> str:
    """Where the mirror has a document's text. A name that is too long keeps its end."""
    folder, slash, name = source.rpartition("/")
    return f"{MIRROR}/{folder}{slash}{name.encode()[-220:].decode(errors='ignore')}.txt"


def has_mirror_copy(source: str) -> bool:
    """Plain text needs none: `grep` reads the original."""
    return source.rpartition(".")[2].lower() not in ("txt", "md", "markdown", "rst", "yaml", "yml", "sql")


def line_lead(location: str) -> str:
    """What a line from this place begins with in the mirror: `p12 `, `slide3 `, `Sales ` or nothing."""
    place = re.sub(r"(^| )line \d+.*|!\$?[A-Z]+\$?\d+(:\S+)?$", "", location)
    return re.sub(r"\b(?:(p)age|(slide)) (?=\d)", r"\1\2", place) + " " if place else ""


class Column(NamedTuple):
    name: str
    header: str
    type: str
    unit: str
    note: str
    distinct: int
    nulls: int
    values: Sequence[Cell]
    """The commonest few."""
    low: Cell
    high: Cell
    definition: str = ""
    doubt: str = ""
    """The kind of thing that `note` says in words: one of the compiler's `content.Doubt`."""


class Join(NamedTuple):
    columns: Sequence[str]
    parent: str
    parent_columns: Sequence[str]
    declared: bool
    """Whether the file itself says so. Otherwise it was found from the values."""


class Item(NamedTuple):
    """A table, or the text of one document."""

    name: str
    """The table's name in SQL; "" for a document."""
    sources: Sequence[str]
    kind: str = "document"
    rows: int = 0
    columns: Sequence[Column] = ()
    title: str = ""
    location: str = ""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    """About the table as a whole. What bears on one column is that column's `doubt` and `note`."""
    complete: bool = True
    joins: Sequence[Join] = ()
    about: Sequence[str] = ()
    """Lines of a README nearby that name this file."""
    readmes: Sequence[str] = ()

    @property
    def all_warnings(self) -> list[str]:
        leads = {"text": " stays text:", "day_numbers": "", "masked": ":"}
        own = [f"{each.name}{leads[each.doubt]} {each.note}" for each in self.columns if each.doubt in leads]
        return [*own, *self.warnings]

    def to_json(self) -> str:
        return json.dumps(self, separators=(",", ":"))


def item_from_json(text: str) -> Item:
    item = Item(*json.loads(text))
    return item._replace(
        columns=[Column(*column) for column in item.columns], joins=[Join(*join) for join in item.joins]
    )


class Piece(NamedTuple):
    """A paragraph, a list item or a few lines of a document."""

    text: str
    heading: str
    location: str


def page_number(location: str) -> int | None:
    """Of the page or slide that a piece stands on, or that a table starts on."""
    found = re.search(r"\b(?:page|slide)s? (\d+)(?:-\d+| \(OCR\))?$", location)
    return int(found[1]) if found else None
