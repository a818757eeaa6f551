"""Which hits of a search are worth showing."""

from __future__ import annotations

from .catalog import Catalog
from .search.query import Query
from .search.ranking import Hit, best_of, neighbourhood
from .words import name_words

CLOSE = 0.8
"""A hit with this share of the best score may well be the right one instead."""
ADDS = 0.25
"""A hit that adds this share of the best score, in terms that the better ones lack, may be needed as well."""


class Picks:
    def __init__(self, catalog: Catalog, query: Query, hits: list[Hit]) -> None:
        self.catalog, self.query, self.hits = catalog, query, hits

    def runners_up(self, already: list[int]) -> list[Hit]:
        """From files that are not shown yet. Each later one must be closer, and a folder gets few."""
        entries = self.catalog.entries
        shown = [entries[number] for number in already]
        others: list[Hit] = []
        for hit in self.hits[:40]:
            entry = entries[hit.item]
            beside = sum(neighbourhood(other) == neighbourhood(entry) for other in shown)
            is_new_file = all(entry.source != other.source for other in shown)
            bar = 0.45 + 0.04 * len(others) + 0.12 * beside if is_new_file else CLOSE
            is_wanted = entry not in shown and entry.kind not in ("readme", "totals")
            if is_wanted and hit.score >= bar * self.hits[0].score:
                others.append(hit)
                shown.append(entry)
        return others

    def main(self, most: int) -> list[Hit]:
        """Tables and documents are chosen separately."""
        entries = self.catalog.entries
        tables = [hit for hit in self.hits[:40] if entries[hit.item].name]
        documents = [hit for hit in self.hits[:40] if entries[hit.item].kind == "document"]
        best = self.hits[0]
        main = self._covering(tables, most) if tables and tables[0].score >= 0.35 * best.score else []
        if documents and documents[0].score >= 0.6 * best.score:
            main += self._covering(documents, max(1, most - len(main)))
        if entries[best.item].kind == "readme" or not main:
            main.append(best)
        return sorted(main, key=lambda hit: -hit.score)

    def _covering(self, hits: list[Hit], most: int) -> list[Hit]:
        chosen, pool, covered = hits[:1], hits[1:], hits[0].scores
        while pool and len(chosen) < most:
            claims = [self._claim(hit, chosen, covered) for hit in pool]
            if max(claims) < 1:
                break
            chosen.append(pool.pop(claims.index(max(claims))))
            covered = best_of(covered, chosen[-1].scores)
        return chosen

    def _claim(self, hit: Hit, chosen: list[Hit], covered: dict[int, float]) -> float:
        """At 1 or above, the hit is shown in full."""
        entries = self.catalog.entries
        top = neighbourhood(entries[hit.item]).split("/")[0]
        near = sum(neighbourhood(entries[other.item]).split("/")[0] == top for other in chosen)
        added = _added(hit, covered) * (1.3 if near else 0.55)
        # Where even the best table is weak, only its surroundings get the benefit of the doubt.
        best = chosen[0].score if near else max(chosen[0].score, 0.8 * self.hits[0].score)
        return max(hit.score / CLOSE * 0.87**near, added / ADDS) / best

    def related(self, main: list[Hit]) -> list[int]:
        """Tables that a query may have to join: parents and parts, and others that the prompt touches."""
        catalog, best = self.catalog, main[0].score
        tables = [hit for hit in main if catalog.entries[hit.item].name]
        covered: dict[int, float] = {}
        for hit in tables:
            covered = best_of(covered, hit.scores)
        touched = {hit.item: (hit.score + 3 * _added(hit, covered)) / best for hit in self.hits[:60]}
        related: dict[int, float] = {}
        for hit in tables:
            parents = {catalog.tables[join.parent] for join in catalog.item(hit.item).joins}
            for other, declared in catalog.joined(hit.item):
                is_lookup = other in parents and catalog.item(other).rows != catalog.item(hit.item).rows
                tie = 0.6 if is_lookup else 0.4 * declared
                worth = touched.get(other, 0.0) + tie * hit.score / tables[0].score
                related[other] = max(related.get(other, 0.0), worth)
        for number, worth in list(related.items()):
            for other, declared in catalog.joined(number) if worth >= 0.5 else ():
                is_part = declared and catalog.entries[other].name.startswith(catalog.entries[number].name)
                related.setdefault(other, min(worth, touched.get(other, 0.0)) * (1.2 if is_part else 0.6))
        shown = [hit.item for hit in main]
        wanted = [number for number, worth in related.items() if worth >= 0.5 and number not in shown]
        return sorted(wanted, key=lambda number: -related[number])[:8]

    def namesakes(self, main: list[Hit]) -> list[int]:
        """Tables whose whole name is a name in the prompt."""
        names = {term.text for term in self.query.terms if term.is_name}
        tables = {hit.item: self.catalog.entries[hit.item].name for hit in self.hits[:60] if hit not in main}
        return [number for number, name in tables.items() if name and set(name_words(name)) <= names][:2]

    def counterparts(self, already: list[int]) -> list[int]:
        """Another edition of a table that is shown, where the prompt names that edition too."""
        entries, held = self.catalog.entries, self.query.held_by_name
        shown = [number for number in already if entries[number].name]
        found = []
        for number in (
            hit.item for hit in self.hits[:40] if hit.item not in shown and entries[hit.item].name
        ):
            named = held(entries[number].source) & (self.query.telling | self.query.numbers)
            if any(named & ~held(entries[one].source) and self.are_twins(one, number) for one in shown):
                found.append(number)
        return found[:3]

    def are_twins(self, first: int, second: int) -> bool:
        one, other = ({column.name for column in self.catalog.item(at).columns} for at in (first, second))
        return len(one & other) > max(2, 0.45 * len(one | other))


def _added(hit: Hit, covered: dict[int, float]) -> float:
    return sum(max(0.0, score - covered.get(term, 0.0)) for term, score in hit.scores.items())
