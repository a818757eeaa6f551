"""`ws find` and the long brief: what a prompt is about, the best hits in most detail."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from .cards import Card
from .excerpts import best_pieces
from .picks import CLOSE, Picks
from .readmes import readme_context
from .search.ranking import Hit, neighbourhood
from .search.results import Search
from .words import clip, tokens

FAR_CHARACTERS = 200
"""For a runner-up that is neither close in score nor in the same part of the workspace."""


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


class Layout:
    """Decides how much of the room each hit gets, and writes it."""

    def __init__(self, search: Search) -> None:
        self.catalog, self.query, self.hits = search.catalog, search.query, search.hits
        self.source = search.source
        self._sections: list[Section] = []
        self._room = 0

    def sections(self, limits: Limits) -> list[Section]:
        """Together at most `limits.tokens` long."""
        self._sections, self._room = [], limits.tokens
        if not self.hits:
            return []
        picks = Picks(self.catalog, self.query, self.hits)
        main = picks.main(limits.hits)
        related = list(dict.fromkeys(picks.related(main) + picks.namesakes(main)))
        reserved = min(limits.tokens // 3, 55 * len(related) + 40 * limits.runners_up)
        shares = [self._share(hit, main[0]) for hit in main]
        # Passages fill whatever room they get, so tables go first.
        order = sorted(range(len(main)), key=lambda at: not self.catalog.entries[main[at].item].name)
        for place, at in enumerate(order):
            room = int((self._room - reserved) * shares[at] / sum(shares[later] for later in order[place:]))
            if not self._add(
                main[at].item, self._in_full(main[at].item, min(room, int(limits.tokens * shares[at])))
            ):
                self._add(main[at].item, self._in_short(main[at].item))
        for number in related:
            self._add(number, self._in_short(number))
        for hit in picks.runners_up([section.item for section in self._sections])[: limits.runners_up]:
            is_close = hit.score >= CLOSE * main[0].score
            line = self._in_short(hit.item, values=is_close)
            self._add(
                hit.item, line if is_close or self._is_near(hit, main[0]) else clip(line, FAR_CHARACTERS)
            )
        for number in picks.counterparts([section.item for section in self._sections]):
            self._add(number, self._in_short(number))
        return self._sections

    def _is_near(self, hit: Hit, other: Hit) -> bool:
        return len({neighbourhood(self.catalog.entries[one.item]).split("/")[0] for one in (hit, other)}) == 1

    def _share(self, hit: Hit, best: Hit) -> float:
        """Of the room. A document earns most by its name, because prose matches most prompts a little."""
        share = min(1.0, hit.score / best.score) ** 2 + 0.1
        entry = self.catalog.entries[hit.item]
        is_named = bin(self.query.held_by_name(entry.source.rpartition("/")[2])).count("1") > 1
        has_rivals = any(self.catalog.entries[other.item].name for other in self.hits[:3])
        return share if entry.name else share * (0.6 if is_named or not has_rivals else 0.2)

    def _in_full(self, number: int, room: int) -> str:
        item = self.catalog.item(number)
        if not item.name:
            text, left_out = best_pieces(self.catalog, number, self.query, room - 30)
            if not left_out and not item.notes:
                return "\n".join([f"{item.sources[0]} (whole text):", *text])
            command = f"ws read {shlex.quote(item.sources[0])}"
            return "\n".join([f"Document (best passages; all: `{command}`):", *text])
        card = Card(self.catalog, number, self.query)
        names = [column.name for column in item.columns]
        for section in self._sections:
            twin = self.catalog.item(section.item)
            if [column.name for column in twin.columns] == names:
                head = f"{card.head(self._new_source(number))} same columns as {twin.name}"
                return "\n".join([head, *item.about[:1], *card.best_rows(card.shown(room // 2), room // 2)])
        said = "\n".join(section.text for section in self._sections)
        context = readme_context(self.catalog, number, self.query, min(room // 4, 160), said)
        return "\n".join([*card.lines(room - tokens(context), self._new_source(number)), context]).rstrip()

    def _in_short(self, number: int, values: bool = True) -> str:
        item = self.catalog.item(number)
        if item.name:
            return Card(self.catalog, number, self.query).summary(60, self._new_source(number), values)
        text, left_out = best_pieces(self.catalog, number, self.query, 70)
        share = "an extract" if left_out or item.notes else "whole text"
        return f"{item.sources[0]} ({share}): {' '.join(text)}"

    def _new_source(self, number: int) -> str:
        source = self.source(number)
        return "same file" if self._sections and self._sections[-1].source == source else source

    def _add(self, number: int, text: str) -> bool:
        cost = tokens(text) + 2
        if cost > self._room:
            return False
        self._room -= cost
        self._sections.append(Section(number, self.source(number), text))
        return True
