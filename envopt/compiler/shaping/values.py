"""The type of a column of text, decided on all its distinct values at once."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar

from envopt.compiler.content import Cell, ColumnType, Doubt
from envopt.core.display import shorten
from envopt.core.numbers import CENTURY_PIVOT, Number, parse_date, parse_number

Parsed = TypeVar("Parsed")

PADDING = " \t\n\r\u00a0\u202f\u2009\u3000\u200b\u200c\u200d\u2060\ufeff"
_MARKERS = r"na n/a n.a. n.a nan null none nil - -- --- – — . .. ... ? \n"
_ERRORS = "#n/a #div/0! #value! #ref! #num! #name?"
MISSING = frozenset(f"{_MARKERS} {_ERRORS}".split())

FRACTION = "(1=100%)"

_INTEGER = r"-?(?:[1-9][0-9]{0,17}|0)"
_REAL = (
    r"-?(?:[1-9][0-9]{0,14}|0|(?=\.))(?:\.[0-9]+(?:[eE]\+?[0-9]{1,2}|[eE]-[0-9]{1,3})?|[eE][-+][0-9]{1,2})?"
)
_ALL_INTEGERS = re.compile(rf"(?:{_INTEGER}\0)*+")
_ALL_REALS = re.compile(rf"(?:{_REAL}\0)*+")
_PLAIN = re.compile(_REAL)
_EITHER_WAY = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)?)?")
_DIGIT = re.compile(r"\d")
_ODD_SPACE = re.compile("[\u00a0\u202f\u200b\ufeff]")
_PLAIN_SPACES = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")
_SAMPLE = 40
_parse_date = lru_cache(maxsize=16384)(parse_date)


class Measured(str):
    """A stored number as text, with the unit that its cell's format shows. Its point is a decimal point."""

    unit: str = ""

    def strip(self, characters: str | None = None, /) -> str:
        """It has no padding, and a plain copy would lose the unit."""
        return self


@dataclass(frozen=True)
class Style:
    """What settles a column whose values can be read two ways. None or "" leaves it as text."""

    decimal: str = "."
    day_first: bool | None = None
    stored_numbers: bool = False
    """The file stores numbers as such, so 2.5 is never written by a local convention."""


@dataclass
class Reading:
    type: ColumnType
    values: dict[str, Cell]
    """What each distinct cell stands for."""
    unit: str = ""
    notes: list[str] = field(default_factory=list)
    warning: str = ""
    """Why it stayed text."""
    doubt: Doubt = ""
    numbers: dict[str, Cell] | None = None
    """For a column that stayed text: the numbers in it, where CAST would misread them."""
    decimal: str = ""
    """The decimal mark that the values prove."""
    day_first: bool | None = None
    two_ways: bool = False


@lru_cache(maxsize=16384)
def is_value(cell: str) -> bool:
    """A number or a date, as opposed to a label."""
    if len(cell) > 40 or not _DIGIT.search(cell):
        return False
    cell = cell.strip(PADDING)
    if cell.isdigit() or _PLAIN.fullmatch(cell):
        return True
    return bool(number_in(cell) is not None or parse_date(cell) or parse_date(cell, day_first=True))


@lru_cache(maxsize=16384)
def is_label(cell: str) -> bool:
    cell = cell.strip(PADDING)
    return bool(cell) and cell.lower() not in MISSING and not is_value(cell)


def number_in(cell: str, decimal: str = ".") -> float | None:
    if decimal == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    number = parse_number(cell, decimal) or parse_number(cell, "," if decimal == "." else ".")
    return number.value if number else None


def read_columns(columns: Sequence[Sequence[str]], style: Style) -> tuple[list[Reading], Style]:
    """Read each column. One that proves a convention settles its neighbours; the style returned says how."""
    readings = [read_column(cells, style) for cells in columns]
    decimals = {reading.decimal for reading in readings} - {""}
    orders = {reading.day_first for reading in readings} - {None}
    proven = replace(
        style,
        decimal=decimals.pop() if len(decimals) == 1 else style.decimal,
        day_first=orders.pop() if len(orders) == 1 else style.day_first,
    )
    if proven != style:
        readings = [
            read_column(cells, proven) if reading.two_ways else reading
            for cells, reading in zip(columns, readings, strict=True)
        ]
    return readings, proven


def tidy(cells: Sequence[str]) -> tuple[dict[str, str], bool]:
    """Each distinct cell as it would be typed, and whether that took spaces from any that has text."""
    trimmed = {cell: cell.strip(PADDING) for cell in dict.fromkeys(cells)}
    joined = "\0".join(trimmed)
    if not joined.isascii() and _ODD_SPACE.search(joined):
        trimmed = {cell: text.translate(_PLAIN_SPACES) for cell, text in trimmed.items()}
    tidied = [*trimmed] != [*trimmed.values()] and any(
        text and cell != text for cell, text in trimmed.items()
    )
    if not unicodedata.is_normalized("NFC", joined):
        # macOS saves ü as u and an accent, which no typed query would equal.
        trimmed = {cell: unicodedata.normalize("NFC", text) for cell, text in trimmed.items()}
    return trimmed, tidied


def read_column(cells: Sequence[str], style: Style) -> Reading:
    distinct = dict.fromkeys(cells)
    trimmed, tidied = ({}, False) if _is_tidy("\0".join(distinct)) else tidy(cells)
    distinct = dict.fromkeys(trimmed.values()) if trimmed else distinct
    markers = [text for text in distinct if len(text) < 8 and text.lower() in MISSING]
    for absent in ("", *markers):
        distinct.pop(absent, None)
    texts = list(distinct)
    reading = (texts and (_numbers(texts, style) or _dates(texts, style) or _booleans(texts))) or None
    reading = reading or _text(texts, style)
    if reading.type == "text":
        reading.values = dict(zip(texts + markers, texts + markers, strict=True))
        if tidied:
            reading.notes.append("spaces tidied")
            reading.doubt = "spaces"
    elif markers:
        reading.values |= dict.fromkeys(markers)
        reading.notes.append(f"{', '.join(markers)} read as NULL")
    reading.values[""] = None
    if trimmed:
        reading.values = dict(zip(trimmed, map(reading.values.get, trimmed.values()), strict=True))
    if reading.type != "text" and style.stored_numbers and not reading.unit:
        _add_shown_unit(reading, cells)
    return reading


def _is_tidy(joined: str) -> bool:
    """True of most columns, and much quicker to see than tidying is to do."""
    spaced = f"\0{joined}\0"
    return joined.isascii() and not any(
        space in joined and (f"{space}\0" in spaced or f"\0{space}" in spaced) for space in " \t\n\r"
    )


def shown_unit(cell: str) -> str:
    if not isinstance(cell, Measured):
        return ""
    return FRACTION if cell.unit == "%" else cell.unit


def _add_shown_unit(reading: Reading, cells: Sequence[str]) -> None:
    units = {shown_unit(cell) for cell in cells if reading.values[cell]}
    if FRACTION in units and len(units) > 1:
        reading.notes.append("some are fractions that the sheet shows as percentages")
        reading.doubt = "mixed"
    elif len(currencies := sorted(units - {""})) > 1:
        reading.notes.append(f"the sheet shows mixed currencies: {', '.join(currencies)}")
        reading.doubt = "mixed"
    elif currencies:
        reading.unit = currencies[0]


def _parse_all(texts: list[str], parse: Callable[[str], Parsed | None]) -> list[Parsed] | None:
    results = []
    for text in texts:
        if (result := parse(text)) is None:
            return None
        results.append(result)
    return results


def _numbers(texts: list[str], style: Style) -> Reading | None:
    if not texts[0] or not is_value(texts[0]):
        return None
    joined = "\0".join(texts) + "\0"
    if joined.count("\0") != len(texts):
        return None
    if _ALL_INTEGERS.fullmatch(joined):
        return Reading("integer", dict(zip(texts, map(int, texts), strict=True)))
    if joined.count("%\0") == len(texts) and (bare := _numbers([text[:-1] for text in texts], style)):
        if bare.type != "text" and not bare.unit and not bare.two_ways:
            return replace(bare, unit="%", values=dict(zip(texts, bare.values.values(), strict=True)))
    elif _ALL_REALS.fullmatch(joined):
        if style.stored_numbers:
            two_ways = any(map(_is_written_either_way, texts))
        else:
            two_ways = all("." not in text or _EITHER_WAY.fullmatch(text) for text in texts)
        if style.decimal == "." or not two_ways:
            values: dict[str, Cell] = dict(zip(texts, map(float, texts), strict=True))
            proven = "" if two_ways or style.stored_numbers else "."
            return Reading("real", values, decimal=proven, two_ways=two_ways)
    return _written_numbers(texts, style)


def _is_written_either_way(text: str) -> bool:
    return not isinstance(text, Measured) and bool(_EITHER_WAY.fullmatch(text))


def _written_numbers(texts: list[str], style: Style) -> Reading | None:
    def with_comma(text: str) -> Number | None:
        is_stored = style.stored_numbers and _PLAIN.fullmatch(text) and not _is_written_either_way(text)
        return parse_number(text, "." if is_stored else ",")

    point, comma = _parse_all(texts, parse_number), _parse_all(texts, with_comma)
    numbers = point or comma
    if not numbers:
        return None
    reading = Reading("real", {})
    if point and comma and point != comma:
        at = next(index for index in range(len(texts)) if point[index] != comma[index])
        if not style.decimal:
            warning = f"{texts[at]} could be {point[at].value} or {comma[at].value}"
            return Reading("text", {}, warning=warning, two_ways=True)
        numbers = point if style.decimal == "." else comma
        reading.two_ways = True
        reading.notes.append(f"{texts[at]} read as {numbers[at].value}")
    elif not (point and comma):
        reading.decimal = "." if point else ","
    units = {number.unit for number in numbers if number.unit or number.value}
    if len(units - {""}) > 1 or units == {"%", ""}:
        return None
    reading.unit = max(units, default="")
    if all(isinstance(number.value, int) for number in numbers):
        reading.type = "integer"
    convert = int if reading.type == "integer" else float
    reading.values = {text: convert(number.value) for text, number in zip(texts, numbers, strict=True)}
    return reading


def _dates(texts: list[str], style: Style) -> Reading | None:
    if not is_value(texts[0]):
        return None
    month_first = _parse_all(texts, _parse_date)
    if month_first and all(map(_ISO.fullmatch, texts)):
        kind: ColumnType = "date" if max(map(len, texts)) == 10 else "datetime"
        return Reading(kind, dict(zip(texts, texts, strict=True)))
    day_first = _parse_all(texts, lambda text: _parse_date(text, day_first=True))
    moments = month_first or day_first
    if not moments:
        return None
    reading = Reading("date", {})
    if month_first and day_first and month_first != day_first:
        at = next(index for index in range(len(texts)) if month_first[index] != day_first[index])
        order = True if style.day_first is None and "." in texts[at][:3] else style.day_first
        if order is None:
            return Reading("text", {}, warning=f"{texts[at]} could be day or month first", two_ways=True)
        moments = day_first if order else month_first
        reading.two_ways = True
        reading.notes.append(f"{texts[at]} read as {moments[at].iso[:10]}")
    elif not (month_first and day_first):
        reading.day_first = bool(day_first)
    if years := sorted(int(moment.iso[:4]) for moment in moments if moment.short_year):
        if any(abs(year % 100 - CENTURY_PIVOT) < 15 for year in years):
            return Reading("text", {}, warning=f"dates such as {texts[0]} give no century")
        reading.notes.append(f"two-digit years read as {years[0]}" + f"-{years[-1]}" * (years[0] < years[-1]))
    if any(len(moment.iso) > 10 for moment in moments):
        reading.type = "datetime"
    reading.values = {text: moment.iso for text, moment in zip(texts, moments, strict=True)}
    return reading


def _booleans(texts: list[str]) -> Reading | None:
    if not all(text.lower() in ("true", "false") for text in texts):
        return None
    return Reading("boolean", {text: int(text.lower() == "true") for text in texts})


def _text(texts: list[str], style: Style) -> Reading:
    """Text; with a warning if most of it is numbers or dates, since it will not sort or add as they do."""
    reading = Reading("text", {})
    sample = texts[:: len(texts) // _SAMPLE + 1]
    if sum(map(is_value, sample)) < 0.6 * len(sample) or all(text.isdigit() for text in texts):
        return reading
    if any(parse_number(text, ",") and not parse_number(text) for text in sample):
        reading.decimal = "" if any(parse_number(x) and not parse_number(x, ",") for x in sample) else ","
    numbers = {text: parse_number(text, reading.decimal or style.decimal or ".") for text in texts}
    others = [text for text in texts if not is_value(text)]
    if not others:
        reading.warning = f"mixed units or formats, such as {_unlike(texts)}"
        return reading
    examples = ", ".join(repr(shorten(text, 20)) for text in others[:2]) + ", …" * (len(others) > 2)
    reading.warning = f"{'numbers' if any(numbers.values()) else 'dates'} mixed with {examples}"
    written = [text for text, number in numbers.items() if number and not _PLAIN.fullmatch(text)]
    one_way = all(numbers[text] or not is_value(text) for text in texts)
    if written and one_way and style.decimal and len({n.unit for n in numbers.values() if n} - {""}) <= 1:
        reading.numbers = {text: number.value for text, number in numbers.items() if number}
    return reading


def _unlike(texts: list[str]) -> str:
    forms = {re.sub(r"[0-9]+", "0", text): text for text in reversed(texts)}
    return " and ".join(list(forms.values())[-2:])
