"""The printed lines of a page, from the runs of text that the layout library found on it.

The library's own page text is not used: on some statements it prints a row's figures in the wrong order.
"""

import re
from dataclasses import dataclass, replace

from liteparse import LayoutBlock, ParsedPage, TextItem

from envopt.compiler.shaping.stored import encodable

_CELL_GAP = 0.8
"""In line heights: a wider space parts two cells."""
_INVISIBLE = re.compile("[\u200b-\u200d\u2060\ufeff\x00-\x08]")
_BULLET = re.compile(r"[^\w\s$€£¥—–-]|\(?(\w|[ivx]{2,4}|\d\d)[.)]")
_CURRENCIES = ("$", "€", "£", "¥")
_FIGURES = re.compile(r"[-–—−($€£¥\s]*[\d—–][-\d—–.,%()$€£¥\s]*")


@dataclass(slots=True)
class Phrase:
    """Words with no wide space between them. Positions are in points from the top left, read upright."""

    text: str
    left: float
    right: float
    middle: float
    height: float
    bold: bool = False

    def join(self, other: "Phrase", joint: str = " ") -> "Phrase":
        left, right = min(self.left, other.left), max(self.right, other.right)
        return Phrase(
            self.text + joint + other.text, left, right, self.middle, self.height, self.bold and other.bold
        )


@dataclass(slots=True)
class PrintedLine:
    cells: list[Phrase]
    middle: float
    height: float
    is_heading: bool = False

    @property
    def text(self) -> str:
        return " | ".join(cell.text for cell in self.cells)

    def drop(self, above: "PrintedLine") -> float:
        """How far below `above` it stands, in line heights. The top of the next column is far."""
        distance = (self.middle - above.middle) / max(self.height, above.height)
        return distance if distance > 0 else float("inf")


def printed_lines(page: ParsedPage) -> list[PrintedLine]:
    """In reading order: column after column, and then any text that is turned on its side."""
    blocks = page.blocks or []
    table_cells = {cell.text for block in blocks for row in block.rows or () for cell in row}
    by_turns: dict[int, list[Phrase]] = {}
    for item in page.text_items:
        turns = round(item.rotation / 90) % 4
        by_turns.setdefault(turns, []).extend(_split(_upright(item, turns), table_cells))
    lines = [line for turns in sorted(by_turns) for line in _by_columns(_lines(by_turns[turns]))]
    headings = [block for block in blocks if block.kind == "heading"]
    for line in lines:
        cell = line.cells[0]
        stands_out = cell.bold or any(_holds(block, cell) for block in headings)
        line.is_heading = stands_out and len(line.cells) == 1 and any(map(str.isalpha, cell.text))
    return lines


def _by_columns(lines: list[PrintedLine]) -> list[PrintedLine]:
    """Prose that is set in columns, one after the other. Anything else keeps its lines whole."""
    tried = 0
    for at, line in enumerate(lines):
        if at < tried or len(line.cells) < 2 or not all(_is_wordy(cell) for cell in line.cells[:2]):
            continue
        gutter = line.cells[1].left - line.height / 2
        crossing = [
            n for n, each in enumerate(lines) if any(cell.left < gutter < cell.right for cell in each.cells)
        ]
        start = max((n + 1 for n in crossing if n < at), default=0)
        tried = min((n for n in crossing if n > at), default=len(lines))
        cells = [cell for each in lines[start:tried] for cell in each.cells]
        left, right = (
            [cell for cell in cells if cell.left < gutter],
            [cell for cell in cells if cell.left >= gutter],
        )
        if _is_prose(left) and _is_prose(right):
            return [*lines[:start], *_lines(left), *_by_columns(_lines(right)), *_by_columns(lines[tried:])]
    return lines


def _is_wordy(cell: Phrase) -> bool:
    return cell.text.count(" ") >= 3


def _is_prose(cells: list[Phrase]) -> bool:
    """Long lines, of which many go on with the sentence before them."""
    wordy = [cell for cell in cells if _is_wordy(cell)]
    return len(wordy) >= max(3, 0.7 * len(cells)) and sum(
        cell.text[0].islower() for cell in wordy
    ) > 0.4 * len(wordy)


def _holds(block: LayoutBlock, phrase: Phrase) -> bool:
    box, centre = block.bbox, (phrase.left + phrase.right) / 2
    return bool(box and box.y <= phrase.middle <= box.y + box.height and box.x <= centre <= box.x + box.width)


def _upright(item: TextItem, turns: int) -> Phrase:
    left, top, width, height = item.x, item.y, item.width, item.height
    for _ in range(turns):
        left, top, width, height = top, -left - width, height, width
    text = " ".join(encodable(_INVISIBLE.sub("", item.text)).split())
    bold = "bold" in (item.font_name or "").lower()
    return Phrase(text, left, left + width, top + height / 2, max(height, 1), bold)


def _split(phrase: Phrase, table_cells: set[str]) -> list[Phrase]:
    """Close columns come as one run: `480 560`, or `5,363 $` with the sign of the next figure."""
    words = phrase.text.split(" ")
    if not _FIGURES.fullmatch(phrase.text):
        return [phrase] if phrase.text else []
    if len(words) == 1 or not table_cells.issuperset(words):
        words = re.split(r"(?<=[\d)%—–]) ?(?=\$)", phrase.text)
    if len(words) == 1:
        return [phrase]
    step, left, parts = (phrase.right - phrase.left) / len(phrase.text), phrase.left, []
    for word in words:
        parts.append(replace(phrase, text=word, left=left, right=left + step * (len(word) - 0.5)))
        left += step * (len(word) + (" " in phrase.text))
    return parts


def _lines(phrases: list[Phrase]) -> list[PrintedLine]:
    bands: list[list[Phrase]] = []
    tallest = None
    for phrase in sorted(phrases, key=lambda phrase: phrase.middle):
        if tallest and phrase.middle - tallest.middle < 0.55 * min(phrase.height, 1.5 * tallest.height):
            bands[-1].append(phrase)
            tallest = phrase if phrase.height > tallest.height else tallest
        else:
            bands.append([phrase])
            tallest = phrase
    return [_line(band) for band in bands]


def _line(phrases: list[Phrase]) -> PrintedLine:
    tallest = max(phrases, key=lambda phrase: phrase.height)
    first, *others = sorted(phrases, key=lambda phrase: phrase.left)
    cells = [first]
    for phrase in others:
        joint = _joint(cells[-1], phrase, is_first=len(cells) == 1)
        if joint is None:
            cells.append(phrase)
        elif phrase.left < cells[-1].right - phrase.height and phrase.middle < cells[-1].middle - 2:
            cells[-1] = phrase.join(cells[-1])  # Two close lines of one cell, the upper one first.
        else:
            cells[-1] = cells[-1].join(phrase, joint)
    return PrintedLine(cells, tallest.middle, tallest.height)


def _joint(before: Phrase, phrase: Phrase, is_first: bool) -> str | None:
    """What stands between two runs of one cell. None if they are two cells."""
    gap = (phrase.left - before.right) / max(before.height, phrase.height)
    is_figure = bool(_FIGURES.fullmatch(phrase.text))
    if before.text in _CURRENCIES and is_figure:
        return ""
    if phrase.text in ("%", ")", ")%", "%)") and _FIGURES.fullmatch(before.text):
        return ""
    if is_first and _BULLET.fullmatch(before.text) and not is_figure:
        return " "
    if gap > _CELL_GAP:
        return None
    if is_figure and phrase.height < 0.85 * before.height and phrase.middle < before.middle:
        return "^"
    if gap > 0.15 and (is_figure or phrase.text in _CURRENCIES) and _FIGURES.fullmatch(before.text):
        return None
    return " " if gap > 0.1 or gap < -0.5 else ""
