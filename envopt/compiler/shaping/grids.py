"""Grids in, faithful tables out. Blocks and sheets of one shape become one table."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, takewhile

from envopt.compiler.content import Cell, Column, Content, Passage, Table
from envopt.compiler.shaping.blocks import Block
from envopt.compiler.shaping.crosstabs import crosstab_entries, label_width, long_table, note_entries
from envopt.compiler.shaping.headers import Labels, column_names, header_text
from envopt.compiler.shaping.hidden import (
    HIDDEN_COLUMN,
    add_hidden_marks,
    mark_part,
    marked_lines,
    visible_blocks,
)
from envopt.compiler.shaping.lines import Line, column_letters, split_panes
from envopt.compiler.shaping.names import sql_name, unique_names
from envopt.compiler.shaping.parts import Part, prepare
from envopt.compiler.shaping.typed import prepend, typed_table
from envopt.compiler.shaping.values import Style
from envopt.core.display import counted
from envopt.core.grid import Grid

_TITLE_WORDS = 12
"""A longer line over a block is a remark, and gives it no name."""

Key = tuple[str, int]
"""What identifies a column across parts: its header, and which of the columns with that header it is."""


@dataclass
class Stack:
    """Parts of one shape."""

    parts: list[Part]
    keys: list[dict[Key, int]]
    label_width: int

    @property
    def sheets(self) -> list[str]:
        return list(dict.fromkeys(part.block.sheet for part in self.parts))

    @property
    def is_hidden(self) -> bool:
        """Such a stack is of one sheet."""
        return self.parts[0].in_hidden_sheet


def shape_grids(grids: list[Grid], stored_numbers: bool = False) -> Content:
    """Every cell that is not empty ends up in a table, in its title or notes, or in a passage."""
    style = Style("" if any(grid.separator == ";" for grid in grids) else ".", stored_numbers=stored_numbers)
    content = Content()
    stacks: list[Stack] = []
    for grid in grids:
        content.notes += [warning for warning in grid.warnings if warning not in content.notes]
        panes = split_panes(grid)
        for pane in panes:
            for block in visible_blocks(grid, pane):
                if _is_prose(block, alone=len(panes) == 1 and bool(grid.separator)):
                    content.passages.append(_passage(grid, block))
                else:
                    _stack(stacks, mark_part(grid, prepare(block, style.decimal or ",")))
    for stack in stacks:
        tables = _tables(stack, style)
        name = _name(stack, stacks)
        for table in tables:
            table.name = "_".join(filter(None, [name.rstrip("_") if table.name else name, table.name]))
        content.tables += tables
    for table, name in zip(content.tables, unique_names(table.name for table in content.tables), strict=True):
        table.name = name
    _mention_totals(content.tables)
    return content


def _is_prose(block: Block, alone: bool) -> bool:
    lines = block.header + block.body
    if not block.body:
        return not alone and (lines[0].filled < 3 or bool(block.footer))
    if alone or any(line.filled > 1 for line in lines):
        return False
    return sum(len(line.text.split()) for line in lines) > 5 * len(lines) or len(lines) < 3


def _passage(grid: Grid, block: Block) -> Passage:
    lines = block.titles + marked_lines(grid, block.pane, block.header + block.body) + block.footer
    corner = f"{column_letters(block.pane.left)}{lines[0].number + 1}"
    return Passage("\n".join(line.text for line in lines), block.sheet, _in_sheet(block.sheet, corner))


def _in_sheet(sheet: str, cells: str) -> str:
    return f"{sheet}!{cells}" if sheet else cells


def _stack(stacks: list[Stack], part: Part) -> None:
    seen: Counter[str] = Counter()
    keys = {}
    for at in part.columns:
        header = header_text(part.labels[at]).lower()
        seen[header] += 1
        keys[header, seen[header] if header else at] = at
    width = label_width(part)
    for stack in reversed(stacks[-200:]):
        same_sheet = stack.parts[-1].block.sheet == part.block.sheet
        if not same_sheet and (part.in_hidden_sheet or stack.is_hidden):
            continue
        if bool(width) == bool(stack.label_width) and (
            (width and same_sheet) or _same_shape(stack.keys[0], keys, same_sheet)
        ):
            stack.parts.append(part)
            stack.keys.append(keys)
            return
    stacks.append(Stack([part], [keys], width))


def _same_shape(first: dict[Key, int], second: dict[Key, int], same_sheet: bool) -> bool:
    """The same headers in any order, or in another sheet with a few added at the end.

    Within a sheet a label may be missing, and a wide block may add a column, but none may be named otherwise.
    """
    short, long = sorted(([key for key in keys if key[0]] for keys in (first, second)), key=len)
    shared = len(set(short) & set(long))
    if not long:
        return same_sheet and first == second
    if not shared or shared < 0.75 * len(long):
        return False
    if shared == len(long):
        return True
    if not same_sheet:
        return short == long[: len(short)]
    labels = [{at: key for key, at in keys.items()} for keys in (first, second)]
    is_wide = shared >= 0.9 * len(long)
    return all(
        (other[at] == key or not other[at][0]) if at in other else is_wide
        for own, other in (labels, labels[::-1])
        for at, key in own.items()
        if key[0]
    )


def _name(stack: Stack, stacks: list[Stack]) -> str:
    sheets = stack.sheets
    others = [other for other in stacks if other is not stack and not other.is_hidden]
    if len(sheets) > 1:
        words = zip(*(sql_name(sheet).split("_") for sheet in sheets), strict=False)
        prefix = " ".join(same[0] for same in takewhile(lambda same: len(set(same)) == 1, words))
        main = len(sheets) > len({sheet for other in others for sheet in other.sheets})
        return "" if main else sql_name(prefix or " ".join(sheets))
    sheet = sheets[0] if any(other.sheets != sheets for other in others) else ""
    sheet = f"{sheets[0]} hidden" if stack.is_hidden else sheet
    neighbours = [other for other in stacks if other.sheets == sheets]
    first = stack.parts[0]
    if len(neighbours) == 1 or (neighbours[0] is stack and (len(stack.parts) > 1 or not first.block.titles)):
        return sql_name(sheet)
    titles = [line.texts[0] for line in first.block.titles[-1:] if len(line.texts[0].split()) <= _TITLE_WORDS]
    own = titles[0] if titles else header_text(first.labels[first.columns[0]])
    return sql_name(f"{sheet} {own or first.corners[0]}")


def _tables(stack: Stack, style: Style) -> list[Table]:
    parts = stack.parts
    titles = {tuple(line.text for line in part.block.titles) for part in parts}
    stacked = (
        len(parts) > len(stack.sheets) and len(titles) > 1 and any(part.block.titles for part in parts[1:])
    )
    title, notes, loose = _share_out_titles(stack, stacked)
    extras = []
    if stack.label_width:
        table = _crosstab(stack, style)
        corners = (header_text(labels) for part in parts for labels in part.labels[: label_width(part)])
        title = " | ".join(dict.fromkeys(filter(None, [title, *corners])))
    else:
        table, style = _records(stack, [part.records for part in parts], style)
        if any(part.totals for part in parts):
            totals = _records(stack, [part.totals for part in parts], style, only_filled=True)[0]
            totals.name, totals.kind, totals.title, totals.warnings = "totals", "totals", title, []
            extras.append(totals)
    entries = []
    for part, lines in zip(parts, loose, strict=True):
        for entry in note_entries(part, lines):
            entry.headers["sheet"] = part.block.sheet if len(stack.sheets) > 1 else ""
            entries.append(entry)
    if entries:
        extras.append(long_table(entries, style))
        extras[-1].name, extras[-1].kind, extras[-1].title = "notes", "notes", "lines around each block"
    table.title, table.notes = title, notes
    table.warnings += dict.fromkeys(warning for part in parts for warning in part.warnings)
    for each in (table, *extras):
        each.location = _location(stack)
    return [table, *extras]


def _share_out_titles(stack: Stack, stacked: bool) -> tuple[str, list[str], list[list[Line]]]:
    """The table's title and notes, and for stacked blocks each one's own lines. Sets each part's title."""
    parts = stack.parts
    if not stacked:
        titles = [" / ".join(line.text for line in part.block.titles) for part in parts]
        same = len(set(titles)) == 1
        notes = []
        for part, title in zip(parts, titles, strict=True):
            texts = [line.text for line in part.strays + part.block.footer] + [title] * (not same)
            notes += [
                f"{part.block.sheet}: {text}" if len(stack.sheets) > 1 else text for text in texts if text
            ]
        return titles[0] if same else "", notes, [[] for _ in parts]
    depth = max(min(len(part.block.titles) for part in parts[1:]), 1)
    loose = []
    for number, part in enumerate(parts, 1):
        own = part.block.titles[-depth:]
        part.title = " / ".join(line.texts[0] for line in own)
        part.title = part.title or f"block {number}"
        earlier = part.block.titles[:-depth] if number > 1 else []
        loose.append(earlier + [line for line in own if line.filled > 1] + part.strays + part.block.footer)
    return " / ".join(line.text for line in parts[0].block.titles[:-depth]), [], loose


def _crosstab(stack: Stack, style: Style) -> Table:
    entries = []
    for part in stack.parts:
        found = crosstab_entries(part, label_width(part))
        for entry in found if len(stack.sheets) > 1 else ():
            entry.headers["sheet"] = part.block.sheet
        entries += found
    table = long_table(entries, style)
    table.kind = "crosstab"
    return table


def _records(
    stack: Stack, chosen: list[list[Line]], style: Style, only_filled: bool = False
) -> tuple[Table, Style]:
    labels: dict[Key, Labels] = {}
    places: dict[Key, int] = {}
    hidden: set[Key] = set()
    for part, keys in zip(stack.parts, stack.keys, strict=True):
        for key, at in keys.items():
            labels.setdefault(key, part.labels[at])
            places.setdefault(key, at)
            if at in part.hidden_columns:
                hidden.add(key)
    cells: dict[Key, list[str]] = {key: [] for key in labels}
    origin: dict[str, list[Cell]] = {"sheet": [], "section": []}
    for part, keys, lines in zip(stack.parts, stack.keys, chosen, strict=True):
        transposed = list(zip(*(line.cells for line in lines), strict=True))
        for key, column in cells.items():
            column += transposed[keys[key]] if key in keys and lines else [""] * len(lines)
        origin["sheet"] += [part.block.sheet if len(stack.sheets) > 1 else None] * len(lines)
        if part.sections:
            origin["section"] += (
                " > ".join(filter(None, [part.title, part.sections[x.number]])) for x in lines
            )
        else:
            origin["section"] += [part.title or None] * len(lines)
    columns = {
        key: Column(name or f"column_{places[key] + 1}", header_text(labels[key]))
        for key, name in zip(labels, column_names(list(labels.values())), strict=True)
        if any(cells[key]) or (key[0] and not only_filled)
    }
    for key in hidden.intersection(columns):
        columns[key].note, columns[key].doubt = HIDDEN_COLUMN, "hidden"
    table, style = typed_table(list(columns.values()), [cells[key] for key in columns], style)
    prepend(table, {name: values for name, values in origin.items() if any(values)})
    parts = zip(stack.parts, chosen, strict=True)
    add_hidden_marks(table, [line.number in part.hidden_rows for part, lines in parts for line in lines])
    return table, style


def _location(stack: Stack) -> str:
    first, last = stack.parts[0], stack.parts[-1]
    if len(stack.sheets) > 1:
        return f"sheets {', '.join(stack.sheets)}"
    place = _in_sheet(first.block.sheet, f"{first.corners[0]}:{last.corners[1]}")
    return place + (f", {len(stack.parts)} blocks" if len(stack.parts) > 1 else "")


def _mention_totals(tables: list[Table]) -> None:
    for table, following in pairwise(tables):
        if following.kind == "totals":
            table.notes.append(totals_note(following))


def totals_note(totals: Table) -> str:
    return f"{counted(len(totals.rows), 'total row')} kept apart, so SUM is right"
