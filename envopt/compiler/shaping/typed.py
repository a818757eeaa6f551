"""From columns of text to a typed table."""

import re
import unicodedata
from collections.abc import Sequence

from envopt.compiler.content import Cell, Column, Table
from envopt.compiler.shaping.names import unique_names
from envopt.compiler.shaping.values import PADDING, Reading, Style, is_value, number_in, read_columns

_DATE_HEADER = re.compile(r"(^|_)(date|datum|day|due|dob)($|_)|[a-z]Date$")
_CODE_HEADER = re.compile(r"(^|_)(id|code|sku|version|release|section|clause|phone|tel)$|[a-z](Id|Code)$")
_LOST_IN_A_NUMBER = re.compile(r"^\+|\.\d+0$|^\d+[eE]\d+$")
_BRACKETED = re.compile(r"[(（](.+)[)）]")
_BRACKETED_STATISTIC = re.compile(
    r"\( ?(?:[\w ]*%[\w ]*|per ?cent\w*|pct|share|n|s\.?[de]\.?m?|std\.? ?(?:dev|err)\w*\.?) ?\)$",
    re.IGNORECASE,
)
_SIGNED_HEADER = re.compile(r"change|growth|crease|varia|diff|margin|return|loss|yoy|\bvs\b", re.IGNORECASE)


def typed_table(columns: list[Column], cells: Sequence[Sequence[str]], style: Style) -> tuple[Table, Style]:
    """Type `cells`, given column by column. Also returns the conventions that they proved."""
    table, values, style = typed_columns(columns, cells, style)
    table.rows = list(zip(*values, strict=True))
    return table, style


def typed_columns(
    columns: list[Column], cells: Sequence[Sequence[str]], style: Style
) -> tuple[Table, list[list[Cell]], Style]:
    """A table with no rows yet, its values column by column, and the conventions that they proved."""
    cells = [without_brackets(column.header, texts) for column, texts in zip(columns, cells, strict=True)]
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
            reading.doubt = "day_numbers"
        note = "; ".join(filter(None, [column.note, *reading.notes, reading.warning]))
        doubt = column.doubt or ("text" if reading.warning else reading.doubt)
        table.columns.append(Column(name, column.header, reading.type, reading.unit, note, doubt))
        values.append(list(map(reading.values.__getitem__, texts)))
        if reading.numbers:
            table.columns.append(Column(f"{name}_number", type="real", note=f"{name} where it is a number"))
            values.append([reading.numbers.get(text.strip(PADDING)) for text in texts])
    rename_repeats(table.columns)
    return table, values, style


def without_brackets(header: str, cells: Sequence[str]) -> Sequence[str]:
    """Under a header such as (%) or (SD), brackets around every number are typography, and not a minus."""
    if not _BRACKETED_STATISTIC.search(unicodedata.normalize("NFKC", header)) or _SIGNED_HEADER.search(
        header
    ):
        return cells
    inside = {cell: _BRACKETED.fullmatch(cell.strip(PADDING)) for cell in set(cells) if is_value(cell)}
    if not all(match or not number_in(cell) for cell, match in inside.items()):
        return cells
    return [match[1] if (match := inside.get(cell)) else cell for cell in cells]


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
