"""PDFs: the text of each page as it is printed, and the tables that are sure."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from liteparse import LiteParse, ParsedPage, ParseError

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers.limits import MAX_PAGES
from envopt.compiler.readers.outline import Outline
from envopt.compiler.readers.pdf_tables import Placed, sure_tables
from envopt.compiler.readers.scans import Scans, page_list, read_pdf_scans
from envopt.compiler.shaping.page_tables import MARGIN_LINES, PageTable, page_tables
from envopt.compiler.shaping.pages import PrintedLine, printed_lines

_OPTIONS: dict[str, Any] = {
    "ocr_enabled": False,  # Its own OCR downloads language data.
    "quiet": True,
    "max_pages": MAX_PAGES,
    "extract_blocks": True,
    "extract_annotations": True,
    "extract_form_fields": True,
    "extract_links": False,
    "keep_headers_footers": True,
    "preserve_very_small_text": True,
}
_PARAGRAPH_GAP = 1.6
"""In line heights."""
_SPARSE_LETTERS = 150
"""A page with fewer may be a scan that was given a stamp or a page number."""


@dataclass
class _Page:
    number: int
    lines: list[PrintedLine]
    remarks: list[str]
    """What a viewer shows beside the print: comments, and the fields of a form."""
    is_sparse: bool
    has_picture: bool


def read(path: Path) -> Content:
    data = path.read_bytes()
    pages = [_page(page) for page in _parse(data)]
    scans = read_pdf_scans(data, [page.number for page in pages if page.is_sparse])
    content = _content(pages, scans)
    if not content.passages:
        raise Unreadable(
            f"scanned: {next(iter(scans.failures))}" if scans.failures else "its pages are blank"
        )
    content.notes += scans.notes()
    if pictured := [page.number for page in pages if page.has_picture and not page.is_sparse]:
        content.notes.append(f"left out: the pictures on {page_list(pictured)}")
    return content


def _parse(data: bytes) -> Iterator[ParsedPage]:
    start = data.find(b"%PDF-", 0, 1024)
    if start < 0:  # The library would hand other formats to a converter.
        raise Unreadable("damaged: not a whole PDF")
    data = data[start:]
    try:
        for batch in LiteParse(**_OPTIONS).parse_batches(data, 50):
            if batch.total_pages > MAX_PAGES:
                raise Unreadable(f"too large: {batch.total_pages:,} pages, and the limit is {MAX_PAGES:,}")
            yield from (_turned_back(page, data) for page in batch.result.pages)
    except ParseError as error:
        locked = re.search("password|security", str(error), re.IGNORECASE)
        raise Unreadable(
            "encrypted; save a copy without the password" if locked else "damaged: not a whole PDF"
        ) from error


def _turned_back(page: ParsedPage, data: bytes) -> ParsedPage:
    """On a page that is upside down, letters come in the wrong order."""
    if 2 * sum(round(item.rotation) == 180 for item in page.text_items) <= len(page.text_items):
        return page
    turn = [(page.page_num, 180)]
    return (
        LiteParse(**_OPTIONS, target_pages=str(page.page_num), page_orientation_corrections=turn)
        .parse(data)
        .pages[0]
    )


def _page(page: ParsedPage) -> _Page:
    figures = [block.bbox for block in page.blocks or () if block.kind == "figure" and block.bbox]
    return _Page(
        page.page_num,
        printed_lines(page),
        _remarks(page),
        is_sparse=len(re.sub(r"\W+", "", page.text)) < _SPARSE_LETTERS,
        has_picture=sum(box.width * box.height for box in figures) > 0.1 * page.width * page.height,
    )


def _remarks(page: ParsedPage) -> list[str]:
    remarks = []
    for entry in page.form_fields or ():
        name = entry.alternate_name or entry.name
        if entry.type == "checkbox":
            remarks.append(f"{'☑' if entry.checked else '☐'} {name}")
        elif entry.type == "radio":
            remarks += [f"{name}: {entry.export_value}"] * bool(entry.checked)
        elif entry.value and entry.value not in page.text:
            remarks.append(f"{name}: {entry.value}")
    for note in page.annotations or ():
        if note.contents and note.subtype.lower() not in ("link", "widget", "popup"):
            remarks.append(f"Comment{f' by {note.title}' if note.title else ''}: {note.contents}")
    return remarks


def _content(pages: list[_Page], scans: Scans) -> Content:
    tops = Counter(line.text for page in pages for line in page.lines[:MARGIN_LINES])
    running = {text for text, count in tops.items() if count > max(2, len(pages) / 4)}
    outline = Outline()
    parts: list[Placed] = []
    for page in pages:
        location, written = f"page {page.number}", 0
        outline.end_passage()
        for table in page_tables(page.lines):
            above, written = page.lines[written : table.start], table.end
            _write(outline, above, location, running)
            header = [*table.caption, " | ".join(table.header)] if table.header else []
            outline.paragraph("\n".join([*header, *map(_row_text, table.rows)]), location, "\n\n")
            title = _title(outline, [line for line in above if line.text not in running], table)
            parts.append(Placed(table, title, page.number, page.number, len(page.lines) - table.end))
        _write(outline, page.lines[written:], location, running)
        outline.paragraph("\n".join(page.remarks), location, "\n\n")
        scans.write(outline, page.number)
    outline.content.tables = sure_tables(parts)
    return outline.finish()


def _write(outline: Outline, lines: list[PrintedLine], location: str, running: set[str]) -> None:
    for is_heading, run in groupby(lines, lambda line: line.is_heading and line.text not in running):
        first, *others = run
        text = first.text
        for above, line in zip([first, *others], others, strict=False):
            text += ("\n\n" if line.drop(above) > _PARAGRAPH_GAP and not is_heading else "\n") + line.text
        if is_heading and len(text) < 200 and not text.endswith("."):
            outline.heading(-round(first.height), text, location)  # The larger the print, the further out.
        else:
            for paragraph in text.split("\n\n"):
                outline.paragraph(paragraph, location, "\n\n")


def _row_text(cells: list[str]) -> str:
    return " | ".join(cells).strip() if any(cells[1:]) else f"{cells[0]} |"


def _title(outline: Outline, above: list[PrintedLine], table: PageTable) -> str:
    """Its heading, and the last lines before it, which usually say what it shows and in which unit."""
    lead = " ".join(line.text for line in above[-2:] if line.text not in outline.path)
    return " / ".join(filter(None, [outline.path, lead.rpartition(". ")[2], *table.caption]))
