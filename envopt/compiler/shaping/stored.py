"""Tables from formats that store their own types. Values stay as stored; text is never read as a number."""

import json
import math
import re
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from envopt.compiler.content import Cell, Column, ColumnType, Doubt, Table

_DATE = re.compile(r"\d{4}-[01]\d-[0-3]\d")
_DATETIME = re.compile(r"\d{4}-[01]\d-[0-3]\d(?:[T ]\d\d:\d\d[\d:.]*(?:Z|[-+][\d:]+)?)?")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_SURROGATE = re.compile("[\ud800-\udfff]")


def stored_table(columns: list[Column], values: Sequence[Sequence[Any]]) -> Table:
    """Set the type of each column from its `values`, which are given column by column."""
    cells = [_convert(column, each) for column, each in zip(columns, values, strict=True)]
    return Table("", columns, list(zip(*cells, strict=True)))


def table_of(name: str, names: Sequence[str], rows: Sequence[Sequence[Any]], keep: int = 0) -> Table:
    """A table that a reader lays out itself. Empty columns after the first `keep` are left out."""
    values = {column: [None if row[at] == "" else row[at] for row in rows] for at, column in enumerate(names)}
    filled = {
        column: cells
        for at, (column, cells) in enumerate(values.items())
        if at < keep or any(cell is not None for cell in cells)
    }
    table = stored_table([Column(column) for column in filled], list(filled.values()))
    table.name = name
    return table


def encodable(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _convert(column: Column, values: Sequence[Any]) -> Sequence[Cell]:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool}:
        column.type = "boolean"
        return [value if value is None else int(value) for value in values]
    if kinds and kinds <= {int, float, Decimal}:
        return _numbers(column, values, kinds)
    texts = [value if value is None else _text(value) for value in values]
    if kinds & {dict, list}:
        _remark(column, "JSON")
    elif bytes in kinds:
        _remark(column, "binary values are left out")
    elif kinds & {int, float}:
        _remark(column, "numbers mixed with text", "text")
    elif distinct := set(texts) - {None, ""}:
        column.type = _text_type(distinct)
        numbers = all(_NUMBER.fullmatch(str(text)) for text in distinct)
        if (
            numbers and len({len(str(text)) for text in distinct}) > 1
        ):  # Codes of one length sort as they should.
            _remark(column, "numbers stored as text", "text")
    return texts


def _text_type(distinct: set[Any]) -> ColumnType:
    if all(map(_DATE.fullmatch, distinct)):
        return "date"
    return "datetime" if all(map(_DATETIME.fullmatch, distinct)) else "text"


def _numbers(column: Column, values: Sequence[Any], kinds: set[type]) -> Sequence[Cell]:
    present = [value for value in values if value is not None]
    limit = 2**63 if kinds == {int} else 2**53
    inexact = Decimal in kinds and any(Decimal(repr(float(value))) != value for value in present)
    if inexact or any(type(value) is int and not -limit <= value < limit for value in present):
        _remark(column, "too many digits for a number", "text")
        return [value if value is None else str(value) for value in values]
    column.type = "integer" if kinds == {int} else "real"
    if kinds == {int}:
        return values
    if not all(map(math.isfinite, present)):
        _remark(column, "NaN and infinity read as NULL")
    return [float(value) if value is not None and math.isfinite(value) else None for value in values]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, dict | list | tuple | bool):
        return encodable(
            json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True)
        )
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    return value.isoformat() if isinstance(value, date) and not isinstance(value, datetime) else str(value)


def _remark(column: Column, note: str, doubt: Doubt = "") -> None:
    column.doubt = doubt
    column.note = f"{column.note}; {note}" if column.note else note
