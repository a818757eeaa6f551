"""The parts of a document that a prompt asks about."""

from __future__ import annotations

import math
from typing import Sequence

from ..catalog import Catalog
from ..records import TEXT, Piece
from ..words import tokens
from .pages import pieces_with, rank_pages, stresses
from .query import Query

WHOLE_PIECES = 300
"""In a longer document, only the pieces of the best pages are scored, or those that the index finds."""
BEST_PAGES = 3


def piece_scores(catalog: Catalog, number: int, query: Query, pieces: Sequence[Piece]) -> dict[int, float]:
    """How well each piece of one document, by its position, answers the query. Most get no score."""
    return _with_context(pieces, _scores(catalog, number, query, pieces))


def _scores(catalog: Catalog, number: int, query: Query, pieces: Sequence[Piece]) -> dict[int, float]:
    """A term counts for less the more of this document holds it, and for less in a heading."""
    shares = _candidates(catalog, number, query, len(pieces))
    helds = {at: (query.held_by(pieces[at].text), query.held_by(pieces[at].heading)) for at in shares}
    scores: dict[int, float] = {}
    for bit, stress in enumerate(stresses(catalog, number, query)):
        holding = [at for at, (text, heading) in helds.items() if (text | heading) >> bit & 1]
        for at in holding:
            text, heading = helds[at]
            place = (text >> bit & 1) + 0.6 * (heading >> bit & 1)
            rarity = math.log(1.05 * len(shares) / len(holding))
            scores[at] = scores.get(at, 0.0) + shares[at] * place * stress * rarity
    return scores


def _with_context(pieces: Sequence[Piece], scores: dict[int, float]) -> dict[int, float]:
    """A rule is seldom whole without its neighbours, or the short opening that says what it applies to."""
    top = max(scores.values(), default=0.0)
    raised = dict(scores)
    for best in sorted(scores, key=lambda at: -scores[at])[:2]:
        heading = pieces[best].heading if scores[best] >= 0.7 * top else ""
        for at in range(max(0, best - 3), min(len(pieces), best + 4)):
            if heading and pieces[at].heading == heading and (at in scores or at < best):
                raised[at] = scores.get(at, 0.0) + 0.35 * top
    opening = next((at for at, piece in enumerate(pieces) if not _is_heading(piece)), 0)
    if scores and tokens(pieces[opening].text) <= 30:
        raised[opening] = max(raised.get(opening, 0.0), 0.6 * top)
    return {at: score for at, score in raised.items() if not _is_heading(pieces[at])} or scores


def _is_heading(piece: Piece) -> bool:
    return piece.heading.endswith(piece.text.lstrip("# "))


def _candidates(catalog: Catalog, number: int, query: Query, count: int) -> dict[int, float]:
    """The pieces to score, each with the share of its score that counts."""
    if count <= WHOLE_PIECES:
        return dict.fromkeys(range(count), 1.0)
    if pages := rank_pages(catalog, number, query)[:BEST_PAGES]:
        return {at: (page.score / pages[0].score) ** 2 for page in pages for at in page.pieces}
    worths: dict[int, float] = {}
    for term in query.terms:
        found = pieces_with(catalog, number, TEXT, term)
        for at in found:
            worths[at] = worths.get(at, 0.0) + term.stress / math.log(2 + len(found))
    return dict.fromkeys(sorted(sorted(worths, key=lambda at: -worths[at])[:WHOLE_PIECES]), 1.0)
