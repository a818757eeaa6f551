"""Web pages: the text that a reader sees, and their tables."""

import re
from pathlib import Path
from typing import Any

from lxml import etree

from envopt.compiler.content import Content
from envopt.compiler.readers.office.marks import marked, tidy
from envopt.compiler.readers.outline import Outline
from envopt.compiler.readers.text import load_text
from envopt.core.grid import Grid

MAX_SPAN = 100
_UNSEEN = frozenset(["script", "style", "template", "svg", "noscript"])
_HIDDEN = re.compile(r"display:\s*none")
_MARKS = {"del": ["struck"], "s": ["struck"], "strike": ["struck"], "ins": ["inserted"], "sup": ["raised"]}
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        """address article aside blockquote body br caption dd details div dl dt fieldset figcaption figure
        footer form h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section summary table td th
        title tr ul""",
    )
)


def read(path: Path) -> Content:
    text, notes = load_text(path)
    outline = Outline()
    root = _parse(text)
    if root is not None:
        words: list[str] = []
        _walk(root, words, outline)
        _flush(words, outline)
    outline.content.notes += notes
    return outline.finish()


def visible_text(markup: str) -> str:
    root = _parse(markup)
    return "" if root is None else _text(root)


def _parse(markup: str) -> Any:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    return etree.fromstring(markup.encode(errors="replace"), parser) if markup.strip() else None


def _walk(element: Any, words: list[str], outline: Outline | None) -> None:
    """Gather text in `words`. With an outline, headings and tables go there, after the text before them."""
    tag = element.tag
    if tag in _UNSEEN or not isinstance(tag, str):
        return
    if tag == "span" and _HIDDEN.search(element.get("style", "")):
        return  # A key to sort by, which would run into the value. A hidden block is a tab or a fold.
    if outline and (tag == "pre" or re.fullmatch("h[1-6]", tag) or _is_data_table(element)):
        _flush(words, outline)
        if tag == "table":
            caption = element.find("caption")
            place = f"line {element.sourceline}"
            outline.table(_grid(element), place, "" if caption is None else _text(caption))
        elif tag == "pre":
            outline.paragraph("".join(element.itertext()))
        else:
            outline.heading(int(tag[1]), _text(element), f"line {element.sourceline}")
        return
    edge = " " if tag in ("td", "th") else "\n" * (tag in _BLOCKS)
    start, _, end = marked("\0", _MARKS.get(tag, ())).partition("\0")
    words += [edge, "- " * (tag == "li"), start, _spaced(element.text)]
    for child in element:
        _walk(child, words, outline)
        words.append(_spaced(child.tail))
    words += [end, edge]


def _spaced(text: str | None) -> str:
    return (text or "").replace("\n", " ")


def _lines(words: list[str]) -> list[str]:
    return [line for raw in tidy("".join(words)).split("\n") if (line := " ".join(raw.split()))]


def _flush(words: list[str], outline: Outline) -> None:
    for line in _lines(words):
        outline.paragraph(line)
    words.clear()


def _text(element: Any) -> str:
    words: list[str] = []
    _walk(element, words, None)
    return "\n".join(_lines(words))


def _is_data_table(element: Any) -> bool:
    """Not one that only lays out the page."""
    return element.tag == "table" and next(element.iterdescendants("table", "h1", "h2"), None) is None


def _grid(table: Any) -> Grid:
    grid = Grid("", [])
    busy: dict[int, int] = {}  # For each column, the last row that a cell from above covers.
    for top, row in enumerate(table.iter("tr")):
        cells: list[str] = []
        for cell in row.iter("td", "th"):
            while busy.get(len(cells), -1) >= top:
                cells.append("")
            left, width, height = len(cells), _span(cell, "colspan"), _span(cell, "rowspan")
            cells += [_text(cell), *[""] * (min(width, MAX_SPAN) - 1)]
            if width * height > 1:
                grid.merged.append((top, left, top + height - 1, len(cells) - 1))
                busy |= dict.fromkeys(range(left, len(cells)), top + height - 1)
        grid.rows.append(cells)
    return grid


def _span(cell: Any, name: str) -> int:
    digits = re.match(r"\s*([1-9][0-9]{0,4})", cell.get(name, ""))
    return int(digits[1]) if digits else 1
