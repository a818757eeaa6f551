"""One table in a short brief. A column that is left out costs a call, so names come before all else."""

from __future__ import annotations

import re

from ..cards import Card, fitting, run_name, runs, short
from ..catalog import quote
from ..records import Column
from ..search.values import Match, Rows
from ..words import clip, tokens

SOME_ROWS = "some matching rows:"
SHEETS = ("crosstab", "notes")
WHOLE_CELLS = 200
"""A table with more is never printed whole."""
MOST_NAMES = 200
"""In tokens. A table whose columns' names take more shows only some."""
FEW_NAMES = 25
"""In tokens. So few are shown even where the room is used up."""


class ShortCard(Card):
    parents: frozenset[str] = frozenset()
    """The tables that are shown too. A join to any other is not named."""
    has_rows = False
    """Whether `described` quoted the rows that the prompt names."""

    def described(self, room: int, source: str, with_rows: bool) -> list[str]:
        """The columns, the rows that the prompt names, and what the columns mean."""
        shown = self.shown(room // 2, 16)
        rows = self.best_rows(shown, room * 2 // 3, most=10) if with_rows and self._names_rows() else []
        said = set(re.findall(r"\w+", "\n".join(rows[1:3])))
        if rows and rows[0] == SOME_ROWS and self.item.kind not in SHEETS:
            rows, said = [], set()  # A query must be run anyway.
        self.has_rows = bool(rows)
        room -= tokens("\n".join([self.head(source), *self._warnings(), *rows]))
        meanings = fitting(self._meanings(), room * 3 // 5)
        columns = self._listed(room - tokens("\n".join(meanings)), said)
        lines = [f"{self.head(source)} {columns}".rstrip(), *self._warnings(), *rows, *meanings]
        return lines + fitting(self._footnote(), room - tokens("\n".join([columns, *meanings])))

    def line(self, room: int) -> str:
        return f"{self.item.name}: {self._listed(room, set())}"

    def whole(self, source: str) -> list[str]:
        """Every row, or nothing if there are too many."""
        item = self.item
        if not item.complete or item.rows * len(item.columns) > WHOLE_CELLS:
            return []
        rows = self.catalog.all(f"SELECT * FROM {quote(item.name)}")
        head = self.head(source).replace(f"{item.rows} rows)", f"all {item.rows} rows)")
        names = "|".join(f"{column.name} {column.unit}".rstrip() for column in item.columns)
        cells = ["|".join("" if cell is None else clip(str(cell), 300) for cell in row) for row in rows]
        return [head, names, *cells, *self._meanings(), *self._footnote()]

    def _listed(self, room: int, said: set[str]) -> str:
        """The columns that matter with their values, then other names, then other values, as room allows."""
        columns = self.item.columns
        groups = runs(columns, range(len(columns)), loosely=False)
        best = [max(run, key=lambda at: self.worths[at]) for run in groups]
        names = [run_name(columns, run) for run in groups]
        hints = [self._short_hint(at, name in said) for at, name in zip(best, names)]
        order = sorted(range(len(groups)), key=lambda at: -self.worths[best[at]])
        matter = [at for at in order if self.worths[best[at]] > self._bar][:6]
        # Among many coded or numbered columns, the few plainly named ones describe each row.
        plain = sorted(
            order, key=lambda at: (at > 2) * (tokens(names[at]) + 4 * any(map(str.isdigit, names[at])))
        )
        steps = [(at, False) for at in matter] + [(at, True) for at in matter[:3]]
        plain = plain[:16] if tokens(" ".join(names)) > MOST_NAMES else plain
        steps += [(at, False) for at in plain] + [(at, True) for at in [*matter, *plain]]
        parts: dict[int, str] = {}
        room -= 4
        for at, with_hint in steps:
            text = f"{names[at]} {hints[at]}".rstrip() if with_hint else parts.get(at, names[at])
            cost = tokens(text) - tokens(parts[at]) if at in parts else tokens(text) + 1
            if (at in parts or not with_hint) and (cost <= room or (len(parts) < 3 and not with_hint)):
                parts[at], room = text, room - cost
        rest = {at: name for at, name in enumerate(names) if at not in parts}
        if tokens(", ".join(rest.values())) <= FEW_NAMES:
            parts.update(rest)
        listed = [parts[at] for at in sorted(parts) if parts[at] not in said]
        hidden = sum(len(run) for at, run in enumerate(groups) if at not in parts and names[at] not in said)
        return ", ".join(listed) + (f" +{hidden} more" if hidden else "")

    def _short_hint(self, at: int, is_in_rows: bool) -> str:
        """What a query may have to spell or convert."""
        column, matters = self.item.columns[at], self.worths[at] > self._bar
        if len(self.item.sources) > 1 and column is self.item.columns[-1]:
            return "" if is_in_rows else f"{short(self.item.sources[0], 120)}…"
        if column.type in ("date", "datetime"):
            return "" if is_in_rows else f"[{str(column.low)[:10]}..{column.high}]"
        is_small = isinstance(column.high, float) and 0 < column.high <= 1
        is_wanted = matters or _looks_like_data(column) if column.type == "text" else is_small
        hint = self._hint(at, examples=is_wanted)
        if is_in_rows and not (hint.startswith("{") and "|" in hint and tokens(hint) < 30):
            hint = column.unit
        elif "…" in hint:
            hint = "|".join(fitting(hint.rstrip("…").split("|")[:4], 36)) + "…"
        return " ".join(filter(None, (hint.lstrip("…"), self._parent(column))))

    def _parent(self, column: Column) -> str:
        for join in self.item.joins:
            if column.name in join.columns and join.parent in self.parents:
                other = join.parent_columns[list(join.columns).index(column.name)]
                is_key = join.declared or column.type == "text"
                return f"={join.parent}.{other}" if is_key and other != column.name else ""
        return ""

    def _meanings(self) -> list[str]:
        """Of the columns that matter, where the name does not say it all; and what can make a query wrong."""
        columns, query = self.item.columns, self.query
        lines: dict[str, str] = {}
        groups = runs(columns, range(len(columns)), loosely=False)
        for run in sorted(groups, key=lambda run: -max(self.worths[at] for at in run)):
            column = columns[run[0]]
            is_cryptic = (
                len(columns) <= 8 and len(column.name) <= 4 and column.name not in column.definition.lower()
            )
            matters = max(self.worths[at] for at in run) > self._bar
            if matters or (is_cryptic and 0 < len(column.definition) <= 70) or column.doubt == "hidden_rows":
                header = column.header if len(column.header) > len(column.name) + 12 else ""
                told = re.sub(r"(<[^<>]{1,6}>)+", " ", "; ".join(filter(None, (header, column.definition))))
                is_coded = column.distinct <= 12 and all(len(str(value)) < 6 for value in column.values)
                is_news = is_coded or is_cryptic or query.held_by(told) & ~query.held_by_name(column.name)
                note = column.note * (column.doubt not in ("", "spaces"))
                if said := "; ".join(filter(None, (told * bool(is_news), note))):
                    lines.setdefault(
                        said, f"- {run_name(columns, run)}: {clip(said, 900 if is_coded else 600)}"
                    )
        return list(lines.values())[:4]

    def _rows_heading(self, groups: list[Rows]) -> str:
        return SOME_ROWS if len(groups) > 1 else super()._rows_heading(groups)

    def _names_rows(self) -> bool:
        """Whether the prompt names a value that few rows have. Common values only narrow a count or a sum."""
        item = self.item
        named = (item.columns[match.column] for match in self.matches if self._is_meant(match))
        return item.kind in SHEETS or any(column.distinct * 12 > item.rows for column in named)

    def _is_meant(self, match: Match) -> bool:
        return match.is_named and (match.fit >= 0.25 or bool(match.held & self.query.identifiers))

    def _warnings(self) -> list[str]:
        return [] if self.item.complete else [f"note: {clip(text, 160)}" for text in self.item.warnings[:1]]

    def _footnote(self) -> list[str]:
        """One that gives figures, such as the totals that percentages are based on."""
        note = self._best(self.item.notes)
        return [clip(note, 200)] if re.search(r"\d[,.]\d", note) and self.query.held_by(note) else []


def _looks_like_data(column: Column) -> bool:
    """Text such as 12% or 3/4/2020, which a query must convert."""
    return bool(column.values) and bool(re.match(r"\W?\d+[^\w ]", str(column.values[0])))
