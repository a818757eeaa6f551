"""Word documents, as they read with tracked changes accepted."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from lxml import etree

from envopt.compiler.content import Content
from envopt.compiler.readers.limits import check_office
from envopt.compiler.readers.outline import Outline
from envopt.core.tables import Grid

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_LEFT_OUT = (f"{W}del", f"{W}moveFrom", f"{W}pPr", _FALLBACK)
_MARKS = {f"{W}tab": "\t", f"{W}br": "\n", f"{W}cr": "\n", f"{W}noBreakHyphen": "-"}
_SIDE_PARTS = re.compile(r"/word/(footnotes|endnotes|comments|header|footer)\d*\.xml")


def read(path: Path) -> Content:
    check_office(path)
    document = docx.Document(str(path))
    styles = {style.style_id: style.name or "" for style in document.styles}
    outline = Outline()
    caption = ""
    tables = 0
    for element in _children(document.element.body, f"{W}p", f"{W}tbl"):
        if element.tag == f"{W}tbl":
            tables += 1
            outline.table(_grid(element), f"table {tables}", caption)
            continue
        text, style = _text(element), styles.get(_setting(element, "pPr", "pStyle"), "")
        caption = text if style.lower() == "caption" else ""
        level = _level(element, style)
        if level is not None:
            outline.heading(level, text)
        elif text.strip() and (style.startswith("List") or element.find(f"{W}pPr/{W}numPr") is not None):
            depth = _setting(element, "pPr", "numPr", "ilvl") or "0"
            outline.paragraph("  " * min(int(depth), 8) + f"- {text}")
        else:
            outline.paragraph(text)
    _add_side_parts(outline, document)
    if next(document.element.iter(f"{W}del", f"{W}ins"), None) is not None:
        outline.content.notes.append("has tracked changes; read as if they were accepted")
    return outline.finish()


def _children(parent: Any, *tags: str) -> Iterator[Any]:
    """Children with these tags, also through the wrappers of forms and tracked insertions."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _LEFT_OUT:
            yield from _children(child, *tags)


def _text(element: Any) -> str:
    if element.tag == f"{W}t":
        return element.text or ""
    if element.tag in (f"{W}footnoteReference", f"{W}endnoteReference"):
        return f"[{element.get(f'{W}id')}]"
    parts = (_text(child) + "\n" * (child.tag == f"{W}p") for child in element if child.tag not in _LEFT_OUT)
    text = _MARKS.get(element.tag) or "".join(parts)
    is_number = element.tag == f"{W}r" and text[:1].isdigit()
    return f"^{text}" if is_number and _setting(element, "rPr", "vertAlign") == "superscript" else text


def _setting(element: Any, *steps: str, absent: str = "") -> str:
    found = element.find("/".join(W + step for step in steps))
    return absent if found is None else str(found.get(f"{W}val", ""))


def _level(paragraph: Any, style: str) -> int | None:
    if style == "Title":
        return 0
    if named := re.fullmatch(r"heading (\d)", style, re.IGNORECASE):
        return int(named[1])
    level = _setting(paragraph, "pPr", "outlineLvl")
    return int(level) + 1 if level.isdigit() and level != "9" else None


def _grid(table: Any) -> Grid:
    rows: list[list[str]] = []
    merged: dict[tuple[int, int], tuple[int, int]] = {}
    tops: dict[int, int] = {}
    for row in _children(table, f"{W}tr"):
        cells = [""] * min(int(_setting(row, "trPr", "gridBefore") or 0), 63)
        for cell in _children(row, f"{W}tc"):
            span = min(int(_setting(cell, "tcPr", "gridSpan") or 1), 63)
            left = len(cells)
            if _setting(cell, "tcPr", "vMerge", absent="restart") == "restart" or left not in tops:
                tops[left] = len(rows)
            if span > 1 or tops[left] < len(rows):
                merged[tops[left], left] = (len(rows), left + span - 1)
            cells += [_text(cell).strip(), *[""] * (span - 1)]
        rows.append(cells)
    return Grid("", rows, [(*start, *end) for start, end in merged.items()])


def _add_side_parts(outline: Outline, document: Any) -> None:
    found: dict[str, list[str]] = {}
    for part in document.part.package.iter_parts():
        if kind := _SIDE_PARTS.fullmatch(str(part.partname)):
            for item in etree.fromstring(part.blob, etree.XMLParser(resolve_entities=False)):
                label = item.get(f"{W}author") or item.get(f"{W}id")
                if text := _text(item).strip():
                    found.setdefault(kind[1], []).append(f"[{label}] {text}" if label else text)
    for kind_name, texts in found.items():
        outline.heading(0, kind_name.capitalize())
        for text in dict.fromkeys(texts):
            outline.paragraph(text)
