"""Tables on a page that only knows where its words stand."""

import re
from dataclasses import dataclass
from itertools import chain, pairwise

from envopt.compiler.shaping.values import is_value

MIN_ROWS = 3
_BULLET = re.compile(r"[\Wo]|\(?\w{1,3}[.)]")
_PROSE_WORDS = 5
_LEADING = 1.35
"""In line heights: lines nearer to each other may be one wrapped cell."""
_TALLEST_ROW = 5

Span = tuple[float, float]


@dataclass
class Phrase:
    text: str
    left: float
    right: float
    middle: float
    """Grows toward the top of the page."""
    height: float

    def beside(self, other: "Phrase") -> bool:
        return abs(self.middle - other.middle) < min(self.height, other.height) / 2


@dataclass
class PageTable:
    rows: list[list[str]]
    phrases: list[Phrase]
    caption: str


def find_tables(phrases: list[Phrase]) -> list[PageTable]:
    """Runs of lines whose phrases fall into the same columns, from the top of the page down."""
    lines = _with_tall_rows(_lines(phrases))
    tables = []
    start = 0
    while start < len(lines):
        end, columns = _run(lines, start)
        rows = _rows(lines[start:end], columns) if end > start else []
        if _is_table(rows):
            above = lines[start - 1] if start else []
            near = len(above) == 1 and above[0].middle - lines[start][0].middle < 4 * above[0].height
            caption = above[0].text if near and len(above[0].text) < 80 else ""
            tables.append(PageTable(rows, [phrase for line in lines[start:end] for phrase in line], caption))
        start = max(end, start + 1)
    return tables


def continues(rows: list[list[str]], table: PageTable) -> bool:
    """Whether a page's first table goes on from the page before: under the same header, or under none."""
    first = table.rows[0]
    kinds = list(map(is_value, first))
    return first == rows[0] or (any(kinds) and kinds == list(map(is_value, rows[-1])))


def _lines(phrases: list[Phrase]) -> list[list[Phrase]]:
    lines: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: -phrase.middle):
        if lines and lines[-1][0].beside(phrase):
            lines[-1].append(phrase)
        else:
            lines.append([phrase])
    return [sorted(line, key=lambda phrase: phrase.left) for line in lines]


def _with_tall_rows(lines: list[list[Phrase]]) -> list[list[Phrase]]:
    """A row whose short cells stand at the middle or the foot of a wrapped one becomes one line."""
    bands: list[list[list[Phrase]]] = []
    for line in lines:
        if bands and _drop(bands[-1][-1], line) < _LEADING:
            bands[-1].append(line)
        else:
            bands.append([line])
    return [line for band in bands for line in ([list(chain(*band))] if _is_tall_row(band) else band)]


def _is_tall_row(band: list[list[Phrase]]) -> bool:
    """At least half of its columns have words on just one line, which is not the first."""
    if not 1 < len(band) <= _TALLEST_ROW:
        return False
    columns = _union([], list(chain(*band)))
    holders = [
        [at for at, line in enumerate(band) if any(left <= phrase.left <= right for phrase in line)]
        for left, right in columns
    ]
    alone = max(holders.count([at]) for at in range(1, len(band)))
    return len(columns) > 1 and 2 * alone >= len(columns) and any(len(lines) > 1 for lines in holders)


def _drop(above: list[Phrase], line: list[Phrase]) -> float:
    return (above[-1].middle - line[0].middle) / line[0].height


def _run(lines: list[list[Phrase]], start: int) -> tuple[int, list[Span]]:
    """How far the columns that begin at `start` hold."""
    if len(lines[start]) < 2:
        return start, []
    columns = _union([], lines[start])
    end = start + 1
    for at in range(start + 1, len(lines)):
        line = lines[at]
        drop = _drop(lines[at - 1], line)
        wider = _under_header(columns, line) if at == start + 1 else _union(columns, line)
        bridged = any(sum(left <= a and b <= right for a, b in columns) > 1 for left, right in wider)
        if bridged or drop > 3 or (len(line) == 1 and (drop > _LEADING or len(wider) > len(columns))):
            break
        if len(line) > 1 or line[0].left > columns[0][1]:
            columns, end = wider, at + 1
    return end, columns


def _under_header(header: list[Span], line: list[Phrase]) -> list[Span]:
    """A centred header need not overlap the short cells under it."""
    own = _union([], line)
    paired = [(min(one[0], other[0]), max(one[1], other[1])) for one, other in zip(header, own, strict=False)]
    are_apart = all(before[1] < after[0] for before, after in pairwise(paired))
    return paired if len(own) == len(header) > 2 and are_apart else _union(header, line)


def _union(columns: list[Span], line: list[Phrase]) -> list[Span]:
    merged: list[Span] = []
    for left, right in sorted([*columns, *((phrase.left, phrase.right) for phrase in line)]):
        if merged and left <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], right))
        else:
            merged.append((left, right))
    return merged


def _rows(lines: list[list[Phrase]], columns: list[Span]) -> list[list[str]]:
    rows: list[list[str]] = []
    for before, line in zip([None, *lines], lines, strict=False):
        cells = [""] * len(columns)
        for phrase in line:
            at = next((at for at, (_, right) in enumerate(columns) if phrase.left <= right), len(columns) - 1)
            cells[at] = f"{cells[at]} {phrase.text}".strip()
        close = before and _drop(before, line) < _LEADING
        wrapped = len(line) == 1 or (not cells[0] and rows and rows[-1][0] and len(line) * 2 <= len(columns))
        if close and wrapped and not any(map(is_value, cells)):
            rows[-1] = [f"{above} {cell}".strip() for above, cell in zip(rows[-1], cells, strict=True)]
        else:
            rows.append(cells)
    return rows


def _is_table(rows: list[list[str]]) -> bool:
    """Not a list with bullets or numbers, and not prose set in columns."""
    if len(rows) < MIN_ROWS - (bool(rows) and len(rows[0]) > 2) or len(rows[0]) < 2:
        return False
    columns = [[cell for cell in cells if cell] for cells in zip(*rows, strict=True)]
    columns = [cells for cells in columns if not all(map(_BULLET.fullmatch, cells))]
    short = [
        cells for cells in columns if sum(len(cell.split()) for cell in cells) < _PROSE_WORDS * len(cells)
    ]
    return len(columns) >= 2 and bool(short)
