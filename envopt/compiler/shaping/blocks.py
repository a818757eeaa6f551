"""Cut a pane into blocks: title lines, a header, a body and the lines under it."""

import re
from dataclasses import dataclass, field

from envopt.compiler.shaping.headers import (
    LOOK_AHEAD,
    Labels,
    column_labels,
    header_span,
    holds_address,
    is_period,
    looks_like_data,
    run_from,
    value_columns,
)
from envopt.compiler.shaping.lines import Line, Pane
from envopt.compiler.shaping.totals import is_total_label
from envopt.compiler.shaping.values import is_label, is_value

MAX_TITLE_LINES = 60
MAX_FOOTER_LINES = 25
_REMARK = re.compile(
    r"\s*([*†‡©#]+\s*[^\W\d]+\s|(sources?|notes?|quelle|fuente)\s*:"
    r"|(generated|exported|printed) (on|by|at|from)\b|end of |page \d|\(?\d+ (rows|records))",
    re.IGNORECASE,
)


@dataclass
class Block:
    pane: Pane
    titles: list[Line]
    header: list[Line]
    body: list[Line] = field(default_factory=list)
    footer: list[Line] = field(default_factory=list)
    repeated_headers: list[Line] = field(default_factory=list)
    sheet: str = ""

    @property
    def labels(self) -> list[Labels]:
        return column_labels(self.pane, self.header) or [("",)] * len(self.pane.lines[0].cells)


def find_blocks(pane: Pane) -> list[Block]:
    """Every line of the pane is in exactly one block, but for repeats of a header."""
    lines = pane.lines
    blocks: list[Block] = []
    floor, anchor = 0, _first_wide_line(pane)
    while anchor < len(lines):
        line = lines[anchor]
        if holds_address(line) if blocks else looks_like_data(line, run_from(lines, anchor + 1)):
            start = end = anchor
        else:
            start, end = header_span(pane, anchor, floor)
        top = _title_start(lines, start, floor) if blocks else 0
        if blocks:
            _fill(blocks[-1], lines[floor:top])
        blocks.append(Block(pane, lines[top:start], lines[start:end]))
        floor, anchor = end, _next_header(lines, end, blocks[-1].header)
    if blocks:
        _fill(blocks[-1], lines[floor:])
    return blocks


def _first_wide_line(pane: Pane) -> int:
    """The first line of the first table; the lines before it are its title."""
    lines = pane.lines
    for at, line in enumerate(lines[:MAX_TITLE_LINES]):
        run = run_from(lines, at)
        if len(run) == 1:
            run = [line, *run_from(lines, at + 1)]
        widths = sorted(other.filled for other in run)
        wide = widths[len(widths) * 3 // 4]
        commented = line.cells[0].startswith("# ") and line.filled < wide
        if line.filled >= 2 and line.filled * 2 > wide and not commented:
            if _is_preamble(lines, at) or (line.number not in pane.merges and _is_title_in_cells(lines, at)):
                continue
            return at
        if line.filled == 1 and not line.cells[0] and len(line.cells) == 2:
            return at  # A header with an empty corner.
    return int(len(lines) > 2 and lines[1].after_gap and len(lines[0].cells) == 1)


def _is_title_in_cells(lines: list[Line], at: int) -> bool:
    """A title that its commas have split, or a short line of cells, over a true header."""
    line, following = lines[at], run_from(lines, at + 1)
    if len(following) < 3 or not all(line.cells[: line.filled]) or len(set(line.texts)) < line.filled:
        return False
    header = following[0]
    split = all(cell.startswith(" ") for cell in line.cells[1 : line.filled]) and header.cells[1][:1] != " "
    if (
        not (split or line.filled < header.filled)
        or not header.cells[0]
        or not all(map(is_label, header.texts))
    ):
        return False
    numeric = value_columns(following[1:])
    return bool(numeric) and all(header.cells[column] for column in numeric)


def _is_preamble(lines: list[Line], at: int) -> bool:
    """A pair such as "Account, 1234" shortly before a wider header."""
    if any(lines[at].cells[2:]):
        return False
    following = lines[at + 1 : at + 12]
    wider = next((step for step, line in enumerate(following) if line.filled > 2), None)
    if wider is None or not all(map(is_label, following[wider].texts)):
        return False
    pairs = [lines[at], *following[:wider]]
    is_table = len(pairs) > 2 and not any(map(is_value, pairs[0].texts)) and value_columns(pairs[1:])
    after = run_from(lines, at + wider + 2)
    return (
        not is_table and bool(after) and after[0].filled > 2 and not looks_like_data(following[wider], after)
    )


def _next_header(lines: list[Line], start: int, header: list[Line]) -> int:
    """Where the next block's header is. A gap or a title leads to one, or it is plain without them."""
    corner = header[-1].cells[0] if header else ""
    numeric = value_columns(lines[start : start + LOOK_AHEAD]) if header else []
    for at in range(start + 1, len(lines) - 1):
        line, before = lines[at], lines[at - 1]
        is_plain = line.filled == before.filled and not (line.after_gap or before.after_gap)
        if line.filled < 2 or (is_plain and line.cells[0] != corner):
            continue
        led = line.after_gap or before.filled == 1 or (before.after_gap and before.filled < line.filled)
        led = led or (at > start + 1 and lines[at - 2].after_gap and before.filled * 2 <= line.filled)
        if led and _starts_block(lines, at, start, header):
            return at
        if corner and line.cells[0] == corner and _is_other_header(lines, at, header[-1]):
            return at
        is_new = led or line.filled != before.filled
        if is_new and numeric and is_label(line.cells[numeric[0]]) and _interrupts(lines, at, start):
            return at
    return len(lines)


def _is_other_header(lines: list[Line], at: int, header: Line) -> bool:
    """For a line that begins as the header does: whether it names the columns of values otherwise."""
    line, below = lines[at], run_from(lines, at + 1)
    changed = [column for column in value_columns(below) if line.cells[column] != header.cells[column]]
    return any(
        is_label(line.cells[column]) or (is_period(line.cells[column]) and is_period(header.cells[column]))
        for column in changed
        if line.cells[column] not in (lines[at - 1].cells[column], below[0].cells[column])
    )


def _interrupts(lines: list[Line], at: int, start: int) -> bool:
    """Whether a line of labels, between rows of numbers, stands apart from those above it."""
    line, before, below = lines[at], lines[at - 1], run_from(lines, at + 1)
    if (
        not all(map(is_label, line.texts))
        or len(set(line.texts)) < line.filled
        or is_total_label(line.texts[0])
    ):
        return False
    above = lines[max(start, at - LOOK_AHEAD) : at]
    numeric = value_columns(below)
    if not numeric or not all(line.cells[column] for column in numeric):
        return False
    is_reshaped = _shape(line) == _shape(below[0]) and all(_shape(line) != _shape(other) for other in above)
    is_titled = before.filled == 1 and bool(before.cells[0])
    return (is_reshaped and len(below) > 1) or (len(numeric) > 1 and (is_titled or line.after_gap))


def _starts_block(lines: list[Line], at: int, start: int, header: list[Line]) -> bool:
    line, before = lines[at], lines[at - 1]
    if any(_repeats(line, known) for known in header[-1:]):
        return True
    if not any(other.after_gap for other in lines[max(at - 2, start + 1) : at + 1]):
        return False
    below = run_from(lines, at + 1)
    if line.filled * 2 <= below[0].filled or below[0].filled < 2 or below[0].after_gap:
        return False
    if is_total_label(line.texts[0]) or any(
        _repeats(other, known) for other in below[:2] for known in header[-1:]
    ):
        return False
    numeric = value_columns(below)
    if numeric:
        named = [line.cells[column] for column in numeric]
        years = all(re.fullmatch(r"(19|20)\d\d", text) or is_label(text) for text in line.texts)
        return years and all(named) and not looks_like_data(line, below)
    above = lines[start : min(at, start + LOOK_AHEAD)]
    unlike = any(is_label(line.cells[column]) for column in value_columns(above))
    titled = before.filled == 1 and before.after_gap and lines[start].filled > 1
    other_columns = bool(header) and all(
        _shape(other) == _shape(line) != _shape(header[-1]) for other in below
    )
    return all(map(is_label, line.texts)) and (unlike or titled or other_columns)


def _shape(line: Line) -> list[bool]:
    return list(map(bool, line.cells))


def _repeats(line: Line, header: Line) -> bool:
    same = sum(bool(cell) and cell == known for cell, known in zip(line.cells, header.cells, strict=True))
    return same >= 2 and same >= 0.75 * max(line.filled, header.filled)


def _title_start(lines: list[Line], header: int, floor: int) -> int:
    """Sparse lines over a header are its title, unless they stand nearer to the table before."""
    wide = max(line.filled for line in lines[header : header + 3])
    top = header
    while top > max(floor + 1, header - 5) and lines[top - 1].filled <= max(1, wide // 3):
        top -= 1
        if lines[top].after_gap:
            return top
    if top < header and not lines[header].after_gap:
        return header - 1
    return header


def _fill(block: Block, lines: list[Line]) -> None:
    known = [line for line in block.header if line.filled > 1]
    firsts, seconds = ({line.cells[at] for line in known} for at in (0, 1))
    body = []
    for line in lines:
        suspect = known and (line.cells[0] in firsts or line.cells[1] in seconds)
        if suspect and any(_is_header_again(line, header) for header in known):
            block.repeated_headers.append(line)
        else:
            body.append(line)
    end = _footer_start(body)
    block.body, block.footer = body[:end], body[end:]


def _is_header_again(line: Line, header: Line) -> bool:
    """Exactly, or with a few cells changed by a fill down or a stray edit."""
    if line.cells == header.cells:
        return True
    pairs = zip(line.cells[:3], header.cells, strict=False)
    return _repeats(line, header) and sum(cell == known and is_label(cell) for cell, known in pairs) >= 2


def _footer_start(body: list[Line]) -> int:
    """The earliest of the last lines from which on most lines do not fit the table."""
    tail = range(max(len(body) - MAX_FOOTER_LINES, 1), len(body))
    wide = max((line.filled for line in body[:LOOK_AHEAD]), default=0)
    if wide < 2 or all(body[at].filled == wide for at in tail):
        return len(body)
    sample = body[: min(max(len(body) // 2, 1), LOOK_AHEAD)]
    sample = [line for line in sample if line.cells[0]] or sample
    numeric = [
        at for at in value_columns(sample) if sum(bool(x.cells[at]) for x in sample) * 4 >= len(sample)
    ]
    misfits = [at for at in tail if _is_misfit(body[at], numeric, wide, body[0])]
    for rank, at in enumerate(misfits):
        rest = [line for index, line in enumerate(body[at:], at) if index not in misfits]
        fits = [line for line in rest if line.filled > 1]
        if len(fits) < len(misfits) - rank and (not fits or body[at].filled > 1):
            return at
    return len(body)


def _is_misfit(line: Line, numeric: list[int], wide: int, first: Line) -> bool:
    if line.filled == 1:
        text = line.texts[0]
        sentence = bool(line.cells[0]) and len(text.split()) >= 5 + 2 * len(first.cells[0].split())
        apart = line.after_gap or sentence or bool(_REMARK.match(text))
        if apart and not is_value(text):
            return True
    if line.cells[0] and is_total_label(line.cells[0]):
        return False
    indented = not line.cells[0] and bool(first.cells[0]) and line.filled < wide
    if (line.filled * 2 > wide and not indented) or (
        line.cells[0] and line.filled > 1 and not line.after_gap
    ):
        return False
    if line.after_gap and line.texts[0].endswith(":"):
        return True
    misplaced = sum(is_label(line.cells[column]) for column in numeric)
    return misplaced > 0 and misplaced * 2 >= sum(map(is_label, line.cells))
