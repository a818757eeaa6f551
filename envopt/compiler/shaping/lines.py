"""A grid as the lines that layout is judged on: text only, blank rows counted, side-by-side tables apart."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import groupby
from typing import Any

from envopt.compiler.shaping.values import PADDING, Measured, is_label
from envopt.core.grid import Grid, Quantity


@dataclass(slots=True)
class Line:
    """A row that is not blank."""

    number: int
    """From 0, in the sheet."""
    cells: list[str]
    filled: int
    after_gap: bool

    @property
    def texts(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip(PADDING))]

    @property
    def text(self) -> str:
        return " | ".join(self.texts)


@dataclass
class Pane:
    """Columns of a sheet that belong together."""

    lines: list[Line]
    left: int = 0
    merges: dict[int, list[tuple[int, int, int]]] = field(default_factory=dict)
    """By top row: left column, right column (within the pane) and bottom row."""


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, Quantity):
        text = Measured(cell)
        text.unit = cell.unit
        return text
    if isinstance(cell, float):
        return Measured(cell)
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return "" if cell is None else str(cell)


def split_panes(grid: Grid) -> list[Pane]:
    rows = grid.rows if grid.separator else [list(map(cell_text, row)) for row in grid.rows]
    width = len(rows[0]) if rows else 0
    used = [any(row[column] for row in rows) for column in range(width)]
    spans: list[tuple[int, int]] = []
    for is_used, run in groupby(range(width), used.__getitem__):
        columns = list(run)
        span = (columns[0], columns[-1] + 1)
        if is_used and spans and not _stands_alone(rows, spans[-1], span):
            spans[-1] = (spans[-1][0], span[1])
        elif is_used:
            spans.append(span)
    return [_pane(grid, rows, left, right) for left, right in spans]


def _stands_alone(rows: list[list[str]], before: tuple[int, int], span: tuple[int, int]) -> bool:
    """Whether an empty column parts two tables, or is a spacer in one. In doubt, rows stay whole."""
    if min(before[1] - before[0], span[1] - span[0]) < 2:
        return False
    left, right = _full_rows(rows, *before), _full_rows(rows, *span)
    if not left or len(right) < 2 or right[-1] - right[0] >= 1.2 * len(right):
        return False
    if not all(is_label(rows[at][span[0]]) or not is_label(rows[at][before[0]]) for at in right[:1]):
        return False
    same_header = rows[left[0]][before[0]] == rows[right[0]][span[0]]
    labelled = sum(is_label(rows[at][span[0]]) for at in right[:20]) > len(right[:20]) * 0.8
    return same_header or (labelled and (left[0], left[-1]) != (right[0], right[-1]))


def _full_rows(rows: list[list[str]], left: int, right: int) -> list[int]:
    return [at for at, row in enumerate(rows) if row[left:right].count("") * 2 < right - left]


def _pane(grid: Grid, rows: list[list[str]], left: int, right: int) -> Pane:
    merges = defaultdict(list)
    covered: set[int] = set()
    for top, first, bottom, last in grid.merged:
        if left <= first < right:
            merges[top].append((first - left, min(last, right - 1) - left, bottom))
            covered.update(range(top, min(bottom + 1, len(rows))))
    if right - left < len(rows[0]):
        rows = [row[left:right] for row in rows]
    lines = []
    gap = False
    for number, row in enumerate(rows):
        if row[0][:1].isalnum() or "".join(row).strip(PADDING):
            lines.append(Line(number, row, len(row) - row.count(""), gap))
            gap = False
        elif number not in covered:
            gap = True
    if len(lines) > 2 and all(line.after_gap for line in lines[1:]):
        for line in lines:  # Double spacing parts nothing.
            line.after_gap = False
    return Pane(lines, left, dict(merges))
