"""What stands on a workbook's sheets outside their cells: comments and text boxes."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from envopt.compiler.content import Content, Passage
from envopt.compiler.shaping.lines import column_letters
from envopt.core.cell_formats import open_xls, sheet_parts
from envopt.core.grid import ZIP_MAGIC

Remarks = Iterator[tuple[str, str, str, str]]
"""The kind, sheet, cell and text of each. The cell is "" where it is not known."""


def add_remarks(content: Content, data: bytes) -> None:
    try:
        for kind, sheet, cell, text in _in_zip(data) if data.startswith(ZIP_MAGIC) else _in_xls(data):
            if text.strip():
                place = f"{sheet}!{cell}" if cell else sheet
                content.passages.append(Passage(f"{kind} at {place}: {text.strip()}", sheet, place))
    except (LookupError, ValueError, ParseError):
        content.notes.append("comments and text boxes, if it has any, are left out")


def _in_zip(data: bytes) -> Remarks:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "content.xml" in archive.namelist():
            yield from _in_ods(archive.read("content.xml"))
            return
        for sheet, part in sheet_parts(archive).items():
            # A thread is saved a second time as a plain comment, after a notice for older programs.
            threads = [x for tree in _related(archive, part, "threadedComment") for x in tree]
            yield from (("Comment", sheet, x.get("ref", ""), x.findtext("{*}text", "")) for x in threads)
            for tree in _related(archive, part, "comments"):
                for comment in tree.iterfind(".//{*}comment"):
                    if (cell := comment.get("ref", "")) not in (thread.get("ref") for thread in threads):
                        yield "Comment", sheet, cell, _text(comment)
            for anchor in (x for tree in _related(archive, part, "drawing") for x in tree):
                column, row = (anchor.findtext(f".//{{*}}from/{{*}}{name}") for name in ("col", "row"))
                cell = f"{column_letters(int(column))}{int(row) + 1}" if column and row else ""
                for box in anchor.iterfind(".//{*}txBody"):
                    yield "Text box", sheet, cell, "\n".join(map(_text, box.iterfind("{*}p")))


def _related(archive: zipfile.ZipFile, part: str, kind: str) -> Iterator[Element]:
    folder, name = posixpath.split(part)
    if (links := f"{folder}/_rels/{name}.rels") in archive.namelist():
        for link in fromstring(archive.read(links)):
            if link.attrib["Type"].endswith(f"/{kind}"):
                target = posixpath.normpath(posixpath.join(f"/{folder}", link.attrib["Target"]))
                yield fromstring(archive.read(target[1:]))


def _text(element: Element) -> str:
    return "".join(run.text or "" for run in element.iterfind(".//{*}t"))


def _in_ods(xml: bytes) -> Remarks:
    if b":annotation" not in xml and b"<draw:" not in xml:
        return
    for table in fromstring(xml).iterfind(".//{*}table"):
        sheet = next(value for key, value in table.items() if key.endswith("}name"))
        for kind, tag in (("Comment", "annotation"), ("Text box", "text-box"), ("Text box", "custom-shape")):
            for box in table.iterfind(f".//{{*}}{tag}"):
                yield kind, sheet, "", "\n".join("".join(line.itertext()) for line in box.iterfind("{*}p"))


def _in_xls(data: bytes) -> Remarks:
    for sheet in open_xls(data).sheets():
        for (row, column), note in sheet.cell_note_map.items():
            yield "Comment", sheet.name, f"{column_letters(column)}{row + 1}", note.text
