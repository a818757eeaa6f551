"""What a reader makes of one file: tables, passages and notes."""

from dataclasses import dataclass, field
from typing import IO, Literal

Cell = str | int | float | None
"""Ready for SQLite: an int fits 64 bits, a float is finite, and a string can be encoded as UTF-8."""

ColumnType = Literal["text", "integer", "real", "date", "datetime", "boolean"]
"""Dates are ISO text (2024-01-31, 2024-01-31 09:30:00), and booleans are 1 and 0."""

TableKind = Literal["records", "crosstab", "totals", "notes"]
"""`records`: a row is a row or object of the original. `crosstab`: a row is one cell with all its headers.
`totals`: total rows, kept apart from the table that they add up. `notes`: lines around stacked blocks."""

Doubt = Literal["", "text", "day_numbers", "mixed", "hidden", "hidden_rows", "masked", "spaces"]
"""Why a plain query on a column can go wrong. `text`: its numbers or dates are held as text.
`day_numbers`: its integers may be a spreadsheet's dates. `mixed`: its values differ in unit or type.
`hidden`: the sheet hides it. `hidden_rows`: it marks the hidden rows. `masked`: secrets in it are masked.
`spaces`: nothing worse than spaces that were tidied."""


class Unreadable(Exception):
    """A file cannot be read. The message is the reason, and does not name the file."""


@dataclass
class Column:
    name: str
    """Needs no quotes in SQL, and is unique in its table whatever the case."""
    header: str = ""
    """As the original has it; "" for a column that the reader added."""
    type: ColumnType = "text"
    unit: str = ""
    """What was written with each number, such as "$" or "%". 12% is stored as 12."""
    note: str = ""
    """What a query must know: a marker read as NULL, why numbers stayed text, what an added column holds."""
    doubt: Doubt = ""
    """The note says it in words."""


@dataclass
class Link:
    """`columns` of this table equal `parent_columns` of the table named `parent` in the same Content."""

    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]


@dataclass
class Table:
    name: str
    """Needs no quotes in SQL; unique in its Content. "" is the main table: name it for the file."""
    columns: list[Column]
    rows: list[tuple[Cell, ...]]
    title: str = ""
    """The caption or title rows above it."""
    notes: list[str] = field(default_factory=list)
    """Lines around it in the original, such as footnotes and sources."""
    location: str = ""
    """Where it stands in the file: "Sales!A3:F90", "page 4", "$.orders[*].items"."""
    kind: TableKind = "records"
    complete: bool = True
    """Whether every row of the original is here. If not, a warning says why."""
    links: list[Link] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    member: str = ""
    """The path inside an archive, or the attachment, that it came from."""
    rest: IO[bytes] | None = None
    """Of a table too long for memory: a file with the rows after `rows`, as a series of pickled lists."""


@dataclass
class Passage:
    text: str
    heading: str = ""
    """The headings above it, outermost first, joined by " > "."""
    location: str = ""
    """Where it stands in the file: "line 12", "page 4", "slide 2", "Sales!A1"."""
    member: str = ""


@dataclass
class Content:
    tables: list[Table] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    """In the file's order. Together they are the whole text of a document."""
    notes: list[str] = field(default_factory=list)
    """What was guessed or left out in reading the file."""
