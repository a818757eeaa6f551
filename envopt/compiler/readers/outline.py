"""Gathers the headings, paragraphs and tables of a document into passages and tables."""

from dataclasses import dataclass, field

from envopt.compiler.content import Content, Passage
from envopt.compiler.shaping.grids import shape_grids
from envopt.compiler.shaping.names import sql_name, unique_names
from envopt.core.grid import Grid

PASSAGE_CHARACTERS = 1500
"""A passage ends at the last paragraph that fits; a longer paragraph is cut at a line or a word."""


@dataclass
class Outline:
    content: Content = field(default_factory=Content)
    _headings: list[tuple[int, str]] = field(default_factory=list)
    _open: Passage | None = None

    def heading(self, level: int, text: str, location: str = "", written: str = "") -> None:
        """Start a passage. Its first line is the heading, as `written` if that differs."""
        text = " ".join(text.split())
        if not text:
            return
        bare = self._open if self._open and self._headings and self._is_bare(self._open) else None
        nested = bare and self._headings[-1][0] < level
        self._headings = [*(each for each in self._headings if each[0] < level), (level, text)]
        self._open = bare if nested else None
        self.paragraph(written or text, location)
        if self._open:
            self._open.heading = self.path

    def paragraph(self, text: str, location: str = "", joint: str = "\n") -> None:
        for piece in _pieces(text.strip("\n").rstrip()):
            if self._open and (
                len(self._open.text) + len(piece) <= PASSAGE_CHARACTERS or self._is_bare(self._open)
            ):
                self._open.text += joint + piece
            else:
                self._open = Passage(piece, self.path, location)
                self.content.passages.append(self._open)

    def table(self, grid: Grid, location: str = "", caption: str = "", as_text: bool = True) -> None:
        """Add a table to query, and its rows to the text around it."""
        width = max(map(len, grid.rows), default=0)
        grid.rows = [[*row, *[""] * (width - len(row))] for row in grid.rows]
        if as_text:
            lines = (" | ".join(" ".join(cell.split()) for cell in row) for row in grid.rows if any(row))
            self.paragraph("\n".join([caption, *lines]), location)
        if width < 2 or len(grid.rows) < 2:
            return
        nearest = caption or (self._headings[-1][1] if self._headings else "")
        for table in shape_grids([grid]).tables:
            table.name = sql_name(f"{nearest or 'table'} {table.name}") or "table_"
            table.title = " / ".join(dict.fromkeys(filter(None, [self.path, caption, table.title])))
            table.location = location
            self.content.tables.append(table)

    def end_passage(self) -> None:
        self._open = None

    def finish(self) -> Content:
        tables = self.content.tables
        if tables and all(table.kind in ("totals", "notes") for table in tables[1:]):
            for table in tables:
                table.name = table.kind if table is not tables[0] else ""
        for table, name in zip(tables, unique_names(table.name for table in tables), strict=True):
            table.name = name
        return self.content

    @property
    def path(self) -> str:
        return " > ".join(text for _, text in self._headings)

    def _is_bare(self, passage: Passage) -> bool:
        """It holds headings and nothing else yet."""
        last = passage.text.rstrip("=-\n #").rpartition("\n")[2].lstrip("# ")
        return bool(self._headings) and last == self._headings[-1][1] and len(passage.text) < 300


def _pieces(text: str) -> list[str]:
    pieces = []
    start = 0
    while len(text) - start > PASSAGE_CHARACTERS:
        end = start + PASSAGE_CHARACTERS
        cuts = (
            text.rfind(mark, start + PASSAGE_CHARACTERS // 3, end) + len(mark) for mark in ("\n", ". ", " ")
        )
        end = next((cut for cut in cuts if cut > start + 2), end)
        pieces.append(text[start:end].rstrip())
        start = end
    return [piece for piece in (*pieces, text[start:]) if piece.strip()]
