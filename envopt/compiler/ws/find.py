"""`ws find` and the brief: the few things that a prompt is about, in as much detail as each has earned."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

from .cards import Card, fitting
from .catalog import Catalog
from .passages import best_pieces, lines, piece_scores
from .query import Query
from .ranking import Hit, neighbourhood, rank
from .words import clip, tokens

CLOSE = 0.8
"""A hit with this share of the best score may well be the right one instead."""
ADDS = 0.22
"""A hit that adds this share of the best score, in terms that the better ones lack, may be needed as well."""


class Limits(NamedTuple):
    tokens: int
    hits: int
    """Shown in full."""
    runners_up: int
    """Shown on one line each."""


class Section(NamedTuple):
    item: int
    source: str
    text: str


class Search:
    def __init__(self, catalog: Catalog, prompt: str) -> None:
        self.catalog = catalog
        self.query = Query(prompt)
        self.hits = rank(catalog, self.query)
        self._sections: list[Section] = []
        self._room = 0

    def source(self, number: int) -> str:
        """Of merged copies, the one whose path the prompt matches best, or else that holds its best value."""
        item = self.catalog.item(number)
        if len(item.sources) == 1:
            return item.sources[0]
        from .values import matching_rows, matching_values

        matches = matching_values(self.catalog, number, self.query)
        groups = matching_rows(self.catalog, number, self.query, matches, 1)
        holder = groups[0].rows[0][-1] if groups else None
        return max(
            item.sources, key=lambda path: (self.query.worth(self.query.held_by_name(path)), path == holder)
        )

    def sections(self, limits: Limits) -> list[Section]:
        """Together at most `limits.tokens` long."""
        self._sections, self._room = [], limits.tokens
        if not self.hits:
            return []
        main = self._main_hits(limits.hits)
        related = self._related(main)
        reserved = min(limits.tokens // 3, 45 * (len(related) + limits.runners_up))
        for place, (hit, share) in enumerate(main):
            room = int((self._room - reserved) * share / sum(share for _, share in main[place:]))
            self._add(hit.item, self._in_full(hit.item, room)) or self._add(
                hit.item, self._in_short(hit.item)
            )
        for number in related:
            self._add(number, self._in_short(number))
        shown = {section.item for section in self._sections}
        others = [hit for hit in self.hits if hit.item not in shown and not self._is_readme(hit.item)]
        for hit in others[: limits.runners_up]:
            if hit.score >= 0.45 * self.hits[0].score:
                self._add(hit.item, self._in_short(hit.item, values=False))
        return self._sections

    def _main_hits(self, most: int) -> list[tuple[Hit, float]]:
        """Each with its share of the room."""
        pool = [hit for hit in self.hits[:30] if not self._is_readme(hit.item)] or self.hits[:1]
        if self.hits[0].score > pool[0].score:
            pool.insert(0, self.hits[0])
        best = pool.pop(0)
        main, covered = [(best, 1.0)], dict(best.scores)
        while pool and len(main) < most:
            claims = [self._claim(hit, main, covered) for hit in pool]
            if max(claims) < 1:
                break
            hit = pool.pop(claims.index(max(claims)))
            main.append((hit, min(1.0, hit.score / best.score) ** 2 + 0.1))
            covered.update({term: max(score, covered.get(term, 0.0)) for term, score in hit.scores.items()})
        return main

    def _claim(self, hit: Hit, main: list[tuple[Hit, float]], covered: dict[int, float]) -> float:
        """At 1 or above, the hit is shown in full."""
        entries, best = self.catalog.entries, main[0][0]
        added = sum(max(0.0, score - covered.get(term, 0.0)) for term, score in hit.scores.items())
        top = neighbourhood(entries[hit.item]).split("/")[0]
        is_near = any(neighbourhood(entries[other.item]).split("/")[0] == top for other, _ in main)
        return max(hit.score / CLOSE, added * (1.5 if is_near else 0.8) / ADDS) / best.score

    def _related(self, main: list[tuple[Hit, float]]) -> list[int]:
        """Tables that a query may have to join: those of the same file, and others that the prompt touches."""
        scores = {hit.item: sum(hit.scores.values()) / self.hits[0].score for hit in self.hits}
        shown = [hit.item for hit, _ in main]
        related: dict[int, float] = {}
        for number in shown:
            for other, declared in self.catalog.joined(number):
                related[other] = max(related.get(other, 0.0), scores.get(other, 0.0) + 0.3 * declared)
        for number in [number for number, worth in related.items() if worth >= 0.3]:
            for other, declared in self.catalog.joined(number):
                if declared:
                    related.setdefault(other, scores.get(other, 0.0) + 0.1)
        wanted = [number for number, worth in related.items() if worth >= 0.3 and number not in shown]
        return sorted(wanted, key=lambda number: -related[number])[:6]

    def _in_full(self, number: int, room: int) -> str:
        item = self.catalog.item(number)
        if not item.name:
            text, left_out = best_pieces(self.catalog, number, self.query, room - 30)
            rest = (
                f"best passages; all: `ws read {shlex.quote(item.sources[0])}`" if left_out else "whole text"
            )
            return "\n".join([f"{'Document' if left_out else item.sources[0]} ({rest}):", *text])
        card = Card(self.catalog, number, self.query)
        context = self._context(number, min(room // 3, 160))
        return "\n".join([*card.lines(room - tokens(context), self._new_source(number)), context]).rstrip()

    def _in_short(self, number: int, values: bool = True) -> str:
        item = self.catalog.item(number)
        if item.name:
            return Card(self.catalog, number, self.query).summary(60, self._new_source(number), values)
        pieces = self.catalog.pieces(number)
        scores = piece_scores(self.catalog, number, self.query, pieces)
        best = lines(pieces, [max(scores, key=lambda at: scores[at], default=0)])[0]
        return f"{item.sources[0]} (document): {clip(best, 160)}"

    def _context(self, number: int, room: int) -> str:
        """What the README beside a table says that bears on the prompt, unless it has been said."""
        item = self.catalog.item(number)
        said = "\n".join(section.text for section in self._sections)
        defined = [column.definition for column in item.columns if column.definition]
        scored = []
        for source in item.readmes:
            for readme in self.catalog.items_of(source):
                for piece in self.catalog.pieces(readme):
                    is_entry = piece.text.count("|") or any(text in piece.text for text in defined)
                    for sentence in () if is_entry or piece.text in item.about else _sentences(piece.text):
                        scored.append((self.query.worth(self.query.held_by(sentence)), len(scored), sentence))
        best = sorted(scored, key=lambda score: (-score[0], score[1]))
        fresh = [text for worth, _, text in best if worth > 0.3 * best[0][0]]
        chosen = set(fitting(fresh, room))
        kept = [text for _, _, text in scored if text in chosen and text not in said]
        return f"README: {' '.join(kept)}" if kept else ""

    def _new_source(self, number: int) -> str:
        source = self.source(number)
        return "same file" if self._sections and self._sections[-1].source == source else source

    def _is_readme(self, number: int) -> bool:
        return self.catalog.entries[number].kind == "readme"

    def _add(self, number: int, text: str) -> bool:
        cost = tokens(text) + 2
        if cost > self._room:
            return False
        self._room -= cost
        self._sections.append(Section(number, self.source(number), text))
        return True


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[a-z)][.!?])\s+(?=[A-Z])", " ".join(text.split()))
