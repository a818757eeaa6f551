"""The rows and columns that a workbook hides."""

import io
import re
import zipfile
from xml.etree import ElementTree

from envopt.core.cell_formats import open_xls, sheet_parts
from envopt.core.grid import ZIP_MAGIC, Grid

_HIDING = re.compile(rb"""\s(?:hidden=["'](?:1|true)|(?:ht|width)=["']0(?:\.0*)?["'])""")
_TAG = re.compile(rb"<(?:\w+:)?(row|col)\b([^>]*)")
_ATTRIBUTE = re.compile(rb"""(\w+)=["']([^"']*)""")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def find_hidden(data: bytes, grids: list[Grid]) -> None:
    """Set each grid's `hidden_rows` and `hidden_columns`."""
    sheets = {grid.name: grid for grid in grids if grid.rows}
    if not data.startswith(ZIP_MAGIC):
        _in_xls(data, sheets)
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "content.xml" in archive.namelist():
            _in_ods(archive.read("content.xml"), sheets)
            return
        for name, part in sheet_parts(archive).items():
            if name in sheets:
                _in_xlsx(archive.read(part), sheets[name])


def _in_xlsx(xml: bytes, grid: Grid) -> None:
    if b"hidden=" not in xml and b'ht="0' not in xml and b'width="0' not in xml:
        return
    row = 0
    for tag, text in _TAG.findall(xml):
        attributes = dict(_ATTRIBUTE.findall(text))
        if tag == b"row":
            row = int(attributes.get(b"r", row + 1))
            if _HIDING.search(text):
                grid.hidden_rows.add(row - 1)
        elif _HIDING.search(text):
            end = min(int(attributes[b"max"]), len(grid.rows[0]))
            grid.hidden_columns.update(range(max(int(attributes[b"min"]) - 1, 0), end))


def _in_xls(data: bytes, sheets: dict[str, Grid]) -> None:
    for sheet in open_xls(data).sheets():
        if grid := sheets.get(sheet.name):
            grid.hidden_rows = {at for at, row in sheet.rowinfo_map.items() if row.hidden}
            grid.hidden_columns = {at for at, column in sheet.colinfo_map.items() if column.hidden}


def _in_ods(xml: bytes, sheets: dict[str, Grid]) -> None:
    if b":visibility=" not in xml:
        return
    for table in ElementTree.fromstring(xml).iter(f"{_TABLE}table"):
        if grid := sheets.get(table.get(f"{_TABLE}name", "")):
            grid.hidden_rows = _collapsed(table, "row", len(grid.rows))
            grid.hidden_columns = _collapsed(table, "column", len(grid.rows[0]))


def _collapsed(table: ElementTree.Element, kind: str, limit: int) -> set[int]:
    hidden: set[int] = set()
    start = 0
    for each in table.iter(f"{_TABLE}table-{kind}"):
        end = start + int(each.get(f"{_TABLE}number-{kind}s-repeated", 1))
        if each.get(f"{_TABLE}visibility", "visible") != "visible":
            hidden.update(range(start, min(end, limit)))
        start = end
    return hidden
