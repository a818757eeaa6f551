"""What a table holds, worked out in a worker: its columns' values, the words to index, and possible keys."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from envopt.compiler import content
from envopt.compiler.catalog.outline import spooled_batches
from envopt.compiler.catalog.overflow import Overflow, lowest_hashes
from envopt.compiler.programs.ws.records import CELL, LABEL, Cell, Column, Item, Join, word_id
from envopt.compiler.programs.ws.words import clip, indexed

INDEXED_VALUES = 100_000
"""Of one column. Later ones are still there for SQL."""
CATEGORIES = 150
"""A column with no more values than this, and those repeated, sorts its rows into kinds."""
KEPT_VALUES = 12
SAMPLE = 24
TALLIED_VALUES = 1_000_000
"""Shared by the columns of a table. In later batches of rows, a new value is only counted."""
_IDENTIFIER = re.compile(
    r"(^|_)(id|key|no|nr|num|number|code|zip|ref|sku|year|season)($|_)|[a-z]id$", re.IGNORECASE
)


class Part(NamedTuple):
    """One file's share of a table."""

    path: str
    spool: Path
    number: int
    language: str


class Key(NamedTuple):
    """A column that might take part in a join, by hashes of its values."""

    column: str
    sample: list[int]
    every: list[int]
    """Empty unless each row has its own value."""


class Profile(NamedTuple):
    item: Item
    """Its joins name their parents as the file does."""
    affinities: list[str]
    words: list[tuple[int, str, int]]
    """Entries for `_words`, with ids as for item 0."""
    keys: list[Key]


@dataclass
class _Tally:
    variants: list[content.Column] = field(default_factory=list)
    """The column as each file that has values in it describes it."""
    counts: Counter[Cell] = field(default_factory=Counter)
    first_rows: dict[Cell, int] = field(default_factory=dict)
    overflow: Overflow | None = None

    def add(self, column: content.Column, values: Sequence[Cell], offset: int, room: int) -> None:
        if column not in self.variants[-1:] and any(value is not None for value in values):
            self.variants.append(column)
        if len(self.counts) >= room:
            self.counts.setdefault(None, 0)
            self.counts.update(known := list(filter(self.counts.__contains__, values)))
            self.overflow = self.overflow or Overflow()
            self.overflow.add(set(values).difference(known), _may_be_key(column))
            return
        self.counts.update(values)
        if column.type != "real":
            firsts = dict(zip(reversed(values), range(offset + len(values), offset, -1), strict=True))
            for value in firsts.keys() & self.first_rows.keys():
                del firsts[value]
            self.first_rows.update(firsts)

    @property
    def values(self) -> list[Cell]:
        """All that it holds, and the extremes of the others."""
        return [*self.counts, *(self.overflow.ends if self.overflow else ())]


def profile_table(parts: list[Part]) -> Profile:
    tallies: list[_Tally] = []
    tables, rows = [], 0
    for part in parts:
        for table in spooled_batches(part.spool, part.number):
            tallies = tallies or [_Tally() for _ in table.columns]
            room = min(INDEXED_VALUES, TALLIED_VALUES // len(tallies))
            columns_of_values = zip(*table.rows, strict=True)
            for tally, column, values in zip(tallies, table.columns, columns_of_values, strict=False):
                tally.add(column, values, rows, room)
            rows += len(table.rows)
            table.rows = []
        tables.append(table)
    columns = [_column(tally, column) for tally, column in zip(tallies, tables[0].columns, strict=True)]
    language = parts[0].language
    words = [
        entry for at, tally in enumerate(tallies) for entry in _entries(at, columns[at], tally, language)
    ]
    keys = [key for at, tally in enumerate(tallies) if (key := _key(columns[at], tally, rows))]
    affinities = [_affinity(tally) for tally in tallies]
    if len(parts) > 1:
        columns.append(_source_column(parts, columns))
        affinities.append("TEXT")
    return Profile(_item(parts, tables, columns, rows), affinities, sorted(words), keys)


def _item(parts: list[Part], tables: list[content.Table], columns: list[Column], rows: int) -> Item:
    first = tables[0]
    source = [columns[-1].name] if len(parts) > 1 else []
    warnings = [
        f"{part.path}: {warning}" if source else warning
        for part, table in zip(parts, tables, strict=True)
        for warning in table.warnings
    ]
    return Item(
        name="",
        sources=[part.path for part in parts],
        kind=first.kind,
        rows=rows,
        columns=columns,
        title=first.title if all(table.title == first.title for table in tables) else "",
        location=" ".join(filter(None, (first.member, first.location))),
        notes=[note for note in first.notes if all(note in table.notes for table in tables)],
        warnings=warnings,
        complete=all(table.complete for table in tables),
        joins=[
            Join([*link.columns, *source], link.parent, [*link.parent_columns, *source], True)
            for link in first.links
        ],
    )


def _column(tally: _Tally, first: content.Column) -> Column:
    variants = tally.variants or [first]
    nulls = tally.counts.pop(None, 0)
    types, units = ({getattr(column, key) for column in variants} for key in ("type", "unit"))
    notes = list(dict.fromkeys(column.note for column in variants if column.note))[:2]
    kind = variants[0].type if len(types) == 1 else "real" if types == {"integer", "real"} else "text"
    doubt = min((column.doubt for column in variants), key=lambda doubt: (not doubt, doubt == "spaces"))
    if (kind == "text" and len(types) > 1) or len(units) > 1:
        doubt = "mixed"
        written = sorted({f"{column.type} {column.unit}".strip() for column in variants})
        notes.append(f"differs between the merged files: {', '.join(written)}")
    is_ordered = kind != "text" and len({kind is str for kind in set(map(type, tally.values))}) == 1
    ordered: list[Any] = tally.values if is_ordered else []
    common = [
        value for value, _ in tally.counts.most_common(KEPT_VALUES if len(tally.counts) <= KEPT_VALUES else 3)
    ]
    return Column(
        name=first.name,
        header=first.header,
        type=kind,
        unit=variants[0].unit if len(units) == 1 else "",
        note="; ".join(notes),
        distinct=len(tally.counts) + (tally.overflow.count() if tally.overflow else 0),
        nulls=nulls,
        values=[
            clip(value, 120) if isinstance(value, str) and len(value) > 120 else value for value in common
        ],
        low=min(ordered, default=None),
        high=max(ordered, default=None),
        doubt=doubt,
    )


def _source_column(parts: list[Part], columns: list[Column]) -> Column:
    taken = {column.name.lower() for column in columns}
    name = next(
        name for number in range(len(taken) + 1) if (name := "source" + "_file" * number) not in taken
    )
    paths: list[Cell] = [part.path for part in parts]
    shown = paths if len(paths) <= KEPT_VALUES else [paths[0], paths[-1]]
    return Column(name, "", "text", "", "", len(paths), 0, shown, None, None)


def _affinity(tally: _Tally) -> str:
    """One under which SQLite changes no value. With it, `year = '2024'` finds the number too."""
    types = set(map(type, tally.values))
    if types == {int, float} and all(abs(value) < 2**53 for value in tally.values if isinstance(value, int)):
        return "REAL"
    return {str: "TEXT", int: "INTEGER", float: "REAL"}[types.pop()] if len(types) == 1 else ""


def _entries(at: int, column: Column, tally: _Tally, language: str) -> Iterator[tuple[int, str, int]]:
    if not _may_be_key(column):
        return
    is_category = column.type == "text" and column.distinct <= min(CATEGORIES, tally.counts.total() / 2)
    first = word_id(0, LABEL if is_category else CELL, at)
    for number, (value, _) in enumerate(tally.counts.most_common(INDEXED_VALUES)):
        text = str(value)
        is_wanted = value in tally.first_rows and (len(text) > 2 or isinstance(value, str))
        if is_wanted and (stems := indexed(text, language)):
            yield first + number, stems, tally.first_rows[value]


def _key(column: Column, tally: _Tally, rows: int) -> Key | None:
    if not _may_be_key(column) or column.distinct < 3 or any(map(_is_prose, column.values)):
        return None
    hashes = lowest_hashes(tally.counts, tally.overflow)
    return Key(column.name, hashes[:SAMPLE], hashes if column.distinct == rows else [])


def _may_be_key(column: Column | content.Column) -> bool:
    return column.type == "text" or (column.type == "integer" and bool(_IDENTIFIER.search(column.name)))


def _is_prose(value: Cell) -> bool:
    return isinstance(value, str) and (len(value) > 80 or value.startswith(("{", "[")))
