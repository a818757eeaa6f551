"""Which lines are a table's header, and what they call each column."""

import re
from collections import Counter
from itertools import pairwise

from envopt.compiler.shaping.lines import Line, Pane
from envopt.compiler.shaping.names import sql_name
from envopt.compiler.shaping.values import PADDING, is_label, is_value, number_in

Labels = tuple[str, ...]
"""The labels over one column, outermost first; "" where a header row has none."""

LOOK_AHEAD = 30
MAX_HEADER_ROWS = 4
_YEAR = re.compile(r"(1[89]|20)\d\d")
_ADDRESS = re.compile(r"https?://\S+|[\w.+-]+@[\w-]+\.[\w.]+")
_UNIT = re.compile(r"[(\[].*[)\]]")


def value_columns(lines: list[Line]) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    columns = zip(*(line.cells for line in lines[:LOOK_AHEAD]), strict=True)
    return [
        at for at, cells in enumerate(columns) if sum(map(is_value, cells)) > 2 * sum(map(is_label, cells))
    ]


def run_from(lines: list[Line], start: int) -> list[Line]:
    """Some lines from `start` on, up to the next gap."""
    run = lines[start : start + LOOK_AHEAD]
    return run[: next((at for at, line in enumerate(run) if at and line.after_gap), len(run))]


def is_period(cell: str) -> bool:
    """A year or a date, which may name a column though it is a value."""
    return bool(_YEAR.fullmatch(cell)) or (is_value(cell) and number_in(cell) is None)


def holds_address(line: Line) -> bool:
    """No column is named by a web or mail address."""
    return any(map(_ADDRESS.fullmatch, line.cells))


def looks_like_data(line: Line, below: list[Line]) -> bool:
    """Whether a first line has values wherever the lines below do, and they are not years or steps."""
    if holds_address(line):
        return True
    columns = [at for at in value_columns(below) if line.cells[at]]
    cells = [line.cells[at].strip() for at in columns]
    if not cells or not line.cells[0] or not all(map(is_value, cells)):
        return False
    for at, cell in zip(columns, cells, strict=True):
        under = [other.cells[at].strip() for other in below if is_value(other.cells[at])]
        if _YEAR.fullmatch(cell) and not all(map(_YEAR.fullmatch, under)):
            return False
        if number_in(cell) is None and number_in(under[0]) is not None and not cell.isdigit():
            return False
    numbers = [number_in(cell) or 0 for cell in cells]
    steps = {second - first for first, second in pairwise(numbers)}
    return not (len(cells) >= 3 and len(steps) == 1 and steps != {0})


def header_span(pane: Pane, anchor: int, floor: int) -> tuple[int, int]:
    """The header around its first wide line, as a range of lines that starts no earlier than `floor`."""
    lines = pane.lines
    start, end = anchor, anchor + 1
    while end - start < MAX_HEADER_ROWS and end + 1 < len(lines) and _continues_header(pane, end):
        end += 1
    while start > floor and end - start < MAX_HEADER_ROWS and _groups_columns(pane, start - 1, anchor):
        start -= 1
    return start, end


def _continues_header(pane: Pane, at: int) -> bool:
    upper, line = pane.lines[at - 1], pane.lines[at]
    below = run_from(pane.lines, at + 1)
    pairs = list(zip(upper.cells, line.cells, strict=True))
    if line.after_gap or not any(line.cells[1:]) or line.cells == upper.cells:
        return False
    numeric = [column for column in value_columns(below) if line.cells[column]]
    if sum(top == cell and is_label(cell) for top, cell in pairs) >= 2 and numeric:
        return any(pairs[column][0] == pairs[column][1] for column in numeric if is_label(pairs[column][0]))
    if _completes_questions(upper, line, below):
        return True
    if not all(not is_value(cell) or _YEAR.fullmatch(cell) for cell in line.texts):
        return False
    if any(right > left for left, right, _ in pane.merges.get(upper.number, ())):
        return True
    spanned = any(cell and top in ("", before) for (before, _), (top, cell) in pairwise(pairs) if before)
    indented = not line.cells[0] and all(other.cells[0] for other in below if other.filled > 1)
    if numeric and not looks_like_data(line, below) and any(is_label(line.cells[c]) for c in numeric):
        return spanned or indented or all(_UNIT.fullmatch(line.cells[column]) for column in numeric)
    return spanned and indented


def _completes_questions(upper: Line, line: Line, below: list[Line]) -> bool:
    """Survey tools write each question once, and under it a label for every answer column."""
    if "Open-Ended Response" in line.cells:
        return True
    last = max(at for at, cell in enumerate(line.cells) if cell)
    gaps = [at for at, cell in enumerate(upper.cells[: last + 1]) if not cell]
    fullest = len(below) > 2 and all(other.filled < line.filled for other in below)
    return len(gaps) > 2 and fullest and all(is_label(line.cells[at]) for at in gaps)


def _groups_columns(pane: Pane, at: int, anchor: int) -> bool:
    """Whether a sparse line over the header names groups of columns, or is a title."""
    line, leaves = pane.lines[at], pane.lines[anchor].cells
    if pane.lines[at + 1].after_gap or line.cells[0].startswith("#") or line.cells[0].rstrip().endswith(":"):
        return False
    if not line.cells[0] or not leaves[0]:
        merged = any(right > left for left, right, _ in pane.merges.get(line.number, ()))
        return any(line.cells[1:]) and (line.filled > 1 or merged or len(set(leaves)) < len(leaves))
    spread = not all(line.cells[: line.filled]) or line.number in pane.merges
    return at == anchor - 1 and any(line.cells[2:]) and spread


def column_labels(pane: Pane, header: list[Line]) -> list[Labels]:
    rows = [[" ".join(cell.strip(PADDING).split()) for cell in line.cells] for line in header]
    for depth, (line, row) in enumerate(zip(header, rows, strict=True)):
        merges = pane.merges.get(line.number, [])
        lower = [any(cells) for cells in zip(*rows[depth + 1 :], strict=True)] or [False] * len(row)
        for left, right, _ in merges:
            for at in range(left + 1, right + 1):
                row[at] = row[at] or (row[left] if lower[at] or len(rows) == 1 else "")
        for at in range(1, len(row) if not merges else 0):
            same_group = all(above[at] == above[at - 1] for above in rows[:depth])
            if not row[at] and lower[at] and lower[at - 1] and same_group:
                row[at] = row[at - 1]
    return list(zip(*rows, strict=True))


def header_text(labels: Labels) -> str:
    return " / ".join(dict.fromkeys(filter(None, labels)))


def column_names(columns: list[Labels]) -> list[str]:
    """The innermost labels, with their group in front where they would not do alone."""
    tops = Counter(labels[0] for labels in columns if any(labels))
    if "" not in tops and len(tops) == tops.total():
        return [sql_name(labels[0]) for labels in columns]
    leaves = [next(filter(None, reversed(labels)), "") for labels in columns]
    counts = Counter(leaves)
    pairs = list(zip(columns, leaves, strict=True))
    unclear = {labels[:-1] for labels, leaf in pairs if counts[leaf] > 1 or is_value(leaf)}
    names = []
    for labels, leaf in pairs:
        if labels[:-1] not in unclear:
            names.append(sql_name(leaf))
        elif labels[0] and tops[labels[0]] == 1:
            names.append(sql_name(labels[0]))
        else:
            names.append(sql_name(header_text(labels)))
    return names
