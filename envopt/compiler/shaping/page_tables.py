"""Printed lines that stand in columns, and whether they are sure enough to be a table.

They are sure when each cell stands in one column, and each column has a header of its own right above it.
Anything else, such as a header over some of the columns, stays text. The layout library's own tables are not
used: it leaves out headers and rows that have a currency sign.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from envopt.compiler.shaping.pages import Phrase, PrintedLine
from envopt.compiler.shaping.values import is_label, is_value

Span = tuple[float, float]

_PERIOD = re.compile(r"(19|20)\d\d(\W*\(\w\))?|.*[a-zA-Z]{3}.*\d.*|\d+/\d+/\d+|\([a-zA-Z]\)")
_WIDEST_GAP = 3.5
"""In line heights, between two rows."""
_MOST_LABEL_LINES = 4
"""Between two rows: section lines and wrapped labels."""
_MOST_HEADER_LINES = 6
MARGIN_LINES = 2
"""So many lines at the top and the foot of a page may be a running header or a page number."""


@dataclass
class PageTable:
    start: int
    end: int
    """Of its lines on the page, header included."""
    columns: list[Span]
    rows: list[list[str]] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    """Empty unless it is sure. Then `start` is the first row."""
    caption: list[str] = field(default_factory=list)
    """Lines that stand over all its columns, such as "Years ended June 30"."""
    is_clean: bool = True
    """Its rows can be told apart, and no more of them follow."""


def page_tables(lines: list[PrintedLine]) -> Iterator[PageTable]:
    taken = at = 0
    while at < len(lines):
        if not _has_figures(lines[at]) and not _follows_bold_header(lines, at):
            at += 1
            continue
        table = _body(lines, at)
        first_row = _read_header(table, lines, taken)
        if not table.header and first_row > taken and lines[first_row].text[0].islower():  # A wrapped label.
            table.start = first_row = first_row - _is_label_line(lines[first_row - 1], table)
        table.rows = _rows(table, lines[first_row : table.end])
        yield table
        taken = at = table.end


def _has_figures(line: PrintedLine) -> bool:
    """Years and dates are not counted, since headers have them too."""
    return any(is_value(cell.text) and not _PERIOD.fullmatch(cell.text) for cell in line.cells[1:])


def _follows_bold_header(lines: list[PrintedLine], at: int) -> bool:
    """The only sure sign of a table that has no figures."""
    above, cells = lines[at - 1].cells if at else [], lines[at].cells
    return len(above) == len(cells) > 1 and all(
        a.bold and not b.bold for a, b in zip(above, cells, strict=True)
    )


def _body(lines: list[PrintedLine], start: int) -> PageTable:
    """The rows from `start` on, for as long as they keep to their columns."""
    table = PageTable(start, start + 1, [(cell.left, cell.right) for cell in lines[start].cells])
    figures = _has_figures(lines[start])
    for at in range(start + 1, len(lines)):
        line, drop = lines[at], lines[at].drop(lines[at - 1])
        is_page_number = at >= len(lines) - MARGIN_LINES and line.text.isdigit() and drop > 1.5
        if drop > _WIDEST_GAP or at - table.end > _MOST_LABEL_LINES or is_page_number:
            break
        if len(line.cells) == 1 and line.cells[0].right < table.columns[1][0]:
            table.end += at == table.end and drop < 1.3 and line.text[0].islower()
            continue
        if figures and _is_header(line, drop):
            table.is_clean = drop > 1.5 or at > table.end or all(cell.bold for cell in line.cells)
            break
        columns = _widened(table.columns, line)
        if columns is None:
            table.is_clean = not _has_figures(line)
            break
        table.columns, table.end = columns, at + 1
    return table


def _is_header(line: PrintedLine, drop: float) -> bool:
    """Whether a line among rows of figures begins something else."""
    texts = [cell.text for cell in line.cells[len(line.cells) > 1 :]]
    if _has_figures(line) or not any(is_label(text) or _PERIOD.fullmatch(text) for text in texts):
        return False
    return len(texts) > 1 or drop > 1.5 or is_label(texts[0])


def _widened(columns: list[Span], line: PrintedLine) -> list[Span] | None:
    """The columns with this line in them. None if one of its cells lies across two, or two lie in one."""
    merged: list[Span] = []
    spans = [(cell.left, cell.right) for cell in line.cells]
    for left, right in sorted([*columns, *spans]):
        if merged and left < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], right))
        else:
            merged.append((left, right))
    lefts = [left for left, _ in merged]
    for own in (columns, spans):
        if len({bisect(lefts, left) for left, _ in own}) < len(own):
            return None
    return merged


def _nearest(columns: list[Span], left: float, right: float) -> int:
    return min(range(len(columns)), key=lambda at: max(columns[at][0], left) - min(columns[at][1], right))


def _read_header(table: PageTable, lines: list[PrintedLine], taken: int) -> int:
    """Give the table its header, if that is sure. Returns its first row, which may be a section line."""
    first = table.start
    while first > max(taken, table.start - _MOST_LABEL_LINES) and _is_label_line(lines[first - 1], table):
        first -= 1
    headers: dict[int, Phrase] = {}
    caption: list[str] = []
    at = first
    while at > taken:
        line, drop = lines[at - 1], lines[at].drop(lines[at - 1])
        if drop >= (2.2 if headers else _WIDEST_GAP):
            if drop < _WIDEST_GAP and len(line.cells) > 1:
                return table.start  # It may name groups of columns.
            break
        if line.cells[-1].left < table.columns[0][1] or _is_label_line(line, table):
            break
        if headers and _spans_all(line, table, headers):
            caption.insert(0, line.text)
        elif caption or _is_group(line, drop, table, headers) or not _stack(line, table, headers):
            return table.start
        at -= 1
    texts = [headers[number].text if number in headers else "" for number in range(len(table.columns))]
    if first - at - len(caption) > _MOST_HEADER_LINES:
        return table.start
    if not all(map(_is_name, texts[1:])) or len(set(texts)) < len(texts):
        return table.start
    table.start, table.header, table.caption = at, texts, caption
    return first


def _is_group(line: PrintedLine, drop: float, table: PageTable, headers: dict[int, Phrase]) -> bool:
    """One cell that stands higher than a wrapped header's line would: it may be over several columns."""
    cells = [cell for cell in line.cells if cell.left > table.columns[0][1]]
    return (
        bool(headers)
        and len(table.columns) > 2
        and len(cells) == 1
        and drop > 1.15
        and cells[0].text[0] != "("
    )


def _is_name(header: str) -> bool:
    """Not an id or a blank's stand-in, nor a year with the row below it."""
    is_worded = is_label(header) and any(map(str.isalpha, header)) and not re.match(r"\d{4} \d", header)
    return is_worded or bool(
        _PERIOD.fullmatch(header) or re.fullmatch(r"\d{4} ?[-–/] ?\d\d(\d\d)?|%", header)
    )


def _is_label_line(line: PrintedLine, table: PageTable) -> bool:
    return len(line.cells) == 1 and line.cells[0].right < table.columns[1][0]


def _spans_all(line: PrintedLine, table: PageTable, headers: dict[int, Phrase]) -> bool:
    """Whether a line stands over the middle of all columns of figures, and belongs to no single one."""
    cell, (left, _), (_, right) = line.cells[-1], table.columns[1], table.columns[-1]
    if len(table.columns) < 3 or any(other.right > left for other in line.cells[:-1]):
        return False
    is_centred = abs(cell.left + cell.right - left - right) < 0.2 * (right - left)
    over_periods = all(_PERIOD.fullmatch(header.text) for at, header in headers.items() if at)
    return is_centred and (over_periods or not any(_aligned(cell, header) for header in headers.values()))


def _stack(line: PrintedLine, table: PageTable, headers: dict[int, Phrase]) -> bool:
    """Put a line on top of the headers. False if it is in doubt which column one of its cells names."""
    places = [_nearest(table.columns, cell.left, cell.right) for cell in line.cells]
    if len(set(places)) < len(places) or _has_figures(line):
        return False
    for place, cell in zip(places, line.cells, strict=True):
        touched = [
            at for at, (left, right) in enumerate(table.columns) if left < cell.right and cell.left < right
        ]
        touched += [at for at, each in headers.items() if each.left < cell.right and cell.left < each.right]
        below = headers.get(place)
        if len({place, *touched}) > 1 or (place and below and not _aligned(cell, below)):
            return False
        headers[place] = cell.join(below) if below else cell
    return True


def _aligned(cell: Phrase, below: Phrase) -> bool:
    left, right = cell.left - below.left, cell.right - below.right
    return min(abs(left), abs(right), abs(left + right) / 2) < 0.4 * cell.height


def _rows(table: PageTable, lines: list[PrintedLine]) -> list[list[str]]:
    """A row a line, except that a wrapped label is put together again."""
    rows: list[list[str]] = []
    full = [line.drop(above) for above, line in pairwise(lines) if min(len(above.cells), len(line.cells)) > 1]
    pitch = min(full, default=0.0)
    for above, line in pairwise([lines[0], *lines]):
        cells = [""] * len(table.columns)
        for cell in line.cells:
            at = 0 if _is_label_line(line, table) and cell.left < table.columns[0][1] else None
            cells[_nearest(table.columns, cell.left, cell.right) if at is None else at] = cell.text
        if rows and not (any(rows[-1][1:]) and any(cells[1:])) and _wraps(above, line, table, pitch):
            rows[-1] = [f"{one} {other}".strip() for one, other in zip(rows[-1], cells, strict=True)]
        else:
            follows_label = bool(rows) and not any(rows[-1][1:])  # Whose figures these may be.
            table.is_clean &= bool(cells[0]) or not (follows_label or any(map(is_label, cells)))
            rows.append(cells)
    return rows


def _wraps(above: PrintedLine, line: PrintedLine, table: PageTable, pitch: float) -> bool:
    """`pitch` is the least drop from a row to the next."""
    start, rest = above.cells[0], line.cells[0]
    if line.drop(above) > 1.4 or start.text.endswith(":") or start.left > table.columns[0][1]:
        return False
    if rest.text[0].islower() and not rest.text[1:2].isupper():
        return True
    if line.drop(above) < 0.8 * pitch and start.bold == rest.bold:
        return True
    if len(above.cells) > 1:
        return False
    is_full = start.right - start.left > 0.75 * (table.columns[1][0] - table.columns[0][0])
    return (
        line.drop(above) < 0.7
        or start.text.endswith((",", " and", " of"))
        or (is_full and start.bold == rest.bold)
        or bool(re.search(r"\w-$", start.text))
    )
