"""The result of searching a catalog for a prompt. `ws find` and the brief render it."""

from __future__ import annotations

from typing import NamedTuple

from ..catalog import Catalog
from ..records import page_number
from ..words import name_words
from .english import MONTHS
from .pages import Page, rank_pages
from .query import Query
from .ranking import Hit, rank
from .values import matching_rows, matching_values

SHARPNESS = 5
"""A file that scores a little less is much less likely: its chance goes with this power of its score."""
NEXT_PAGE = 0.9
MOST_PAGES = 5
"""Of one document, among the places."""


class Place(NamedTuple):
    """A file, by its best item, or one of its pages."""

    item: int
    page: int | None
    score: float


class Search:
    """One prompt, searched once."""

    def __init__(self, catalog: Catalog, prompt: str) -> None:
        self.catalog = catalog
        self.prompt = prompt
        self.query = Query(prompt, catalog.languages)
        self.hits = rank(catalog, self.query)
        self._sources: dict[int, str] = {}

    def pages(self, number: int) -> list[Page]:
        """Those of a document that match, best first."""
        return rank_pages(self.catalog, number, self.query)

    def places(self, most: int) -> list[Place]:
        """Best first. The clearer a document's lead, the more of its pages come before the next file."""
        places: list[Place] = []
        for hit in self._files()[:most]:
            if len(places) >= most and places[most - 1].score >= hit.score:
                break
            pages = self.pages(hit.item)[:MOST_PAGES]
            for at, page in enumerate(pages):
                chance = page.score / pages[0].score * NEXT_PAGE**at
                places.append(
                    Place(hit.item, page_number(page.location), hit.score * chance ** (1 / SHARPNESS))
                )
            if not pages:
                places.append(
                    Place(hit.item, 1 if self.source(hit.item) in self.catalog.paged else None, hit.score)
                )
            places.sort(key=lambda place: -place.score)
        return places[:most]

    @property
    def sureness(self) -> float:
        """From 0 to 1: how far the best file stands out. It is not a measure of how well it matches."""
        entries = self.catalog.entries
        return _lead([hit.score for hit in self._files() if entries[hit.item].kind != "readme"])

    def page_sureness(self, number: int) -> float:
        """The same, for the best page within a document."""
        return _lead([page.score for page in self.pages(number)])

    def _files(self) -> list[Hit]:
        best: dict[str, Hit] = {}
        for hit in self.hits:
            best.setdefault(self.catalog.entries[hit.item].source, hit)
        return list(best.values())

    def source(self, number: int) -> str:
        """Of merged copies, the one whose path the prompt matches best, or else that has its best row."""
        if number not in self._sources:
            paths = self.catalog.item(number).sources
            months = {str(number) for number, month in enumerate(MONTHS, 1) if month in self.query.said}
            worths = [
                self.query.worth(self.query.held_by_name(path)) + (not months.isdisjoint(name_words(path)))
                for path in paths
            ]
            best = [path for path, worth in zip(paths, worths) if worth == max(worths)]
            holder = self._holder(number) if len(best) > 1 else None
            self._sources[number] = holder if holder and holder in best else best[0]
        return self._sources[number]

    def _holder(self, number: int) -> str | None:
        matches = [match for match in matching_values(self.catalog, number, self.query) if match.is_named]
        groups = matching_rows(self.catalog, number, self.query, matches[:4], 1)
        return groups[0].rows[0][-1] if groups else None


def _lead(scores: list[float]) -> float:
    return 1 / sum((score / scores[0]) ** SHARPNESS for score in scores[:10]) if any(scores) else 0.0
