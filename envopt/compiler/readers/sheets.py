"""Delimited text and workbooks."""

import re
from pathlib import Path

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.shaping.grids import shape_grids
from envopt.core.tables import OLE_MAGIC, ZIP_MAGIC, parse_grids

_WEB_PAGE = re.compile(rb"\W*<(!doctype html|html|table|meta)\b", re.IGNORECASE)


def read(path: Path) -> Content:
    data = path.read_bytes()
    suffix = path.suffix.lower()
    is_workbook = data.startswith((ZIP_MAGIC, OLE_MAGIC))
    if _WEB_PAGE.match(data):  # What many "export to Excel" buttons give.
        from envopt.compiler.readers import html

        return html.read(path)
    if not is_workbook and suffix in (".xlsx", ".xlsm", ".xlsb", ".ods"):
        raise Unreadable("damaged: not a workbook, whatever its name says")
    return shape_grids(parse_grids(data, suffix), stored_numbers=is_workbook)
