"""Grids from xlsx, xls, xlsb and ods files."""

import io
import re
import zipfile
import zlib
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from envopt.core.cell_formats import apply_formats, column_number
from envopt.core.display import counted
from envopt.core.errors import BadInput
from envopt.core.grid import ZIP_MAGIC, Grid
from envopt.core.hidden_cells import find_hidden

MAX_CELLS = 20_000_000
"""In the rectangle from A1 to a sheet's last cell, all of which the parser allocates."""
MAX_SHEET_BYTES = 500_000_000

_COMPLETIONS = {
    apply_formats: "number formats could not be read, so 25% is a plain 0.25 and 007 is 7",
    find_hidden: "rows and columns that the sheets hide could not be told from the others",
}
"""What the parser leaves out, and what to say where it cannot be added."""
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_UNSAVED_FORMULA = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_EMPTY_TEXT_FORMULA = re.compile(rb't="str"><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)</c>')


def parse_workbook(data: bytes) -> list[Grid]:
    try:
        warnings = _inspect(data) if data.startswith(ZIP_MAGIC) else []
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        grids = [
            _grid(workbook.get_sheet_by_name(sheet.name), sheet.visible != SheetVisibleEnum.Visible)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        ]
    except BaseException as error:
        # The parser is Rust, and its panics derive from BaseException.
        expected = isinstance(error, CalamineError | zipfile.BadZipFile | zlib.error | EOFError)
        if not expected and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, PasswordError) or _ENCRYPTED in data:
            raise BadInput("encrypted; save a copy without the password") from error
        raise BadInput(f"damaged workbook ({error})") from error
    for complete, failure in _COMPLETIONS.items():
        try:
            complete(data, grids)
        except (LookupError, ValueError, SyntaxError, zipfile.BadZipFile, zlib.error):
            warnings.append(failure)
    for grid in grids:
        grid.warnings += warnings
    return grids


def _inspect(data: bytes) -> list[str]:
    """Refuse a sheet too large to parse, and say which cells the parser will give as empty."""
    unsaved = errors = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_BYTES:
            raise BadInput(f"too large: expands to more than {MAX_SHEET_BYTES // 10**6} MB")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                xml = archive.read(name)
                _check_extent(xml)
                errors += xml.count(b' t="e"')
                unsaved += len(_UNSAVED_FORMULA.findall(xml)) - len(_EMPTY_TEXT_FORMULA.findall(xml))
    found = {
        f"the workbook has {counted(unsaved, 'formula')} with no saved result, read as empty": unsaved,
        f"the workbook has {counted(errors, 'error cell')} such as #N/A, read as empty": errors,
    }
    return [warning for warning, count in found.items() if count]


def _check_extent(xml: bytes) -> None:
    letters, height = b"A", 0
    for column, row in _FILLED_CELL.findall(xml):
        height = row
        if len(column) >= len(letters) and (len(column) > len(letters) or column > letters):
            letters = column
    if column_number(letters) * int(height) > MAX_CELLS:
        corner = f"{letters.decode()}{int(height)}"
        raise BadInput(f"too large: a sheet reaches to {corner}, and the limit is {MAX_CELLS:,} cells")


def _grid(sheet: CalamineSheet, hidden: bool) -> Grid:
    rows = sheet.to_python(skip_empty_area=False) if sheet.end else []
    merged = [(*start, *end) for start, end in sheet.merged_cell_ranges or ()]
    return Grid(sheet.name, [[_whole(cell) for cell in row] for row in rows], merged, hidden=hidden)


def _whole(cell: Any) -> Any:
    """A workbook stores 3 as 3.0."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell
