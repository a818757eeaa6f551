"""A document's pieces as lines of output. Wherever pieces are left out, a line says so."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Sequence

from .catalog import Catalog
from .records import Piece
from .search.passages import WHOLE_PIECES, piece_scores
from .search.query import Query
from .words import clip, tokens, words

CUT = "[…]"
_PAGE = re.compile(r"(?:^| )((?:page|slide) (\d+)(?: \(OCR\))?)$")
_LIST_ITEM = re.compile(r"\s*([-*•]|\(?\w{1,2}[.)]|\d[\d.]+|[Ss]tep \d+\W?)\s")
_MOST_HEADER_LINES = 3


def best_pieces(catalog: Catalog, number: int, query: Query, room: int) -> tuple[list[str], int]:
    """Lines that fit in `room` tokens, in the document's order, and how many pieces they leave out."""
    pieces = catalog.pieces(number)
    if (
        len(pieces) <= WHOLE_PIECES
        and tokens("\n".join(whole := lines(pieces, range(len(pieces))))) <= room // 2
    ):
        return whole, 0
    scores = piece_scores(catalog, number, query, pieces)
    top = max(scores.values(), default=0.0)
    ranked = sorted((at for at in scores if scores[at] >= 0.25 * top), key=lambda at: -scores[at])
    chosen = fitting_pieces(pieces, [*labelled_rows(pieces, query), *ranked], room)
    return lines(pieces, chosen), len(pieces) - len(chosen)


def labelled_rows(pieces: Sequence[Piece], query: Query) -> list[int]:
    """The table rows whose whole label the prompt spells out, the longest label first."""
    asked = words(query.prompt)
    line = f" {' '.join(asked)} "
    lengths: dict[int, int] = {}
    for at, piece in enumerate(pieces):
        label, _, cells = piece.text.lstrip("| ").partition("|")
        if cells.strip():
            for stems in (words(label), words(re.sub(r"\(.*?\)", "", label))):
                if len(stems) >= max(1, min(2, len(asked))) and f" {' '.join(stems)} " in line:
                    lengths.setdefault(at, len(stems))
    return sorted(lengths, key=lambda at: -lengths[at])[:4]


def fitting_pieces(pieces: Sequence[Piece], ranked: Sequence[int], room: int) -> list[int]:
    """The best that fit in `room` tokens, in the document's order, each with what it needs if that fits."""
    chosen: list[int] = []
    for at in ranked:
        for group in (_with_context(pieces, at), [at]):
            wider = sorted({*chosen, *group})
            if _cost(pieces, wider) <= room:
                chosen = wider
                break
        if room - _cost(pieces, chosen) < 12:
            break
    return chosen


def lines(pieces: Sequence[Piece], chosen: Sequence[int]) -> list[str]:
    """Each piece, under its page and heading wherever those change, with `CUT` for each gap."""
    shown, label, following = [], ("", ""), 0
    for at in chosen:
        piece = pieces[at]
        if at > following:
            shown.append(CUT)
        own = _label(piece)
        is_titled = own[1] in (line.lstrip("# ") for line in piece.text.split("\n"))
        new = [own[0]] * (own[0] != label[0]) + [clip(own[1], 70)] * (own[1] != label[1] and not is_titled)
        said = ", ".join(filter(None, new))
        shown.append(f"[{said}] {piece.text}" if said else piece.text)
        label, following = own, at + 1
    return shown + [CUT] * (0 < following < len(pieces))


def page_of(piece: Piece) -> int:
    """Its page or slide, or 0."""
    found = _PAGE.search(piece.location)
    return int(found[2]) if found else 0


def _label(piece: Piece) -> tuple[str, str]:
    place = re.sub(r"(^| )(line|table) \d+$", "", piece.location)
    return place, piece.heading.rpartition(" > ")[2]


def _cost(pieces: Sequence[Piece], chosen: Sequence[int]) -> int:
    return sum(map(_line_cost, lines(pieces, chosen)))


@lru_cache(maxsize=None)
def _line_cost(line: str) -> int:
    return tokens(line) + 1


def _with_context(pieces: Sequence[Piece], at: int) -> list[int]:
    """A row with the head of its table, or a part of a list with all of that list and the line before it."""

    def goes_on(other: int) -> bool:
        return 0 <= other < len(pieces) and _label(pieces[other]) == _label(pieces[at])

    first = last = at
    if "|" in pieces[at].text:
        while goes_on(first - 1) and "|" in pieces[first - 1].text:
            first -= 1
        head = [first]
        while head[-1] < at and len(head) < _MOST_HEADER_LINES and not has_figures(pieces[head[-1] + 1]):
            head.append(head[-1] + 1)
        return [*head, at]
    while _is_listed(pieces[first]) and goes_on(first - 1):
        first -= 1
    while goes_on(last + 1) and _is_listed(pieces[last + 1]):
        last += 1
    return list(range(first, last + 1))


def _is_listed(piece: Piece) -> bool:
    return bool(_LIST_ITEM.match(piece.text))


def has_figures(row: Piece) -> bool:
    """Other than years and dates, which headers have too."""
    cells = row.text.split("|")[1:]
    return any(re.fullmatch(r"\W*(?!(19|20)\d\d\b)\d[\d.,]*\W*", cell) for cell in cells)
