"""Hidden sheets, rows and columns. They are kept, since the sheet's own sums count them, and marked."""

from dataclasses import replace
from itertools import takewhile

from envopt.compiler.content import Column, Table
from envopt.compiler.shaping.blocks import Block, find_blocks
from envopt.compiler.shaping.headers import header_text
from envopt.compiler.shaping.lines import Line, Pane, column_letters
from envopt.compiler.shaping.parts import Part
from envopt.compiler.shaping.typed import rename_repeats
from envopt.core.display import counted
from envopt.core.grid import Grid

HIDDEN_COLUMN = "hidden in the sheet"


def visible_blocks(grid: Grid, pane: Pane) -> list[Block]:
    """The blocks of a pane, with what is hidden in their titles and footers marked."""
    above = list(takewhile(lambda line: line.number in grid.hidden_rows, pane.lines))
    if len(above) == len(pane.lines):
        above = []
    # Hidden rows at the top, such as a template's field codes, are not the header that a person sees.
    blocks = find_blocks(replace(pane, lines=pane.lines[len(above) :]))
    for block in blocks:
        block.sheet = grid.name
        block.titles = marked_lines(grid, pane, above + block.titles)
        block.footer = marked_lines(grid, pane, block.footer)
        above = []
    return blocks


def marked_lines(grid: Grid, pane: Pane, lines: list[Line]) -> list[Line]:
    """For lines that are read as text."""

    def marked(line: Line) -> list[str]:
        is_hidden = grid.hidden or line.number in grid.hidden_rows
        return [
            f"{cell} (hidden)" if cell.strip() and (is_hidden or at in grid.hidden_columns) else cell
            for at, cell in enumerate(line.cells, pane.left)
        ]

    return [replace(line, cells=marked(line)) for line in lines]


def mark_part(grid: Grid, part: Part) -> Part:
    left = part.block.pane.left
    part.in_hidden_sheet = grid.hidden
    part.hidden_rows = grid.hidden_rows.intersection(line.number for line in part.block.body)
    part.hidden_columns = {at for at in part.columns if left + at in grid.hidden_columns}
    if grid.hidden:
        part.warnings.insert(0, f"sheet {grid.name} is hidden")
    if part.hidden_columns:
        names = (
            header_text(part.labels[at]) or column_letters(left + at) for at in sorted(part.hidden_columns)
        )
        part.warnings.append(f"sheet {grid.name} has hidden columns: {', '.join(names)}")
    return part


def add_hidden_marks(table: Table, are_hidden: list[bool]) -> None:
    """A last column that tells the hidden rows, if there are any."""
    if not any(are_hidden):
        return
    marks = Column("hidden", type="boolean", note="1 where the sheet hides the row", doubt="hidden_rows")
    table.columns.append(marks)
    rename_repeats(table.columns)
    table.rows = [(*row, int(is_hidden)) for row, is_hidden in zip(table.rows, are_hidden, strict=True)]
    count = counted(sum(are_hidden), "hidden row")
    table.warnings.append(f"includes {count}: `WHERE {marks.name} = 0` gives what the sheet shows")
