"""Text documents: docx, doc, odt, rtf and epub, parsed by anydoc on this machine."""

import codecs
import re
from collections.abc import Callable
from pathlib import Path

import anydoc

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers import html, text
from envopt.compiler.readers.office import doc, docx, odt, rtf
from envopt.compiler.readers.office.blocks import Prepared, Writer
from envopt.compiler.readers.office.marks import notes_on
from envopt.compiler.readers.office.package import Package
from envopt.core.grid import ZIP_MAGIC
from envopt.core.tables import OLE_MAGIC

_ENCRYPTED = "encrypted; save a copy without the password"


def read(path: Path) -> Content:
    """By what the file is, since many a .doc is RTF, a web page or plain text."""
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
    kind = anydoc.format_from_bytes(data)
    if kind not in _PREPARE:
        if data.startswith(OLE_MAGIC):
            raise Unreadable(_ENCRYPTED)
        if (
            b"\0\1" in data[:4096]
            or data.startswith(ZIP_MAGIC)
            or path.suffix.lower() not in (".doc", ".rtf")
        ):
            raise Unreadable("damaged, or of an unknown kind; save it as docx")
        return html.read(path) if re.match(rb"\W*<", data) else text.read(path)
    prepared = _PREPARE[kind](data)
    try:
        writer = Writer(anydoc.to_document(prepared.data, kind), prepared)
    except anydoc.EncryptedError as error:
        raise Unreadable(_ENCRYPTED) from error
    content = writer.outline.finish()
    if writer.pictures and not content.passages:
        raise Unreadable("it holds only pictures")
    content.notes += notes_on("".join(passage.text for passage in content.passages))
    content.notes += dict.fromkeys(prepared.notes)
    if writer.pictures:
        content.notes.append(f"left out: pictures and embedded objects ({writer.pictures})")
    return content


def _prepare_book(data: bytes) -> Prepared:
    package = Package(data)
    styles = b"".join(part for name, part in package.parts.items() if name.endswith(".css"))
    raised = re.findall(rb"\.([\w-]+)\s*\{[^{}]*(?:vertical-align: *super|\btop: *-)", styles)
    classed = rb'span\b(?=[^>]*class="[^"]*\b(?:%b)\b)' % b"|".join(raised or [b"(?!)"])
    for name, part in package.parts.items():
        if name.endswith(("html", "htm")):
            for start, kind in ((rb"sup\b", "raised"), (classed, "raised"), (rb"ins\b", "inserted")):
                mark = rf"\g<1>&#x27E6;{kind}: \g<2>&#x27E7;".encode()
                part = re.sub(rb"(<%b[^>]*>(?:<a\b[^>]*>)?)([^<]+)" % start, mark, part)
            package.parts[name] = part
    return Prepared(package.packed())


_PREPARE: dict[anydoc.Format | None, Callable[[bytes], Prepared]] = {
    "docx": docx.prepare,
    "doc": doc.prepare,
    "odt": odt.prepare,
    "rtf": rtf.prepare,
    "epub": _prepare_book,
}
