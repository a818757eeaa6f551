"""A block made ready to stack: merged labels filled in, sections and totals told from records."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from envopt.compiler.shaping.blocks import Block
from envopt.compiler.shaping.headers import Labels, value_columns
from envopt.compiler.shaping.lines import Line, column_letters
from envopt.compiler.shaping.totals import find_totals
from envopt.compiler.shaping.values import PADDING, is_label, is_value, number_in
from envopt.core.display import counted

NO_HEADER = "no header row; the first row is data"


@dataclass
class Part:
    block: Block
    labels: list[Labels]
    records: list[Line]
    totals: list[Line] = field(default_factory=list)
    sections: dict[int, str] = field(default_factory=dict)
    """By row number: the heading inside the body that a row stands under."""
    strays: list[Line] = field(default_factory=list)
    """Numbers that someone left in the header row."""
    warnings: list[str] = field(default_factory=list)
    title: str = ""
    """What tells it from the other blocks of its sheet."""
    in_hidden_sheet: bool = False
    hidden_rows: set[int] = field(default_factory=set)
    """By row number."""
    hidden_columns: set[int] = field(default_factory=set)

    @cached_property
    def columns(self) -> list[int]:
        """Those with a header or a value."""
        lines = self.block.body
        return [at for at, labels in enumerate(self.labels) if any(labels) or any(x.cells[at] for x in lines)]

    @property
    def corners(self) -> tuple[str, str]:
        lines, columns, left = self.block.header + self.block.body, self.columns or [0], self.block.pane.left
        first, last = column_letters(left + columns[0]), column_letters(left + columns[-1])
        return f"{first}{lines[0].number + 1}", f"{last}{lines[-1].number + 1}"


def prepare(block: Block, decimal: str) -> Part:
    part = Part(block, block.labels, block.body)
    _take_sections(part)
    positions, warning = find_totals(part.records, decimal)
    _fill_merged(part)
    if positions:
        chosen = set(positions)
        part.totals = [part.records[at] for at in positions]
        part.records = [line for at, line in enumerate(part.records) if at not in chosen]
    if warning:
        part.warnings.append(warning)
    if not block.header:
        part.warnings.append(NO_HEADER)
    if wider := wider_rows(block, part.records):
        part.warnings.append(wider_warning(len(wider), wider[0]))
    if gap := _doubtful_gap(part):
        part.warnings.append(f"row {gap.number + 1}, after a blank row, may be the header of another table")
    if block.repeated_headers:
        part.warnings.append(repeats_warning(block))
    _take_strays(part)
    return part


def wider_rows(block: Block, records: list[Line]) -> list[int]:
    """In delimited text, such a row has often slipped at an unquoted separator."""
    columns = block.labels
    named = max((at for at, labels in enumerate(columns) if any(labels)), default=len(columns))
    if block.sheet or named >= len(columns) - 1:
        return []
    return [line.number for line in records if any(line.cells[named + 1 :])]


def wider_warning(count: int, first: int) -> str:
    return f"cells beyond the header in {counted(count, 'row')}, first row {first + 1}"


def _doubtful_gap(part: Part) -> Line | None:
    """Where no column holds numbers, nothing but the gap tells a second header from a row."""
    gaps = [line for line in part.records[1:-1] if line.after_gap]
    if not 0 < len(gaps) <= 3 or part.sections or not part.block.header or value_columns(part.records):
        return None
    return next((line for line in gaps if line.filled > 1 and all(map(is_label, line.texts))), None)


def repeats_warning(block: Block) -> str:
    known = {text for line in block.header for text in line.texts}
    others = dict.fromkeys(
        text for line in block.repeated_headers for text in line.texts if text not in known
    )
    warning = f"{counted(len(block.repeated_headers), 'repeated header row')} left out"
    return f"{warning}, some with {', '.join(others)}" if others else warning


def _take_sections(part: Part) -> None:
    """Lone labels in the first column are headings if the body starts with one, and rows follow most."""
    body = part.records
    if len(body) < 4 or body[0].filled > 1:
        return
    lone = [at for at, line in enumerate(body) if line.filled == 1 and line.cells[0]]
    followed = [at for at in lone if at + 1 < len(body) and body[at + 1].filled > 2]
    in_own_column = not any(line.cells[0] for line in body if line.filled > 1)
    if not lone or lone[0] or lone[-1] not in followed or len(followed) < 0.8 * len(lone):
        return
    if not in_own_column and (len(lone) < 2 or len(lone) * 3 > len(body) or is_value(body[0].cells[0])):
        return
    headings = set(lone)
    heading = ""
    for at, line in enumerate(body):
        if at in headings:
            text = line.cells[0].strip(PADDING)
            heading = f"{heading} > {text}" if at - 1 in headings else text
        else:
            part.sections[line.number] = heading
    part.records = [line for line in body if line.number in part.sections]


def _fill_merged(part: Part) -> None:
    """A label merged over rows holds for each of them. An amount does not: it would count twice."""
    merges = part.block.pane.merges
    if not merges:
        return
    by_number = {line.number: line for line in part.records}
    for line in part.records:
        for left, _, bottom in merges.get(line.number, ()):
            cell = line.cells[left]
            rows = range(line.number + 1, min(bottom, part.records[-1].number) + 1)
            if rows and left and number_in(cell) is not None and not re.fullmatch(r"(19|20)\d\d", cell):
                part.warnings.append("a number merged over several rows stands in the first of them only")
                continue
            for below in filter(None, map(by_number.get, rows)):
                below.cells[left] = below.cells[left] or cell


def _take_strays(part: Part) -> None:
    if not part.block.header:
        return
    line = part.block.header[-1]
    strays = [at for at, cell in enumerate(line.cells) if re.fullmatch(r"-?\d+\.\d{4,}", cell)]
    if strays and len(strays) * 4 < sum(map(is_label, line.cells)):
        cells = [cell if at in strays else "" for at, cell in enumerate(line.cells)]
        part.strays.append(Line(line.number, cells, len(strays), False))
        for at in strays:
            part.labels[at] = (*part.labels[at][:-1], "")
