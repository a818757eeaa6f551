"""A document as a terminal summary and as Markdown, and rows as CSV. In all three, text stays text."""

import re
import textwrap
from typing import TYPE_CHECKING

from rich.cells import cell_len

from envopt.core.display import plain, shorten
from envopt.core.secrets import mask
from envopt.report.document import Block, Bullets, Code, Document, Explorer, Fold, Table, Text

if TYPE_CHECKING:
    from pandas import DataFrame

_WIDTH = 110
_WIDEST_CELL = 60
_MARKDOWN_ROWS = 200
_MARKUP = re.compile(r"[\\`*_\[\]|#~$]|:(?=//|\w+:)|(?<=www)\.|@|^[-+=]|(?<=^\d)[.)](?= )")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def terminal(document: Document) -> str:
    parts = [_wrap(document.verdict), *map(_terminal_block, document.lead)]
    for section in document.sections:
        if section.in_summary and (shown := list(filter(None, map(_terminal_block, section.blocks)))):
            parts.append(f"{section.title}\n{'─' * cell_len(section.title)}\n" + "\n\n".join(shown))
    return plain("\n\n".join(filter(None, parts)))


def _wrap(text: str, first: str = "") -> str:
    indent = " " * len(first)
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _terminal_block(block: Block) -> str:
    match block:
        case Text():
            return _wrap(block.text)
        case Bullets():
            return "\n".join(_wrap(item, "- ") for item in block.items)
        case Code():
            return textwrap.indent(block.text, "    ")
        case Table():
            return _terminal_table(block)
    return ""


def _terminal_table(table: Table) -> str:
    rows = [[shorten(plain(cell), _WIDEST_CELL) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, column: int) -> str:
        room = " " * (widths[column] - cell_len(cell))
        return cell + room if column < table.labels else room + cell

    return "\n".join("  ".join(pad(cell, column) for column, cell in enumerate(row)).rstrip() for row in rows)


def markdown(document: Document) -> str:
    parts = [f"# {_escape(document.title)}", f"**{_escape(document.verdict)}**"]
    parts += map(_markdown_block, document.lead)
    if document.tiles:
        rows = [(tile.label, tile.value, tile.note) for tile in document.tiles]
        parts.append(_markdown_table(Table(("Figure", "Value", "Note"), rows, labels=3)))
    for section in document.sections:
        parts += [f"## {_escape(section.title)}", *map(_markdown_block, section.blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(plain(text).split())).translate(_ENTITIES)


def _markdown_block(block: Block) -> str:
    match block:
        case Text():
            return _escape(block.text)
        case Bullets():
            return "\n".join(f"- {_escape(item)}" for item in block.items)
        case Code():
            fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", block.text)))
            return f"{fence}{'diff' if block.is_diff else 'text'}\n{plain(block.text).rstrip()}\n{fence}"
        case Table():
            return _markdown_table(block)
        case Explorer():
            return _markdown_table(block.table)
        case Fold():
            return "\n\n".join(
                filter(None, [f"### {_escape(block.title)}", *map(_markdown_block, block.blocks)])
            )
    return ""


def _markdown_table(table: Table) -> str:
    rule = ["---" if column < table.labels else "--:" for column in range(len(table.header))]
    rows = [map(_escape, table.header), rule, *(map(_escape, row) for row in table.rows[:_MARKDOWN_ROWS])]
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    left_out = len(table.rows) - _MARKDOWN_ROWS
    return text + (f"\n\n{left_out:,} more rows are in the page and the CSV file." if left_out > 0 else "")


def spreadsheet(records: "DataFrame") -> str:
    """CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe; numbers stay numbers."""
    return str(records.map(_inert, na_action="ignore").to_csv(index=False, lineterminator="\r\n"))


def _inert(cell: object) -> str:
    if not isinstance(cell, str):
        return str(cell)
    text = plain(mask(cell))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith("\t") else text
