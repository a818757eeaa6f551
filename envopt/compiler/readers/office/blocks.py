"""A document as anydoc parses it, written into an outline."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import anydoc

from envopt.compiler.readers.office.marks import marked, tidy
from envopt.compiler.readers.outline import Outline
from envopt.core.grid import Grid

_ROMAN = dict(
    zip(
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        strict=True,
    )
)


def struck(text: str, is_struck: bool) -> str:
    return marked(text, ["struck"] * is_struck)


@dataclass
class Prepared:
    """A file with what anydoc would drop or run together written into its text."""

    data: bytes
    notes: list[str] = field(default_factory=list)
    sides: dict[str, list[str]] = field(default_factory=dict)
    """Comments, headers and footers, by the heading that they get after the text."""
    captions: set[str] = field(default_factory=set)
    run: Callable[[str, bool], str] = struck
    """Writes each run of text in turn, given whether it is struck."""


class Writer:
    def __init__(self, document: anydoc.Document, prepared: Prepared) -> None:
        self.outline = Outline()
        self.pictures = 0
        self._prepared = prepared
        self._note_numbers = {note.id: number for number, note in enumerate(document.notes, 1)}
        self._tables = 0
        self._caption = ""
        self._write(document.blocks)
        sides: dict[str, list[str]] = {}
        for number, note in enumerate(document.notes, 1):
            sides.setdefault(f"{note.kind.capitalize()}s", []).append(f"[{number}] {self._text(note.blocks)}")
        for heading, texts in (sides | prepared.sides).items():
            if kept := [text for text in dict.fromkeys(map(tidy, texts)) if text.strip()]:
                self.outline.heading(0, heading)
                self.outline.paragraph("\n".join(kept))

    def _write(self, blocks: list[anydoc.Block]) -> None:
        for block in blocks:
            text = ""
            if block.kind == "heading":
                self.outline.heading(block.level or 1, self._text([block]))
            elif block.table and block.table.kind == "data":
                self._tables += 1
                self.outline.table(self._grid(block.table), f"table {self._tables}", self._caption)
            else:
                self.outline.paragraph(text := self._text([block]))
            self._caption = text if text in self._prepared.captions else ""

    def _text(self, blocks: list[anydoc.Block]) -> str:
        return "\n".join(line for block in blocks for line in self._lines(block) if line.strip())

    def _lines(self, block: anydoc.Block) -> Iterator[str]:
        if block.list:
            for number, item in enumerate(block.list.items, block.list.start):
                label = item.marker_label or _label(block.list.marker, number)
                yield f"{label} " + self._text(item.blocks).replace("\n", "\n  ")
        elif block.table:
            yield from (" | ".join(filter(None, row)) for row in self._grid(block.table).rows)
        elif block.blocks:
            yield self._text(block.blocks)
        elif block.kind == "math":
            yield f"${block.text}$"
        else:
            yield tidy(self._inline(block.content or ())) or block.text or ""

    def _inline(self, inlines: Iterable[anydoc.Inline]) -> str:
        parts = []
        for inline in inlines:
            if inline.kind == "text":
                parts.append(
                    self._prepared.run(inline.text or "", bool(inline.style and inline.style.strike))
                )
            elif inline.kind == "math":
                parts.append(f"${inline.text}$")
            elif inline.kind == "image":
                self.pictures += 1
                parts.append(f"⟦picture: {inline.alt}⟧" if inline.alt else "")
            elif inline.kind == "note_ref":
                parts.append(f"[{self._note_numbers.get(inline.note_id or '', '?')}]")
            elif inline.kind == "checkbox":
                parts.append("☑" if inline.checked else "☐")
            else:
                parts.append("\n" if inline.kind == "line_break" else self._inline(inline.content or ()))
        return "".join(parts)

    def _grid(self, table: anydoc.Table) -> Grid:
        grid = Grid("", [])
        for top, row in enumerate(table.grid):
            cells = [slot.cell for slot in row]
            grid.rows.append([self._text(cell.blocks).strip() if cell else "" for cell in cells])
            for left, cell in enumerate(cells):
                if cell and cell.row_span * cell.col_span > 1:
                    grid.merged.append((top, left, top + cell.row_span - 1, left + cell.col_span - 1))
        return grid


def _label(marker: str, number: int) -> str:
    if marker == "bullet":
        return "-"
    if marker == "decimal" or not 0 < number < 4000:
        return f"{number}."
    label = ""
    if marker.endswith("alpha"):
        label = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            label += letters * times
    return f"{label.upper() if marker.startswith('upper') else label}."
