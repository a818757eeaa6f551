"""PowerPoint decks: a passage a slide with its notes and comments; tables and the data of charts.

anydoc is not used for them, because it does not tell which slide a text is on.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anydoc
from lxml import etree

from envopt.compiler.content import Content
from envopt.compiler.readers.limits import check_office
from envopt.compiler.readers.office.charts import chart_tables, chart_title
from envopt.compiler.readers.office.marks import in_font, marked, tidy
from envopt.compiler.readers.office.package import Package, attribute, packed, tag
from envopt.compiler.readers.outline import Outline
from envopt.core.grid import Grid

_YES, _NO = ("1", "true"), ("0", "false")
_WORD = b'<document xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><body><p>%b</p></body></document>'


def read(path: Path) -> Content:
    check_office(path)
    package, outline = Package(path.read_bytes()), Outline()
    main = next(name for kind, name in package.links("").values() if kind == "officeDocument")
    links, pictured = package.links(main), []
    for number, entry in enumerate(package.tree(main).iterfind("{*}sldIdLst/*"), 1):
        name = next(links[value][1] for key, value in entry.items() if key.endswith("}id"))
        slide = _Slide(package, name, outline, f"slide {number}")
        slide.write()
        pictured += [str(number)] * (slide.root.find(".//{*}pic") is not None)
    if pictured:
        outline.content.notes.append(
            f"left out: the pictures and embedded objects on slide {', '.join(pictured)}"
        )
    return outline.finish()


class _Slide:
    def __init__(self, package: Package, name: str, outline: Outline, location: str) -> None:
        self.package, self.outline, self.location = package, outline, location
        self.root, self.links = package.tree(name), package.links(name)
        self.is_hidden = self.root.get("show") in _NO

    def write(self) -> None:
        shapes = list(_shapes(self.root.find("{*}cSld/{*}spTree")))
        title = next((shape for shape in shapes if _role(shape) in ("title", "ctrTitle")), None)
        heading = ("" if title is None else _text(title).strip()) or self.location.capitalize()
        self.outline.heading(1, marked(heading, ["hidden"] * self.is_hidden), self.location)
        for shape in (shape for shape in shapes if shape is not title):
            is_hidden = any(
                attribute(each.find("*/{*}cNvPr"), "hidden") in _YES
                for each in (shape, *shape.iterancestors())
            )
            self._write_shape(shape, ["hidden"] * (self.is_hidden or is_hidden))
        for kind, name in self.links.values():
            if kind == "notesSlide":
                bodies = (shape for shape in self.package.tree(name).iter("{*}sp") if _role(shape) == "body")
                self._say("Notes: ", "\n".join(map(_text, bodies)))
            elif kind == "comments":
                for comment in self.package.tree(name):
                    self._say("Comment: ", comment.findtext("{*}text") or _text(comment))

    def _write_shape(self, shape: Any, kinds: list[str]) -> None:
        if (table := shape.find(".//{*}tbl")) is not None:
            self.outline.table(_grid(table), self.location, "Hidden table" * bool(kinds))
        elif (chart := self._linked(shape.find(".//{*}chart"), "id")) is not None:
            tables = chart_tables(chart)
            for rows in tables:
                self.outline.table(Grid("", rows), self.location, marked(chart_title(chart), kinds))
            if not tables:
                self.outline.content.notes.append(f"left out: a chart on {self.location}, of an unknown kind")
        else:
            diagram = self._linked(shape.find(".//{*}relIds"), "dm")
            self._say("", marked(_text(shape if diagram is None else diagram), kinds))

    def _linked(self, element: Any, key: str) -> Any:
        link = self.links.get(attribute(element, key))
        return self.package.tree(link[1]) if link else None

    def _say(self, label: str, text: str) -> None:
        if text.strip():
            self.outline.paragraph(label + text, self.location)


def _shapes(parent: Any) -> Iterator[Any]:
    """From the top down. Those placed by the layout come first, in the file's order."""

    def corner(shape: Any) -> list[int]:
        return [int(attribute(shape.find(".//{*}xfrm/{*}off"), axis, "0")) for axis in "yx"]

    for shape in sorted(parent, key=corner):
        if tag(shape) in ("grpSp", "AlternateContent", "Choice"):
            yield from _shapes(shape)
        elif tag(shape) in ("sp", "graphicFrame"):
            yield shape


def _role(shape: Any) -> str:
    return attribute(shape.find("*/{*}nvPr/{*}ph"), "type")


def _text(element: Any) -> str:
    paragraphs = (tidy("".join(map(_run, paragraph))) for paragraph in element.iter("{*}p"))
    return "\n".join(filter(None, paragraphs))


def _run(run: Any) -> str:
    if tag(run) == "br":
        return "\n"
    if (equation := run.find(".//{*}oMath")) is not None:
        document = packed({"word/document.xml": _WORD % etree.tostring(equation)})
        return anydoc.to_markdown_bytes(document, "docx").strip()
    look = run.find("{*}rPr")
    shift = float(attribute(look, "baseline", "0").rstrip("%"))
    kinds = ["struck"] * (attribute(look, "strike", "noStrike") != "noStrike")
    kinds += ["raised" if shift > 0 else "lowered"] * bool(shift)
    text = in_font(run.findtext("{*}t") or "", attribute(run.find("{*}rPr/{*}latin"), "typeface"))
    signs = attribute(run.find("{*}rPr/{*}sym"), "typeface")
    return marked("".join(in_font(c, signs) if "\uf000" <= c <= "\uf0ff" else c for c in text), kinds)


def _grid(table: Any) -> Grid:
    grid = Grid("", [])
    for top, row in enumerate(table.iterfind("{*}tr")):
        cells = row.findall("{*}tc")
        grid.rows.append([_text(cell) for cell in cells])
        for left, cell in enumerate(cells):
            height, width = int(cell.get("rowSpan", 1)), int(cell.get("gridSpan", 1))
            if height * width > 1 and not any(cell.get(key) in _YES for key in ("hMerge", "vMerge")):
                grid.merged.append((top, left, top + height - 1, left + width - 1))
    return grid
