"""PDFs and pictures of pages: the text of each page as it is printed, and the tables that are sure."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from liteparse import LiteParse, ParsedPage, ParseError

from envopt.compiler.content import Column, Content, Table, Unreadable
from envopt.compiler.readers.limits import MAX_PAGES
from envopt.compiler.readers.outline import Outline
from envopt.compiler.shaping.lines import Line
from envopt.compiler.shaping.names import sql_name
from envopt.compiler.shaping.page_tables import PageTable, page_tables
from envopt.compiler.shaping.pages import PrintedLine, printed_lines
from envopt.compiler.shaping.totals import find_totals
from envopt.compiler.shaping.typed import typed_table
from envopt.compiler.shaping.values import Style

_MARGIN_LINES = 2
"""So many lines at the top and the foot of a page may be a running header or a page number."""
_PARAGRAPH_GAP = 1.6


@dataclass
class Page:
    number: int
    lines: list[PrintedLine]
    remarks: list[str] = field(default_factory=list)
    """What a viewer shows beside the print: comments, and the fields of a form."""

    @property
    def location(self) -> str:
        return f"page {self.number}"


@dataclass
class _Found:
    table: PageTable
    title: str
    first_page: int
    last_page: int
    reaches_foot: bool


def read(path: Path) -> Content:
    pages = [Page(page.page_num, printed_lines(page), _remarks(page)) for page in _parse(path.read_bytes())]
    if not any(page.lines for page in pages):
        raise Unreadable("no text: a scanned PDF; run OCR on it first")
    content = _content(pages)
    if blank := [str(page.number) for page in pages if not page.lines]:
        content.notes.append(
            f"no text on page {', '.join(blank[:20])}{', …' * (len(blank) > 20)}: scanned or blank"
        )
    return content


def _parser(**options: Any) -> LiteParse:
    """Its own OCR stays off, because that downloads language data."""
    return LiteParse(ocr_enabled=False, quiet=True, max_pages=MAX_PAGES, **options)


def _parse(data: bytes) -> Iterator[ParsedPage]:
    if b"%PDF-" not in data[:1024]:  # The library would hand other formats to a converter.
        raise Unreadable("damaged: not a whole PDF")
    parser = _parser(
        extract_blocks=True,
        extract_annotations=True,
        extract_form_fields=True,
        extract_links=False,
        keep_headers_footers=True,
        preserve_very_small_text=True,
    )
    try:
        for batch in parser.parse_batches(data[data.index(b"%PDF-") :], 50):
            if batch.total_pages > MAX_PAGES:
                raise Unreadable(f"too large: {batch.total_pages:,} pages, and the limit is {MAX_PAGES:,}")
            yield from batch.result.pages
    except ParseError as error:
        locked = re.search("password|security", str(error), re.IGNORECASE)
        raise Unreadable(
            "encrypted; save a copy without the password" if locked else "damaged: not a whole PDF"
        ) from error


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


def _content(pages: list[Page]) -> Content:
    tops = Counter(line.text for page in pages for line in page.lines[:_MARGIN_LINES])
    running = {text for text, count in tops.items() if count > max(2, len(pages) / 4)}
    outline = Outline()
    found: list[_Found] = []
    for page in pages:
        outline.end_passage()
        written = 0
        for table in page_tables(page.lines):
            above = page.lines[written : table.start]
            _write(outline, above, page.location, running)
            header = [*table.caption, " | ".join(table.header)] if table.header else []
            outline.paragraph("\n".join([*header, *map(_row_text, table.rows)]), page.location, "\n\n")
            _collect(found, table, _title(outline, above, table), page)
            written = table.end
        _write(outline, page.lines[written:], page.location, running)
        outline.paragraph("\n".join(page.remarks), page.location, "\n\n")
    sure = [each for each in found if each.table.header and each.table.is_clean and len(each.table.rows) > 1]
    outline.content.tables = [table for each in sure for table in _typed(each)]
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


def _collect(found: list[_Found], table: PageTable, title: str, page: Page) -> None:
    """A table at the top of a page may go on from the page before, under the same header or under none."""
    reaches_foot = len(page.lines) - table.end <= _MARGIN_LINES
    last = found[-1] if found else None
    if not (
        last
        and last.reaches_foot
        and last.last_page == page.number - 1
        and table.start <= _MARGIN_LINES
        and table.header in ([], last.table.header)
        and (not table.header or not table.start or title == last.title)
    ):
        found.append(_Found(table, title, page.number, page.number, reaches_foot))
        return
    columns = last.table.columns
    fits = len(columns) == len(table.columns) and all(
        a[0] < b[1] and b[0] < a[1] for a, b in zip(columns, table.columns, strict=True)
    )
    last.table.is_clean &= table.is_clean and (fits or bool(table.header))
    last.table.rows += table.rows
    last.last_page, last.reaches_foot = page.number, reaches_foot


def _typed(found: _Found) -> list[Table]:
    """The rows as they are printed. Only a last row that adds up all others is kept apart."""
    header, rows = found.table.header, found.table.rows
    names = [sql_name(text) or "item" for text in header]
    if "(" in header[0] or len(header[0].split()) > 3:  # It gives a unit or a period, and names no column.
        names[0] = "item"
    columns = [Column(name, text) for name, text in zip(names, header, strict=True)]
    table, _ = typed_table(columns, list(zip(*rows, strict=True)), Style("."))
    first, last = found.first_page, found.last_page
    table.name, table.title = f"page_{first}", found.title
    table.location = f"page {first}" if first == last else f"pages {first}-{last}"
    totals, _ = find_totals(
        [Line(at, row, len(row) - row.count(""), False) for at, row in enumerate(rows)], "."
    )
    if totals == [len(rows) - 1] and all(any(row[1:]) for row in rows):
        total = Table(
            f"{table.name}_totals",
            table.columns,
            [table.rows.pop()],
            table.title,
            [],
            table.location,
            "totals",
        )
        return [table, total]
    return [table]
