"""The result of searching a catalog for a prompt. `ws find` and the brief render it."""

from __future__ import annotations

from ..catalog import Catalog
from ..words import name_words
from .english import MONTHS
from .query import Query
from .ranking import rank
from .values import matching_rows, matching_values


class Search:
    """One prompt, searched once."""

    def __init__(self, catalog: Catalog, prompt: str) -> None:
        self.catalog = catalog
        self.prompt = prompt
        self.query = Query(prompt)
        self.hits = rank(catalog, self.query)
        self._sources: dict[int, str] = {}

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
