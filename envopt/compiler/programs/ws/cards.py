"""A table as an agent needs it to write its query: columns, spellings, definitions and matching rows."""

from __future__ import annotations

import re
from typing import Any, Sequence

from .catalog import Catalog, literal
from .records import Cell, Column, Item
from .search.query import Query
from .search.values import Rows, matching_rows, matching_values
from .words import clip, tokens

WIDE = 28
"""With more columns than this, a table shows only those that match."""


class Card:
    def __init__(self, catalog: Catalog, number: int, query: Query) -> None:
        self.catalog, self.number, self.query = catalog, number, query
        self.item = catalog.item(number)
        self.matches = matching_values(catalog, number, query)
        self.worths = self._column_worths()
        self._bar = 0.3 * max(self.worths)
        """A column that is worth more than this matters to the prompt."""

    def lines(self, room: int, source: str, rows: bool = True) -> list[str]:
        """Everything that fits in about `room` tokens. The head and the columns are always there."""
        item, shown = self.item, self.shown(room // 2)
        found = self.best_rows(shown, room // 2) if rows else []
        lines = [self.head(source), self._columns(shown, examples=not found)]
        lines += [f"note: {clip(text, 160)}" for text in item.warnings[:2]]
        said = (self._best(item.about), item.title, self._best(item.notes))
        about = [clip(line, 300) for line in said if line]
        notes = fitting([*self._definitions(shown), *about], room - tokens("\n".join(lines + found)))
        return lines + notes + found

    def summary(self, room: int, source: str, values: bool = True) -> str:
        """One line."""
        shown = self.shown(room, room // 3)
        return f"{self.head(source)} {self._columns(shown, examples=False, values=values)}"

    def _best(self, lines: Sequence[str]) -> str:
        return max(lines, key=lambda line: self.query.worth(self.query.held_by(line)), default="")

    def head(self, source: str) -> str:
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
            if match.is_named:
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
        matching = [at for at, worth in enumerate(self.worths) if worth > self._bar]
        wanted = sorted(matching, key=lambda at: -self.worths[at])
        leading = [at for at, column in enumerate(columns) if at < 3 or column.name in keys]
        order = [*wanted[:4], *leading, *wanted[4:14], *range(min(len(columns), 6))]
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
        for run in runs(columns, shown):
            first, best = columns[run[0]], max(run, key=lambda at: self.worths[at])
            name = first.name if len(run) == 1 else f"{first.name}..{columns[run[-1]].name}"
            matters, parent = self.worths[best] > self._bar, self._refers_to(first)
            is_named = any(match.column == best and match.is_named for match in self.matches)
            hint = self._hint(best, examples) if is_named or ((values or matters) and not parent) else ""
            parts.append(" ".join(filter(None, (name, hint, parent))))
        hidden = [at for at in range(len(columns)) if at not in shown]
        if hidden and values:
            others = ", ".join(run_name(columns, run) for run in runs(columns, hidden, loosely=True))
            if tokens(others) <= 130:
                return ", ".join([*parts, others])
            # Among many coded or numbered columns, the few plainly named ones describe each row.
            plain = [at for at in hidden if re.fullmatch(r"[^\d]{1,14}", columns[at].name)]
            if len(plain) <= 12:
                parts += [columns[at].name for at in plain]
                hidden = [at for at in hidden if at not in plain]
        more = f" +{len(hidden)} more columns" + (f" (`ws tables {self.item.name}`)" if values else "")
        return ", ".join(parts) + (more if hidden else "")

    def _refers_to(self, column: Column) -> str:
        for join in self.item.joins:
            if column.name in join.columns:
                return f"={join.parent}.{join.parent_columns[list(join.columns).index(column.name)]}"
        return ""

    def _hint(self, at: int, examples: bool) -> str:
        """{every value}, [low..high], or some values followed by an ellipsis."""
        column, matters = self.item.columns[at], self.worths[at] > self._bar
        matched = [match.value for match in self.matches if match.column == at and match.is_named]
        every = "|".join(short(value, 60) for value in column.values)
        is_label = column.type == "text" and column.distinct < self.item.rows
        is_listed = column.distinct == len(column.values) and column.type != "real"
        is_source = len(self.item.sources) > 1 and column is self.item.columns[-1]
        nulls = "|NULL" if column.nulls and (matters or column.distinct == 1) else ""
        if not column.distinct:
            return "{NULL}"
        if (
            is_listed
            and (is_label or column.type == "boolean" or matters)
            and len(every) <= 80 + 120 * (matters or is_source)
        ):
            return f"{{{every}{nulls}}}"
        if column.type in ("date", "datetime") and examples:
            return f"[{str(column.low)[:10]}..{column.high}]"
        if column.type != "text":
            span = f"[{short(column.low)}..{short(column.high)}{nulls}]"
            return column.unit + (span if matters and examples else "")
        if matched:
            return "|".join(fitting([short(value, 100) for value in matched[:6]], 50)) + "…"
        is_code = len(str(column.values[0])) <= 4
        return short(column.values[0], 120 if is_source else 32) + "…" if examples or is_code else ""

    def _definitions(self, shown: list[int]) -> list[str]:
        columns = self.item.columns
        lines = []
        for run in sorted(runs(columns, shown), key=lambda run: -max(self.worths[at] for at in run)):
            column, matters = columns[run[0]], max(self.worths[at] for at in run) > self._bar
            header = column.header if len(_letters(column.header)) > len(_letters(column.name)) + 2 else ""
            note = "" if column.doubt == "spaces" else column.note
            said = [text for text in (header, column.definition, note) if text]
            is_cryptic = column.definition and len(columns) <= 12 and len(column.definition) <= 70
            if said and (matters or is_cryptic or (note and column.type == "text" and column.header)):
                lines.append(f"- {run_name(columns, run)}: {clip('; '.join(said), 1300 if matters else 90)}")
        return lines[:6]

    def best_rows(self, shown: list[int], room: int, most: int = 6) -> list[str]:
        """The rows that the prompt names, if they are few and all fit."""
        is_sheet = self.item.kind in ("crosstab", "notes")
        most = 24 if is_sheet else most
        named = [match for match in self.matches if is_sheet or match.is_named]
        if not is_sheet and not any(match.held & self.query.telling for match in named):
            return []
        groups = matching_rows(self.catalog, self.number, self.query, named, most)
        close = [group for group in groups if group.worth >= (0.6 if is_sheet else 0.85) * groups[0].worth]
        for end in range(len(close), 0, -1):
            rows = [row for group in close[:end] for row in group.rows]
            lines = row_lines(self.item, shown, rows)
            if sum(group.total for group in close[:end]) <= most and tokens("\n".join(lines)) <= room:
                return [self._rows_heading(close[:end]), *lines]
        return []

    def _rows_heading(self, groups: list[Rows]) -> str:
        if len(groups) > 1:
            return "the rows that best match the words:"
        names = " and ".join(self.item.columns[match.column].name for match in groups[0].matches)
        return f"{'the only row' if groups[0].total == 1 else 'all rows'} with this {names}:"


def row_lines(item: Item, shown: Sequence[int], rows: Sequence[Any]) -> list[str]:
    """What all the rows have in common on one line, and the rest as a table."""
    varying = [at for at in shown if any(row[at] != rows[0][at] for row in rows)]
    same = [at for at in shown if at not in varying and rows[0][at] is not None]
    lines = [", ".join(f"{item.columns[at].name}={short(rows[0][at], 240)}" for at in same)] if same else []
    if varying:
        lines.append("|".join(item.columns[at].name for at in varying))
        lines += ["|".join(short(row[at], 240) for at in varying) for row in rows]
    return [f" {line}" for line in lines]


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


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text)


def _is_run(first: Column, second: Column, loosely: bool = False) -> bool:
    """Whether two columns are numbered parts of one thing, such as the items of a survey question."""
    stems = [column.name.rstrip("0123456789") for column in (first, second)]
    alike = loosely or (first.definition == second.definition and stems[0].endswith("_") and first.definition)
    return bool(alike) and stems[0] == stems[1] and stems[0] not in (first.name, second.name)


def runs(columns: Sequence[Column], shown: Sequence[int], loosely: bool = False) -> list[list[int]]:
    runs: list[list[int]] = []
    for at in shown:
        if runs and runs[-1][-1] == at - 1 and _is_run(columns[at - 1], columns[at], loosely):
            runs[-1].append(at)
        else:
            runs.append([at])
    return runs


def run_name(columns: Sequence[Column], run: list[int]) -> str:
    return columns[run[0]].name + (f"..{columns[run[-1]].name}" if len(run) > 1 else "")
