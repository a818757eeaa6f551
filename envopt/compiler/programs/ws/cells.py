"""`ws read BOOK --cells`: the address, value and formula of each cell, from the workbook as it is now."""

from __future__ import annotations

import posixpath
import re
import zipfile
import zlib
from datetime import datetime, timedelta
from typing import Iterator, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse

from .catalog import Refusal

_AREA = re.compile(r"\$?([A-Z]{0,3})\$?(\d*)(?::\$?([A-Z]{0,3})\$?(\d*))?")
_REFERENCE = re.compile(
    r""""[^"]*"|'[^']*'|\[[^\]]*\]"""
    r"""|(?<![\w.$])(?:\$?[A-Z]{1,3}\$?\d+|\$?[A-Z]{1,3}:\$?[A-Z]{1,3}|\$?\d+:\$?\d+)"""
    r"(?![\w(!])"
)
_DATE_FORMATS = {str(number) for number in (*range(14, 18), 22)}
_LAST = 1 << 21


class Cell(NamedTuple):
    column: int
    value: str
    formula: str


def cell_lines(path: str, wanted: str, shown: str | None) -> list[str]:
    """A line a row. `wanted` is a sheet, an area or both.

    `shown` is the catalog's text of a workbook that holds secrets. A value that is not in it is masked.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            book = _Book(archive)
            sheets, columns, rows = _choose(wanted, list(book.parts))
            lines = []
            for sheet in sheets:
                lines.append(f"sheet {sheet}{' (hidden)' * (sheet in book.hidden)}:")
                for row, is_hidden, cells in book.rows(sheet):
                    if row in rows and (said := [_say(x, row, shown) for x in cells if x.column in columns]):
                        lines.append(" | ".join(said) + " (hidden)" * is_hidden)
                lines += [f"merged: {' '.join(book.merged)}"] * bool(book.merged)
            return lines
    except (OSError, LookupError, ValueError, ParseError, zipfile.BadZipFile, zlib.error) as error:
        raise Refusal("--cells reads xlsx and xlsm workbooks, and cannot read this file as one") from error


def _choose(wanted: str, sheets: list[str]) -> tuple[list[str], range, range]:
    by_name = {sheet.lower(): sheet for sheet in sheets}
    name, _, area = (wanted, "", "") if wanted.lower() in by_name else wanted.rpartition("!")
    name, corners = name.strip("'").lower(), _AREA.fullmatch(area.upper())
    if not corners or (name and name not in by_name):
        raise Refusal(f"--cells takes SHEET, A1:C9 or SHEET!A1:C9. The sheets are: {', '.join(sheets)}")
    left, top, right, bottom = corners.groups() if ":" in area else corners.groups()[:2] * 2
    columns = range(_number(left), (_number(right) or _LAST) + 1)
    return [by_name[name]] if name else sheets, columns, range(int(top or 0), int(bottom or _LAST) + 1)


def _say(cell: Cell, row: int, shown: str | None) -> str:
    value = " ".join(cell.value.split())
    if shown is not None and value not in shown and not re.fullmatch(r".{0,3}|-?\d+\.\d+|TRUE|FALSE", value):
        value = "[secret]"
    address = f"{_letters(cell.column)}{row}"
    return f"{address} ={cell.formula} -> {value or '(no result)'}" if cell.formula else f"{address} {value}"


class _Book:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        book = fromstring(archive.read("xl/workbook.xml"))
        targets = {x.get("Id"): x.attrib["Target"] for x in self._all("_rels/workbook.xml.rels", "*")}
        listed = book.iterfind("{*}sheets/*")
        sheets = [{key.rpartition("}")[2]: value for key, value in each.items()} for each in listed]
        self.parts = {sheet["name"]: posixpath.join("/xl", targets[sheet["id"]])[1:] for sheet in sheets}
        self.hidden = {sheet["name"] for sheet in sheets if sheet.get("state", "visible") != "visible"}
        self.merged: list[str] = []
        """Of the sheet that was read last."""
        is_1904 = any(x.get("date1904") in ("1", "true") for x in book.iterfind("{*}workbookPr"))
        self._day_zero = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
        self._strings = [_text(string) for string in self._all("sharedStrings.xml", "{*}si")]
        dates = _DATE_FORMATS | {
            each.attrib["numFmtId"]
            for each in self._all("styles.xml", "{*}numFmts/*")
            if re.search("[dy]", re.sub(r'"[^"]*"|\[[^\]]*\]|\\.', "", each.get("formatCode", "")).lower())
        }
        styles = enumerate(self._all("styles.xml", "{*}cellXfs/*"))
        self._date_styles = {str(at) for at, style in styles if style.get("numFmtId") in dates}

    def _all(self, member: str, path: str) -> list[Element]:
        is_there = f"xl/{member}" in self._archive.namelist()
        return fromstring(self._archive.read(f"xl/{member}")).findall(path) if is_there else []

    def rows(self, sheet: str) -> Iterator[tuple[int, bool, list[Cell]]]:
        """The number of each, whether it is hidden, and its cells that are not empty."""
        shared: dict[str, tuple[str, int, int]] = {}
        row, self.merged = 0, []
        for _, element in iterparse(self._archive.open(self.parts[sheet])):
            if element.tag.endswith("}mergeCell"):
                self.merged.append(element.attrib["ref"])
            elif element.tag.endswith("}row"):
                row, column, cells = int(element.get("r", row + 1)), 0, []
                for cell in element.iterfind("{*}c"):
                    column = _number(cell.get("r", "").rstrip("0123456789")) or column + 1
                    formula = _formula(cell.find("{*}f"), row, column, shared)
                    cells.append(Cell(column, self._value(cell), formula))
                yield row, element.get("hidden") in ("1", "true"), [x for x in cells if x.value or x.formula]
                element.clear()

    def _value(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext("{*}v") or ""
        if kind == "inlineStr":
            return "".join(map(_text, cell.iterfind("{*}is")))
        if not value or kind not in ("s", "b", "n"):
            return value
        if kind != "n":
            return self._strings[int(value)] if kind == "s" else "TRUE" if value == "1" else "FALSE"
        if cell.get("s") in self._date_styles and 0 < float(value) < 2_900_000:
            moment = self._day_zero + timedelta(seconds=round(float(value) * 86400))
            return str(moment).replace(" 00:00:00", "")
        return f"{float(value):.15g}"


def _text(string: Element) -> str:
    """Without its phonetic guide."""
    return "".join(x.text or "" for x in (*string.iterfind("{*}t"), *string.iterfind("{*}r/{*}t")))


def _formula(element: Element | None, row: int, column: int, shared: dict[str, tuple[str, int, int]]) -> str:
    """A formula that was filled down or across is saved only in its first cell."""
    if element is None or element.get("t") != "shared":
        return "" if element is None else element.text or ""
    text, top, left = shared.setdefault(element.attrib["si"], (element.text or "", row, column))

    def moved(part: re.Match[str]) -> str:
        if part[0].startswith("$"):
            return part[0]
        is_row = part[0].isdigit()
        return str(int(part[0]) + row - top) if is_row else _letters(_number(part[0]) + column - left)

    return _REFERENCE.sub(
        lambda x: x[0] if x[0][0] in "\"'[" else re.sub(r"\$?([A-Z]+|\d+)", moved, x[0]), text
    )


def _number(letters: str) -> int:
    """A is 1."""
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _letters(number: int) -> str:
    return _letters((number - 1) // 26) + chr(65 + (number - 1) % 26) if number > 0 else ""
