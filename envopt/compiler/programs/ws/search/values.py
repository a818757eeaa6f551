"""The values and rows of one table that a prompt names.

A row's number is `_rowid_` here, because a file may have a column called `rowid`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ..catalog import Catalog, quote
from ..records import CELL, LABEL, Cell, word_id
from .english import GRAMMAR
from .query import Query

MOST_TERMS = 24
SCANNED_ROWS = 60_000
"""A longer table is not scanned for rows that match several values at once."""


class Match(NamedTuple):
    column: int
    value: Cell
    held: int
    fit: float
    """The share of the value's own words that the prompt says."""
    worth: float
    row: int
    """The first that has it."""
    is_named: bool
    """Whether the prompt seems to mean this very value."""


class Rows(NamedTuple):
    """Rows that match the same values."""

    matches: list[Match]
    worth: float
    total: int
    rows: list[Any]


def matching_values(catalog: Catalog, number: int, query: Query) -> list[Match]:
    """Best first, and a few for each column."""
    item = catalog.item(number)
    span = (word_id(number, LABEL), word_id(number, CELL + 1) - 1)
    sql = "SELECT rowid, row, words FROM _words WHERE _words MATCH ? AND rowid BETWEEN ? AND ? LIMIT 150"
    found = {}
    for term in sorted(query.terms, key=lambda term: -term.weight)[:MOST_TERMS]:
        if term.weight:
            found.update({key: (row, text) for key, row, text in catalog.all(sql, term.match, *span)})
    scored = []
    for key, (row, text) in found.items():
        stems = text.split()
        held = query.held_by_stems(stems)
        telling = [word for word in stems if word not in GRAMMAR] or stems
        fit = sum(word in query.said for word in telling) / len(telling)
        is_label = key >> 32 & 15 == LABEL
        is_named = bool(held & query.telling) and (fit >= 0.2 or bool(held & query.identifiers))
        if not (stems[0].isdigit() and len(stems) == 1 and not is_label and not is_named):
            worth = query.worth(held) * (0.3 + 0.7 * fit)
            scored.append(
                Match(key >> 20 & 0xFFF, None, held, fit, worth, row, is_named or (is_label and fit > 0.6))
            )
    matches: list[Match] = []
    for match in sorted(scored, key=lambda match: (-match.worth, match.column, match.row)):
        rivals = [rival for rival in matches if rival.column == match.column]
        outdone = any(not match.held & ~rival.held and match.worth < 0.7 * rival.worth for rival in rivals)
        if len(rivals) < 8 and len(matches) < 40 and not outdone:
            sql = f"SELECT {quote(item.columns[match.column].name)} FROM {quote(item.name)} WHERE _rowid_ = ?"
            matches.append(match._replace(value=catalog.all(sql, match.row)[0][0]))
    return matches


def matching_rows(catalog: Catalog, number: int, query: Query, matches: list[Match], most: int) -> list[Rows]:
    """Groups of rows, those that hold most of the prompt first. Each has up to `most` of its rows."""
    item = catalog.item(number)
    if not matches:
        return []
    table = quote(item.name)
    if item.rows > SCANNED_ROWS:
        rows = catalog.all(f"SELECT * FROM {table} WHERE _rowid_ = ?", matches[0].row)
        is_unique = item.columns[matches[0].column].distinct == item.rows
        return [Rows(matches[:1], matches[0].worth, 1, rows)] if is_unique else []
    cases, values = [], []
    for column in sorted({match.column for match in matches}):
        own = [(bit, match) for bit, match in enumerate(matches) if match.column == column]
        whens = " ".join(f"WHEN ? THEN {1 << bit}" for bit, _ in own)
        cases.append(f"CASE {quote(item.columns[column].name)} {whens} ELSE 0 END")
        values += [match.value for _, match in own]
    bits = " + ".join(cases)
    by_bits: dict[int, list[int]] = {}
    for found, rowid in catalog.db.execute(f"SELECT {bits}, _rowid_ FROM {table}", values):
        if found:
            by_bits.setdefault(found, []).append(rowid)
    groups = []
    for found, rowids in by_bits.items():
        own_matches = [match for bit, match in enumerate(matches) if found >> bit & 1]
        groups.append((_joint_worth(query, own_matches), len(rowids), rowids, own_matches))
    best = []
    for worth, total, rowids, own_matches in sorted(groups, key=lambda group: (-group[0], group[1]))[:most]:
        first = ",".join(map(str, rowids[:most]))
        best.append(
            Rows(own_matches, worth, total, catalog.all(f"SELECT * FROM {table} WHERE _rowid_ IN ({first})"))
        )
    return best


def _joint_worth(query: Query, matches: list[Match]) -> float:
    """A term counts once, however many of the row's values hold it."""
    worth, seen = 0.0, 0
    for match in matches:
        worth += query.worth(match.held & ~seen) * (0.3 + 0.7 * match.fit)
        seen |= match.held
    return worth
