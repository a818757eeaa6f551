"""From columns of text to a typed table."""

import re
from collections.abc import Sequence

from envopt.compiler.content import Cell, Column, Table
from envopt.compiler.shaping.names import unique_names
from envopt.compiler.shaping.values import PADDING, Reading, Style, read_columns

_DATE_HEADER = re.compile(r"(^|_)(date|datum|day|due|dob)($|_)|[a-z]Date$")
_CODE_HEADER = re.compile(r"(^|_)(id|code|sku|version|release|section|clause|phone|tel)$|[a-z](Id|Code)$")
_LOST_IN_A_NUMBER = re.compile(r"^\+|\.\d+0$|^\d+[eE]\d+$")


def typed_table(columns: list[Column], cells: Sequence[Sequence[str]], style: Style) -> tuple[Table, Style]:
    """Type `cells`, given column by column. Also returns the conventions that they proved."""
    readings, style = read_columns(cells, style)
    table = Table("", [], [])
    values: list[list[Cell]] = []
    for column, name, texts, reading in zip(
        columns, unique_names(column.name for column in columns), cells, readings, strict=True
    ):
        if _CODE_HEADER.search(name) and _spoils_codes(reading, texts):
            reading = Reading("text", {text: text.strip(PADDING) or None for text in texts})
        if reading.type == "integer" and _DATE_HEADER.search(name) and _are_day_numbers(reading):
            reading.notes.append(f"may be spreadsheet day numbers: date({name} + 2415018.5)")
            table.warnings.append(f"{name} {reading.notes[-1]}")
        note = "; ".join(filter(None, [column.note, *reading.notes, reading.warning]))
        table.columns.append(Column(name, column.header, reading.type, reading.unit, note))
        values.append(list(map(reading.values.__getitem__, texts)))
        if reading.warning:
            table.warnings.append(f"{name} stays text: {reading.warning}")
        if reading.numbers:
            table.columns.append(Column(f"{name}_number", type="real", note=f"{name} where it is a number"))
            values.append([reading.numbers.get(text.strip(PADDING)) for text in texts])
    rename_repeats(table.columns)
    table.rows = list(zip(*values, strict=True))
    return table, style


def _spoils_codes(reading: Reading, texts: Sequence[str]) -> bool:
    """Version 1.10 is not 1.1, and neither part 2E3 nor phone +4420 is a quantity."""
    is_numeric = reading.type in ("integer", "real") or bool(reading.numbers)
    return is_numeric and any(_LOST_IN_A_NUMBER.search(text.strip(PADDING)) for text in set(texts))


def _are_day_numbers(reading: Reading) -> bool:
    return all(20_000 < value < 60_000 for value in reading.values.values() if isinstance(value, int))


def rename_repeats(columns: list[Column]) -> None:
    """Make names unique. The original's columns keep theirs; those that a reader added give way."""
    ordered = sorted(columns, key=lambda column: not column.header)
    for column, name in zip(ordered, unique_names(column.name for column in ordered), strict=True):
        column.name = name


def prepend(table: Table, added: dict[str, Sequence[Cell]]) -> None:
    """Put text columns that say where each row came from before the others."""
    if added:
        table.columns[:0] = [Column(name) for name in added]
        table.rows = [
            front + row for front, row in zip(zip(*added.values(), strict=True), table.rows, strict=True)
        ]
        rename_repeats(table.columns)
