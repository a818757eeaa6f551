"""Which pieces of a document to quote. An unbroken stretch can settle a task where scattered lines cannot."""

from __future__ import annotations

from typing import Sequence

from ..excerpts import fitting_pieces, has_figures, labelled_rows
from ..records import Piece
from ..search.passages import piece_scores
from ..search.results import Search
from ..words import tokens

WEAK = 0.5
"""A piece with less than this share of the best one's score is not quoted by itself."""
UNSURE = 0.35
"""Where no page stands out more than this, a quotation is seldom the right one."""
CLOSE_PAGE = 0.8
"""The second page is quoted too if it has this share of the best one's score."""
BEST_ROWS = 4
"""A table's row is whole by itself, so the best are quoted wherever they stand on the page."""


def quoted_pieces(search: Search, number: int, pieces: Sequence[Piece], room: int) -> list[int]:
    """Positions, in the document's order, that fit in `room` tokens."""
    scores = piece_scores(search.catalog, number, search.query, pieces)
    pages = search.pages(number)[:2]
    if not pages:
        least = WEAK * max(scores.values(), default=0.0)
        ranked = sorted((at for at in scores if scores[at] >= least), key=lambda at: -scores[at])[:30]
        return fitting_pieces(pieces, [*labelled_rows(pieces, search.query)[:2], *ranked], room)
    if search.page_sureness(number) < UNSURE:
        return []
    pages = [page for page in pages if page.score >= CLOSE_PAGE * pages[0].score]
    shares = (0.6, 0.4) if len(pages) > 1 else (0.9,)
    rows = [at for page in pages for at in page.pieces if at in scores and has_figures(pieces[at])]
    rows.sort(key=lambda at: -scores[at])
    wanted = [at for at in rows[:BEST_ROWS] if scores[at] >= WEAK * max(scores.values())]
    for page, share in zip(pages, shares):
        wanted += _stretch(pieces, page.pieces, scores, int(room * share) - 35)
    return fitting_pieces(pieces, wanted, room)


def _stretch(pieces: Sequence[Piece], page: range, scores: dict[int, float], room: int) -> list[int]:
    """The run of a page's pieces that scores most in `room` tokens, with its matches first."""
    costs = {at: tokens(pieces[at].text) + 1 for at in page}
    least = 0.4 * max((scores.get(at, 0.0) for at in page), default=0.0)
    best: tuple[float, range] = (0.0, range(0))
    for first in (at for at in page if scores.get(at, 0.0) > least):
        end, spent = first + 1, costs[first]
        while end < page.stop and spent + costs[end] <= room:
            end, spent = end + 1, spent + costs[end]
        worth = sum(scores.get(at, 0.0) ** 3 for at in range(first, end))
        if worth > best[0]:
            best = (worth, range(first, end))
    run = list(best[1])
    # Past its last match, it goes on only to the end of that section.
    last = max((at for at in run if scores.get(at, 0.0) > least), default=0)
    run = [at for at in run if at <= last or pieces[at].heading == pieces[last].heading]
    return sorted(run, key=lambda at: (scores.get(at, 0.0) <= least, at))
