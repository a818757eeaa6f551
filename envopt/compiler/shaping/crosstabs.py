"""Crosstabs and the lines around blocks as long tables, in which a cell comes with all its headers."""

from dataclasses import dataclass

from envopt.compiler.content import Cell, Column, Table
from envopt.compiler.shaping.headers import Labels, header_text, value_columns
from envopt.compiler.shaping.hidden import add_hidden_marks
from envopt.compiler.shaping.lines import Line
from envopt.compiler.shaping.parts import Part
from envopt.compiler.shaping.totals import is_total_label
from envopt.compiler.shaping.typed import without_brackets
from envopt.compiler.shaping.values import (
    PADDING,
    Measured,
    Style,
    is_label,
    is_value,
    read_columns,
    shown_unit,
)
from envopt.core.numbers import parse_number

MAX_LABEL_COLUMNS = 3


@dataclass(slots=True)
class Entry:
    headers: dict[str, str]
    text: str
    is_hidden: bool = False


def label_width(part: Part) -> int:
    """How many columns of row labels a crosstab has; 0 if the part is a table of records.

    A crosstab leaves a column of row labels unnamed, and nests its rows or its columns.
    """
    if (
        not part.block.header
        or not part.records
        or (
            len(part.block.header) == 1
            and all(part.labels[0] + part.labels[-1])
            and all(map(any, part.labels[:2]))
        )
    ):
        return 0
    numeric = value_columns(part.records)
    width = numeric[0] if numeric else 0
    rest = [at for at in part.columns if at >= width]
    if not 1 <= width <= MAX_LABEL_COLUMNS or len(numeric) < max(2, 0.9 * len(rest)):
        return 0
    unnamed = not any(part.labels[width - 1])
    nested = len(part.block.header) > 1 or width > 1 or bool(part.sections)
    return width if unnamed and nested and all(any(part.labels[at]) for at in numeric) else 0


def crosstab_entries(part: Part, width: int) -> list[Entry]:
    over = {at: _column_headers(part.labels[at]) for at in part.columns if at >= width}
    totals = {line.number for line in part.totals}
    lines = sorted(part.records + part.totals, key=lambda line: line.number)
    columns = [
        without_brackets(header_text(labels), [line.cells[at].strip(PADDING) for line in lines])
        for at, labels in enumerate(part.labels)
    ]
    entries = []
    outer = [""] * (width - 1)
    for line, cells in zip(lines, zip(*columns, strict=True), strict=True):
        changed = next((at for at in range(width - 1) if cells[at]), width - 1)
        outer[changed:] = cells[changed : width - 1]
        section = " > ".join(filter(None, [part.title, part.sections.get(line.number), *outer]))
        headers = {"section": section, "row_label": cells[width - 1]}
        if totals:
            headers["row_kind"] = "total" if line.number in totals else "item"
        is_hidden = line.number in part.hidden_rows
        found = [
            Entry(headers | labels, cells[at], is_hidden or at in part.hidden_columns)
            for at, labels in over.items()
            if cells[at]
        ]
        entries += found or [Entry(headers, "", is_hidden)]
    return entries


def _column_headers(labels: Labels) -> dict[str, str]:
    *groups, leaf = list(dict.fromkeys(filter(None, labels))) or [""]
    return {"column_group": " / ".join(groups), "column_label": leaf}


def note_entries(part: Part, lines: list[Line]) -> list[Entry]:
    """Each number under a block with the words in its line and over it; a line of words stands alone."""
    entries = []
    above = [header_text(labels[-1:]) for labels in part.labels]
    for line in lines:
        words = " | ".join(text for text in line.texts if not is_value(text))
        headers = {"section": part.title, "row_label": words}
        values = [(at, cell.strip(PADDING)) for at, cell in enumerate(line.cells) if is_value(cell)]
        entries += [Entry(headers | {"column_label": above[at]}, text) for at, text in values]
        entries += [] if values else [Entry(headers, "")]
        if line in part.block.footer:
            above = [cell.strip(PADDING) if is_label(cell) else "" for cell in line.cells]
    return entries


def long_table(entries: list[Entry], style: Style) -> Table:
    """A row for each entry. Cells of one crosstab differ in kind, so each is read by itself."""
    order = ("sheet", "section", "row_label", "row_kind", "column_group", "column_label")
    values: dict[str, list[Cell]] = {
        name: [entry.headers.get(name) or None for entry in entries] for name in order
    }
    texts = [entry.text for entry in entries]
    numeric = [text for text in dict.fromkeys(texts) if text[-1:].isdigit() and is_value(text)]
    percents = [text for text in dict.fromkeys(texts) if text.endswith("%") and is_value(text)]
    decimal = read_columns([numeric, percents], style)[1].decimal
    numbers = {}
    for text in set(texts):
        point, comma = parse_number(text), parse_number(text, ",")
        certain = point if point == comma or not comma else None
        local = point if isinstance(text, Measured) else comma or (point if style.stored_numbers else None)
        numbers[text] = {".": point, ",": local, "": certain}[decimal]
    found = [numbers[text] for text in texts]
    found = [
        number and number._replace(unit=number.unit or shown_unit(text))
        for number, text in zip(found, texts, strict=True)
    ]
    units = {number.unit for number in found if number}
    values["value"] = [number.value if number else None for number in found]
    values["unit"] = [number.unit or None if number and len(units) > 1 else None for number in found]
    values["text"] = [None if number else text or None for number, text in zip(found, texts, strict=True)]
    values = {name: cells for name, cells in values.items() if any(cell is not None for cell in cells)}
    special = {
        "value": Column("value", type="real", unit=min(units) if len(units) == 1 else ""),
        "text": Column("text", note="a cell that is not a number"),
    }
    table = Table(
        "", [special.get(name, Column(name)) for name in values], list(zip(*values.values(), strict=True))
    )
    if any(is_total_label(label) for label in {entry.headers.get("column_label", "") for entry in entries}):
        table.columns[list(values).index("column_label")].note = "includes totals"
    add_hidden_marks(table, [entry.is_hidden for entry in entries])
    return table
