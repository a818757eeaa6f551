"""What a workbook's number formats add to its values: a unit, or the zeros that make a number an id."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any
from xml.etree import ElementTree

from envopt.core.grid import Grid, Quantity

Formatted = Iterator[tuple[str, int, int, str]]
"""The sheet, row, column and format code of cells."""

_BUILT_IN = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_CURRENCY = re.compile(r"[$€£¥₹₩₽₺₪₫฿]|\b(?:USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr|zł|Kč)\b")
_PADDED = re.compile(r"(?:[A-Za-z]+[- ]?)?0[-0 ]*0")
_PLACE = re.compile(rb'\br="([A-Z]{1,3})(\d+)"')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ODS_FORMATTED = re.compile(rb'value-type="(?:percentage|currency)"|<text:p>0\d')


def apply_formats(data: bytes, grids: list[Grid]) -> None:
    """Turn numbers shown with a unit into a `Quantity`, and those shown as 007 into that text."""
    sheets = {grid.name: grid.rows for grid in grids}
    for sheet, row, column, code in _formatted(data, sheets):
        rows = sheets.get(sheet, [])
        if row < len(rows) and column < len(rows[row]) and type(rows[row][column]) in (int, float):
            rows[row][column] = _as_shown(rows[row][column], code)


def column_number(letters: bytes) -> int:
    """A is 1."""
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))


def _as_shown(number: float, code: str) -> float | str:
    unit, padding = _meaning(code)
    if unit:
        return Quantity(number, unit)
    if not padding or not isinstance(number, int) or not 0 <= number < 10 ** padding.count("0"):
        return number
    return padding.replace("0", "{}").format(*str(number).zfill(padding.count("0")))


@lru_cache(maxsize=1024)
def _meaning(code: str) -> tuple[str, str]:
    """A format's unit, and its pattern if it pads with zeros; "" for none."""
    code = code.partition(";")[0]
    bare = _LITERAL.sub("", code)
    if "%" in bare:
        return "%", ""
    # [$€-407] is a currency and a locale; [$-407] is only a locale.
    shown = re.sub(r'\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].|["\\]', r"\1", code)
    if currency := _CURRENCY.search(shown):
        return currency[0], ""
    return "", shown if _PADDED.fullmatch(shown) and not bare.strip("0- ") else ""


def _formatted(data: bytes, sheets: dict[str, list[list[Any]]]) -> Formatted:
    if not data.startswith(b"PK"):
        yield from _xls(data)
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/styles.xml" in archive.namelist():
            yield from _xlsx(archive)
        elif "content.xml" in archive.namelist():
            yield from _ods(archive.read("content.xml"), sheets)


def sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """The member of an xlsx file that holds each sheet, by the sheet's name."""
    targets = {link["Id"]: link["Target"] for link in _elements(archive, "_rels/workbook.xml.rels", "*")}
    sheets = _elements(archive, "workbook.xml", "{*}sheets/*")
    return {sheet["name"]: posixpath.join("/xl", targets[sheet["id"]])[1:] for sheet in sheets}


def _elements(archive: zipfile.ZipFile, member: str, path: str) -> list[dict[str, str]]:
    found = ElementTree.fromstring(archive.read(f"xl/{member}")).iterfind(path)
    return [{key.rpartition("}")[2]: value for key, value in each.items()} for each in found]


def _xlsx(archive: zipfile.ZipFile) -> Formatted:
    own = _elements(archive, "styles.xml", "{*}numFmts/*")
    codes = _BUILT_IN | {f["numFmtId"]: f["formatCode"] for f in own}
    styles = {
        b"%d" % number: code
        for number, style in enumerate(_elements(archive, "styles.xml", "{*}cellXfs/*"))
        if any(_meaning(code := codes.get(style.get("numFmtId", ""), "")))
    }
    if not styles:
        return
    cells = re.compile(rb'<(?:\w+:)?c [^>]*?\bs="(%s)"[^>]*(?<!/)>' % b"|".join(styles))
    for name, part in sheet_parts(archive).items():
        for cell in cells.finditer(archive.read(part)):
            if place := _PLACE.search(cell[0]):
                yield name, int(place[2]) - 1, column_number(place[1]) - 1, styles[cell[1]]


def open_xls(data: bytes) -> Any:
    """With its formatting, which the quicker parser does not give."""
    import xlrd

    try:
        return xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=io.StringIO())
    except Exception as error:  # It fails in many ways on files that the other parser has read.
        raise ValueError(error) from error


def _xls(data: bytes) -> Formatted:
    book = open_xls(data)
    codes = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    for sheet in book.sheets():
        for row, column in product(range(sheet.nrows), range(sheet.ncols)):
            yield sheet.name, row, column, codes[sheet.cell_xf_index(row, column)]


def _ods(xml: bytes, sheets: dict[str, list[list[Any]]]) -> Formatted:
    if not _ODS_FORMATTED.search(xml):
        return
    for table in ElementTree.fromstring(xml).iter(f"{_TABLE}table"):
        name, top = table.get(f"{_TABLE}name", ""), 0
        rows = sheets.get(name) or [[]]
        for row in table.iter(f"{_TABLE}table-row"):
            bottom, left = top + int(row.get(f"{_TABLE}number-rows-repeated", 1)), 0
            for cell in row:
                right = left + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if code := _ods_code(cell):
                    down, across = range(top, min(bottom, len(rows))), range(left, min(right, len(rows[0])))
                    yield from ((name, *place, code) for place in product(down, across))
                left = right
            top = bottom


def _ods_code(cell: ElementTree.Element) -> str:
    """An ods cell names its kind and holds its text as shown, which spares reading its style."""
    kind, shown = cell.get(f"{_OFFICE}value-type"), cell.findtext("{*}p", "")
    if kind == "percentage":
        return "0%"
    if kind == "currency":
        return cell.get(f"{_OFFICE}currency", shown)
    return "0" * len(shown) if kind == "float" and re.fullmatch(r"0\d+", shown) else ""
