"""A document's pieces as lines of output."""

from __future__ import annotations

from typing import Sequence

from .catalog import Catalog
from .records import Piece
from .search.passages import WHOLE_PIECES, piece_scores
from .search.query import Query
from .words import tokens


def best_pieces(catalog: Catalog, number: int, query: Query, room: int) -> tuple[list[str], int]:
    """Lines that fit in `room` tokens, in the document's order, and how many pieces they leave out."""
    pieces = catalog.pieces(number)
    if (
        len(pieces) <= WHOLE_PIECES
        and tokens("\n".join(whole := lines(pieces, range(len(pieces))))) <= room // 2
    ):
        return whole, 0
    scores = piece_scores(catalog, number, query, pieces)
    chosen: list[int] = []
    for at in sorted(scores, key=lambda at: -scores[at]):
        if scores[at] < 0.25 * max(scores.values()):
            break
        cost = tokens(pieces[at].text) + 4
        if cost <= room:
            chosen.append(at)
            room -= cost
    return lines(pieces, sorted(chosen)), len(pieces) - len(chosen)


def lines(pieces: Sequence[Piece], chosen: Sequence[int]) -> list[str]:
    """Each piece, under its heading or its place wherever that changes."""
    shown, label = [], ""
    for at in chosen:
        piece = pieces[at]
        own = piece.heading.rpartition(" > ")[2] or (
            "" if piece.location.startswith("line") else piece.location
        )
        shown.append(f"[{own}] {piece.text}" if own and own != label else piece.text)
        label = own
    return shown
