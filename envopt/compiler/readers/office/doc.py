"""Finds the changed, hidden and raised text, and the symbols, of a Word 97 file.

anydoc reports none of these, but it does report struck text. So for each kind that the file has, a copy is
parsed in which that kind, and nothing else, is struck.
"""

import io
import struct
from collections.abc import Iterator

import anydoc
from xlrd.compdoc import CompDoc

from envopt.compiler.readers.office.blocks import Prepared, Writer
from envopt.compiler.readers.office.marks import in_font, marked

_KINDS = {
    b"\x00\x08\x01": "deleted", b"\x00\x08\x81": "deleted", b"\x01\x08\x01": "inserted",
    b"\x01\x08\x81": "inserted", b"\x3c\x08\x01": "hidden", b"\x3c\x08\x81": "hidden",
    b"\x48\x2a\x01": "raised", b"\x48\x2a\x02": "lowered", b"\x53\x2a\x01": "struck",
    b"\x53\x2a\x81": "struck",
}  # fmt: skip
"""A character property's code and value, from the [MS-DOC] specification."""
_STRIKE, _FONT, _SYMBOL = b"\x37\x08\x01", b"\x4f\x4a", b"\x09\x6a"
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, 0, 3)
_PAGE = 512
_FORMAT_PAGES, _FONT_TABLE = 0xFA, 0x112
"""Where the file's header points to them."""
NOTE = "left out: any comments, headers, footers, drawings and equations; save it as docx to have them"


def prepare(data: bytes) -> Prepared:
    container = CompDoc(data, logfile=io.StringIO(), ignore_workbook_corruption=True)
    main = container.get_named_stream("WordDocument")
    table = container.get_named_stream("1Table" if main[11] & 2 else "0Table")
    if main[11] & 1 or not table:  # It is encrypted or older, as anydoc will say.
        return Prepared(data, [NOTE])
    pages, fonts = _format_pages(main, table), _symbol_fonts(main, table)
    wanted = {
        each
        for page in pages
        for _, properties in _formats(page)
        for each in properties
        if each in _KINDS or each[:2] == _SYMBOL or (each[:2] == _FONT and each[2:] in fonts)
    }
    flags = {each: _flags(data, pages, each) for each in sorted(wanted)}

    def written(char: str, is_struck: bool) -> str:
        found = [each for each, has in flags.items() if next(has, False)]
        if symbol := next((each for each in found if each[:2] == _SYMBOL), None):
            char = in_font(symbol[4:].decode("utf-16-le", "replace"), fonts.get(symbol[2:4], ""))
        elif font := next((each for each in found if each[:2] == _FONT), None):
            char = in_font(char, fonts[font[2:]])
        return marked(char, [_KINDS[each] for each in found if each in _KINDS] + ["struck"] * is_struck)

    return Prepared(data, [NOTE], run=lambda text, is_struck: "".join(written(c, is_struck) for c in text))


def _flags(data: bytes, pages: list[bytes], wanted: bytes) -> Iterator[bool]:
    """For each character of the document in turn, whether it has this property."""
    for page in pages:
        copy = bytearray(page)
        for start, properties in _formats(page):
            plain = b"\x03" + _STRIKE if wanted in properties else b"\x00"
            copy[start : start + len(plain)] = plain
        data = data.replace(page, copy)
    flags: list[bool] = []

    def record(text: str, is_struck: bool) -> str:
        flags.extend([is_struck] * len(text))
        return text

    Writer(anydoc.to_document(data, "doc"), Prepared(data, run=record))
    return iter(flags)


def _format_pages(main: bytes, table: bytes) -> list[bytes]:
    start, length = struct.unpack_from("<II", main, _FORMAT_PAGES)
    count = max(0, (length - 4) // 8)
    numbers = struct.unpack_from(f"<{count}I", table, start + 4 * (count + 1))
    return [page for number in numbers if len(page := main[number * _PAGE : (number + 1) * _PAGE]) == _PAGE]


def _symbol_fonts(main: bytes, table: bytes) -> dict[bytes, str]:
    """By their numbers, as a property holds them."""
    (start,) = struct.unpack_from("<I", main, _FONT_TABLE)
    fonts, at = {}, start + 4
    for number in range(struct.unpack_from("<H", table, start)[0]):
        entry, at = table[at + 40 : at + 1 + table[at]], at + 1 + table[at]
        name = entry.decode("utf-16-le", "replace").partition("\0")[0]
        if in_font("m", name) != "m":
            fonts[struct.pack("<H", number)] = name
    return fonts


def _formats(page: bytes) -> Iterator[tuple[int, list[bytes]]]:
    """Where each character format starts on its page, and its properties."""
    runs = page[-1]
    for start in {2 * offset for offset in page[4 * (runs + 1) :][:runs] if offset}:
        at, end, properties = start + 1, min(start + 1 + page[start], _PAGE), []
        while at + 3 <= end:
            length = 2 + (_OPERAND_BYTES[page[at + 1] >> 5] or 1 + page[at + 2])
            properties.append(page[at : at + length])
            at += length
        yield start, properties
