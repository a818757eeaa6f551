"""Delimited text and workbooks."""

import re
from pathlib import Path

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers import limits, long_tables
from envopt.compiler.readers.sheet_remarks import add_remarks
from envopt.compiler.shaping.grids import shape_grids
from envopt.compiler.shaping.streams import NotOneTable
from envopt.core.grid import ZIP_MAGIC
from envopt.core.tables import OLE_MAGIC, parse_grids
from envopt.core.text import is_binary

_WEB_PAGE = re.compile(rb"\W*<(!doctype html|html|table|meta)\b", re.IGNORECASE)


def read(path: Path) -> Content:
    size, reason = path.stat().st_size, ""
    if size > limits.STREAMED_BYTES and _is_delimited(path):
        try:
            return long_tables.read(path)
        except NotOneTable as error:
            reason = f", since {error}"
    if problem := limits.size_problem(size, limits.MAX_FILE_BYTES):
        raise Unreadable(problem + reason)
    data = path.read_bytes()
    suffix = path.suffix.lower()
    is_workbook = data.startswith((ZIP_MAGIC, OLE_MAGIC))
    if _WEB_PAGE.match(data):  # What many "export to Excel" buttons give.
        from envopt.compiler.readers import html

        return html.read(path)
    if not is_workbook and suffix in (".xlsx", ".xlsm", ".xlsb", ".ods"):
        raise Unreadable("damaged: not a workbook, whatever its name says")
    content = shape_grids(parse_grids(data, suffix), stored_numbers=is_workbook)
    if is_workbook:
        add_remarks(content, data)
    return content


def _is_delimited(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(8192)
    return not (head.startswith((ZIP_MAGIC, OLE_MAGIC)) or _WEB_PAGE.match(head) or is_binary(head))
