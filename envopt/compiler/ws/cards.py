"""A table as an agent needs it to write its query: columns, spellings, definitions and matching rows."""

from __future__ import annotations

import re
from typing import Any, Sequence

from .catalog import Catalog, literal
from .query import Query
from .records import Cell, Column, Item
from .values import Match, Rows, matching_rows, matching_values
from .words import clip, tokens

WIDE = 28
"""With more columns than this, a table shows only those that match."""


class Card:
    def __init__(self, catalog: Catalog, number: int, query: Query) -> None:
        self.catalog, self.number, self.query = catalog, number, query
        self.item = catalog.item(number)
        self.matches = matching_values(catalog, number, query)
        self.worths = self._column_worths()

    def lines(self, room: int, source: str, rows: bool = True) -> list[str]:
        """Everything that fits in about `room` tokens. The head and the columns are always there."""
        shown = self.shown(room // 2)
        lines = [self._head(source), self._columns(shown, examples=True)]
        lines += [f"warning: {clip(warning, 200)}" for warning in self.item.warnings[:3]]
        room -= tokens("\n".join(lines))
        found = fitting(self._rows(shown), room * 2 // 3) if rows else []
        about = [
            clip(line, 300) for line in (*self.item.about, self.item.title, *self.item.notes[:2]) if line
        ]
        notes = fitting([*self._definitions(shown), *about], room - tokens("\n".join(found)))
        return lines + notes + found

    def summary(self, room: int, source: str, values: bool = True) -> str:
        """One line."""
        shown = self.shown(room, room // 4)
        return f"{self._head(source)} {self._columns(shown, examples=False, values=values)}"

    def _head(self, source: str) -> str:
        item = self.item
        facts = [source] if source else []
        if len(item.sources) > 1:
            facts.append(f"merged from {len(item.sources)} files")
        facts.append(f"{item.rows} rows" if item.complete else f"INCOMPLETE, {item.rows} rows")
        return f"{item.name} ({', '.join(facts)}):"

    def _column_worths(self) -> list[float]:
        query, columns = self.query, self.item.columns
        names = [query.held_by_name(column.header or column.name) for column in columns]
        defined = {text: query.held_by(text) for text in {column.definition for column in columns}}
        values = [0] * len(columns)
        for match in self.matches:
            if match.fit >= 0.5:
                values[match.column] |= match.held
        helds = [names[at] | defined[column.definition] | values[at] for at, column in enumerate(columns)]
        common = query.common_among(helds, 0.4)
        return [
            query.worth(held & ~common)
            + 0.2 * query.worth(held & common)
            + 0.5 * query.worth(names[at] & ~common)
            for at, held in enumerate(helds)
        ]

    def shown(self, room: int, most: int = WIDE) -> list[int]:
        """The positions of all columns, or of those that matter most if there are more than `most`."""
        columns = self.item.columns
        if len(columns) <= most:
            return list(range(len(columns)))
        keys = {name for join in self.item.joins for name in join.columns}
        best = max(self.worths)
        matching = [at for at, worth in enumerate(self.worths) if worth > 0.15 * best]
        wanted = sorted(matching, key=lambda at: -self.worths[at])
        leading = [at for at, column in enumerate(columns) if at < 3 or column.name in keys]
        order = [*wanted[:4], *leading, *wanted[4:], *range(min(len(columns), 8))]
        shown: list[int] = []
        for at in dict.fromkeys(order):
            if not any(_is_run(columns[at], columns[other]) for other in shown):
                room -= tokens(columns[at].name) + 9
            if room >= 0 or len(shown) < 4:
                shown.append(at)
        return sorted(shown)

    def _columns(self, shown: list[int], examples: bool, values: bool = True) -> str:
        columns = self.item.columns
        parts = []
        for run in _runs(columns, shown):
            first, best = columns[run[0]], max(run, key=lambda at: self.worths[at])
            name = first.name if len(run) == 1 else f"{first.name}..{columns[run[-1]].name}"
            hint = self._hint(best, examples) if values else ""
            parts.append(" ".join(filter(None, (name, self._refers_to(first) or hint))))
        hidden = [at for at in range(len(columns)) if at not in shown]
        if hidden and examples:
            others = ", ".join(_run_name(columns, run) for run in _runs(columns, hidden, loosely=True))
            if tokens(others) <= 170:
                return ", ".join([*parts, others])
        more = f" +{len(hidden)} more columns" + (f" (`ws tables {self.item.name}`)" if examples else "")
        return ", ".join(parts) + (more if hidden else "")

    def _refers_to(self, column: Column) -> str:
        for join in self.item.joins:
            if column.name in join.columns:
                return f"={join.parent}.{join.parent_columns[list(join.columns).index(column.name)]}"
        return ""

    def _hint(self, at: int, examples: bool) -> str:
        """{every value}, [low..high], or some values followed by an ellipsis."""
        column = self.item.columns[at]
        matters = self.worths[at] > 0.15 * max(self.worths)
        matched = [match.value for match in self.matches if match.column == at and _is_named(match)]
        every = "|".join(short(value, 60) for value in column.values)
        is_label = column.type == "text" and column.distinct < self.item.rows
        nulls = "|NULL" if column.nulls and (matters or column.distinct == 1) else ""
        if not column.distinct:
            return "{NULL}"
        if column.distinct == len(column.values) and (is_label or column.type == "boolean" or matters):
            if len(every) <= (200 if matters else 70 if examples else 45) and column.type != "real":
                return f"{{{every}{nulls}}}"
        if column.type != "text":
            is_time = column.type in ("date", "datetime")
            span = f"[{short(column.low)}..{short(column.high)}{nulls}]" if matters and examples else ""
            return column.unit + (span or (short(column.high) if is_time and examples else ""))
        if matched:
            return "|".join(short(value, 80) for value in matched[:6]) + "…"
        return "|".join(short(value, 32) for value in column.values[: 1 + matters]) + "…" if examples else ""

    def _definitions(self, shown: list[int]) -> list[str]:
        columns = self.item.columns
        lines = []
        for run in sorted(_runs(columns, shown), key=lambda run: -max(self.worths[at] for at in run)):
            column = columns[run[0]]
            matters = max(self.worths[at] for at in run) > 0.15 * max(self.worths)
            header = column.header if len(_letters(column.header)) > len(_letters(column.name)) + 2 else ""
            said = [text for text in (header, column.definition, column.note) if text]
            if said and (matters or (column.note and not column.header)):
                lines.append(f"- {_run_name(columns, run)}: {clip('; '.join(said), 1300)}")
        return lines

    def _rows(self, shown: list[int]) -> list[str]:
        is_sheet = self.item.kind in ("crosstab", "notes")
        most = 12 if is_sheet else 5
        named = [match for match in self.matches if is_sheet or _is_named(match)]
        groups = matching_rows(self.catalog, self.number, self.query, named, most)
        if not groups or groups[0].total > most:
            return []
        best = [group for group in groups if group.worth >= 0.85 * groups[0].worth and group.total <= most]
        rows = [row for group in best for row in group.rows][:most]
        heading = f"rows best matching the words ({self._condition(groups[0])}: {groups[0].total} in all):"
        return [
            heading + "\n" + row_lines(self.item, shown, rows[:1])[0],
            *row_lines(self.item, shown, rows)[1:],
        ]

    def _condition(self, group: Rows) -> str:
        return " & ".join(self.item.columns[match.column].name for match in group.matches)


def row_lines(item: Item, shown: Sequence[int], rows: Sequence[Any]) -> list[str]:
    """The first row with its column names, then of each later row what differs from the one above."""
    lines, above = [], None
    for row in rows:
        differing = [at for at in shown if (row[at] is not None if above is None else row[at] != above[at])]
        cells = [f"{item.columns[at].name}={short(row[at], 240)}" for at in differing]
        lines.append(("  " if above is None else "  same but ") + (", ".join(cells) or "nothing"))
        above = row
    return lines


def short(value: Cell, length: int = 40) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, float):
        return repr(value) if len(repr(value)) < 10 or abs(value) >= 1e4 else f"~{value:.6g}"
    return literal(
        clip(value, length) if isinstance(value, str) and (len(value) > length or "\n" in value) else value
    )


def fitting(lines: Sequence[str], room: int) -> list[str]:
    """Those that fit in `room` tokens, with the earlier ones served first."""
    kept = []
    for line in lines:
        if tokens(line) < room:
            kept.append(line)
            room -= tokens(line) + 1
    return kept


def _is_named(match: Match) -> bool:
    return match.fit >= 0.5 or match.worth >= 2.5


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text)


def _is_run(first: Column, second: Column, loosely: bool = False) -> bool:
    """Whether two columns are numbered parts of one thing, such as the items of a survey question."""
    stems = [column.name.rstrip("0123456789") for column in (first, second)]
    alike = loosely or (first.definition == second.definition and stems[0].endswith("_") and first.definition)
    return bool(alike) and stems[0] == stems[1] and stems[0] not in (first.name, second.name)


def _runs(columns: Sequence[Column], shown: Sequence[int], loosely: bool = False) -> list[list[int]]:
    runs: list[list[int]] = []
    for at in shown:
        if runs and runs[-1][-1] == at - 1 and _is_run(columns[at - 1], columns[at], loosely):
            runs[-1].append(at)
        else:
            runs.append([at])
    return runs


def _run_name(columns: Sequence[Column], run: list[int]) -> str:
    return columns[run[0]].name + (f"..{columns[run[-1]].name}" if len(run) > 1 else "")
