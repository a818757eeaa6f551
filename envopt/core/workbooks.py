"""Grids from xlsx, xls, xlsb and ods files."""

import io
import zipfile
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError, SheetVisibleEnum

from envopt.core.errors import BadInput
from envopt.core.tables import Grid

MAX_CELLS = 20_000_000
ENCRYPTED_MARK = "EncryptedPackage".encode("utf-16-le")


def parse_workbook(data: bytes) -> list[Grid]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return [
            _grid(workbook.get_sheet_by_name(sheet.name), sheet.visible != SheetVisibleEnum.Visible)
            for sheet in workbook.sheets_metadata
        ]
    except (CalamineError, zipfile.BadZipFile) as error:
        if isinstance(error, PasswordError) or ENCRYPTED_MARK in data:
            raise BadInput("encrypted; save a copy without the password") from error
        raise BadInput(f"damaged workbook ({error})") from error


def _grid(sheet: CalamineSheet, hidden: bool) -> Grid:
    rows = sheet.to_python(skip_empty_area=False) if sheet.end else []
    merged = [(*start, *end) for start, end in sheet.merged_cell_ranges or ()]
    return Grid(sheet.name, [[_whole(cell) for cell in row] for row in rows], merged, hidden=hidden)


def _whole(cell: Any) -> Any:
    """A workbook stores 3 as 3.0."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell
