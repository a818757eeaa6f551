"""The pages or slides of one document that a prompt asks about."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from ..catalog import Catalog
from ..records import HEADING, LABEL, TEXT, word_id
from .english import GRAMMAR
from .query import Query, Term

SATURATION, LENGTH = 0.8, 0.8
"""BM25's k1 and b."""
IN_HEADING = 0.7
"""What a term adds by standing in one of the page's headings, in times its worth."""
TITLE_WEIGHTS = {HEADING: 1.2, LABEL: 1.0}
"""Of the page's best heading and its best row label, as far as the prompt says all of their words."""
REVISITED = 25
"""The pages whose headings and labels are read."""


class Page(NamedTuple):
    location: str
    score: float
    pieces: range


@lru_cache(maxsize=16)
def rank_pages(catalog: Catalog, number: int, query: Query) -> list[Page]:
    """Best first, by BM25 among this document's pages. Empty if it has none, or none matches."""
    rows = catalog.all("SELECT first, size, location, words, numbers FROM _pages WHERE item = ?", number)
    if not rows:
        return []
    firsts, sizes, locations, lengths, numbers = zip(*sorted(rows))
    spans = [range(first, first + size) for first, size in zip(firsts, sizes)]
    usual = max(1.0, sum(lengths) / len(rows))

    def pages_with(field: int, term: Term) -> Counter[int]:
        pages = (bisect_right(firsts, at) - 1 for at in pieces_with(catalog, number, field, term))
        return Counter(page for page in pages if page >= 0)

    scores: dict[int, float] = {}
    worths = []
    for term, stress in zip(query.terms, stresses(catalog, number, query)):
        counts, headed = pages_with(TEXT, term), pages_with(HEADING, term)
        # A word that heads nothing in the document is more often the asker's than the subject's.
        is_topic = bool(headed) or not term.text.isalpha()
        worth = stress * (1 if is_topic else 0.5) * rarity(len(counts), len(rows))
        worths.append(worth)
        for page, count in counts.items():
            damping = SATURATION * (1 - LENGTH + LENGTH * lengths[page] / usual)
            scores[page] = scores.get(page, 0.0) + worth * count * (SATURATION + 1) / (count + damping)
        for page in headed:
            scores[page] = scores.get(page, 0.0) + IN_HEADING * worth
    for page in sorted(scores, key=lambda page: -scores[page])[:REVISITED]:
        for field, weight in TITLE_WEIGHTS.items():
            ends = (word_id(number, field, 0, at) for at in (spans[page].start, spans[page].stop))
            titles = catalog.all("SELECT words FROM _words WHERE rowid >= ? AND rowid < ?", *ends)
            scores[page] += weight * max((_title_worth(query, worths, *row) for row in titles), default=0.0)
    pages = [
        Page(locations[page], score * _prior(page, numbers[page] / max(50, lengths[page])), spans[page])
        for page, score in sorted(scores.items())
    ]
    return sorted(pages, key=lambda page: -page.score)


def stresses(catalog: Catalog, number: int, query: Query) -> list[float]:
    """Of each term within a document. What its path holds has chosen the file, and says little more."""
    named = query.held_by_name(catalog.entries[number].source)
    return [term.stress * (0.2 if named >> bit & 1 else 1) for bit, term in enumerate(query.terms)]


def pieces_with(catalog: Catalog, number: int, field: int, term: Term) -> list[int]:
    first = word_id(number, field)
    sql = "SELECT rowid - ? FROM _words WHERE _words MATCH ? AND rowid >= ? AND rowid < ?"
    return [at for (at,) in catalog.all(sql, first, term.match, first, word_id(number, field + 1))]


def rarity(holding: float, count: int) -> float:
    return math.log(1 + (count - holding + 0.5) / (holding + 0.5))


def _title_worth(query: Query, worths: list[float], title: str) -> float:
    stems = [word for word in title.split() if word not in GRAMMAR and not word.isdigit()]
    if not (said := sum(word in query.said for word in stems)):
        return 0.0
    held = query.held_by_stems(stems)
    return sum(worth for bit, worth in enumerate(worths) if held >> bit & 1) * said / len(stems)


def _prior(page: int, share_of_numbers: float) -> float:
    """Pages of figures are asked about more than others, and appendices less."""
    return (1 + min(0.4, share_of_numbers)) / (1 + page / 400)
