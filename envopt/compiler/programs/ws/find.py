"""`ws find` and the brief: the few things that a prompt is about, in as much detail as each has earned."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

from .cards import Card, fitting
from .excerpts import best_pieces
from .search.ranking import Hit, best_of, neighbourhood
from .search.results import Search
from .words import clip, name_words, tokens

CLOSE = 0.8
"""A hit with this share of the best score may well be the right one instead."""
ADDS = 0.25
"""A hit that adds this share of the best score, in terms that the better ones lack, may be needed as well."""
FAR_CHARACTERS = 200
"""For a runner-up that is neither close in score nor in the same part of the workspace."""

_ELSEWHERE = re.compile(r"^\s*#|^(\w+ )?\S*\w\.[a-z]{3,7}`?,? ")
"""A heading, or a line about one file, which that file's table shows by itself."""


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
        main = self._main_hits(limits.hits)
        related = list(dict.fromkeys(self._related(main) + self._namesakes(main)))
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
        for hit in self._runners_up()[: limits.runners_up]:
            is_close = hit.score >= CLOSE * main[0].score
            line = self._in_short(hit.item, values=is_close)
            self._add(
                hit.item, line if is_close or self._is_near(hit, main[0]) else clip(line, FAR_CHARACTERS)
            )
        for number in self._counterparts():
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

    def _runners_up(self) -> list[Hit]:
        """From files that are not shown yet. Each later one must be closer, and a folder gets few."""
        entries = self.catalog.entries
        shown = [entries[section.item] for section in self._sections]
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

    def _main_hits(self, most: int) -> list[Hit]:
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

    def _related(self, main: list[Hit]) -> list[int]:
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

    def _namesakes(self, main: list[Hit]) -> list[int]:
        """Tables whose whole name is a name in the prompt."""
        names = {term.text for term in self.query.terms if term.is_name}
        tables = {hit.item: self.catalog.entries[hit.item].name for hit in self.hits[:60] if hit not in main}
        return [number for number, name in tables.items() if name and set(name_words(name)) <= names][:2]

    def _counterparts(self) -> list[int]:
        """Another edition of a table that is shown, where the prompt names that edition too."""
        entries, held = self.catalog.entries, self.query.held_by_name
        shown = [section.item for section in self._sections if entries[section.item].name]
        found = []
        for number in (
            hit.item for hit in self.hits[:40] if hit.item not in shown and entries[hit.item].name
        ):
            named = held(entries[number].source) & (self.query.telling | self.query.numbers)
            if any(named & ~held(entries[one].source) and self._are_twins(one, number) for one in shown):
                found.append(number)
        return found[:3]

    def _are_twins(self, first: int, second: int) -> bool:
        one, other = ({column.name for column in self.catalog.item(at).columns} for at in (first, second))
        return len(one & other) > max(2, 0.45 * len(one | other))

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
        context = self._context(number, min(room // 4, 160))
        return "\n".join([*card.lines(room - tokens(context), self._new_source(number)), context]).rstrip()

    def _in_short(self, number: int, values: bool = True) -> str:
        item = self.catalog.item(number)
        if item.name:
            return Card(self.catalog, number, self.query).summary(60, self._new_source(number), values)
        text, left_out = best_pieces(self.catalog, number, self.query, 70)
        share = "an extract" if left_out or item.notes else "whole text"
        return f"{item.sources[0]} ({share}): {' '.join(text)}"

    def _context(self, number: int, room: int) -> str:
        """What the README beside a table says that bears on the prompt, unless it has been said."""
        item = self.catalog.item(number)
        said = "\n".join(section.text for section in self._sections)
        defined = [column.definition for column in item.columns if column.definition]
        scored: list[tuple[float, int, str]] = []
        for source in item.readmes:
            for readme in self.catalog.items_of(source):
                for piece in self.catalog.pieces(readme):
                    is_entry = "|" in piece.text or any(text in piece.text for text in defined)
                    is_entry = is_entry or bool(_ELSEWHERE.search(piece.text))
                    for sentence in () if is_entry else _sentences(piece.text):
                        scored.append((self.query.worth(self.query.held_by(sentence)), len(scored), sentence))
        is_short = tokens(" ".join(text for _, _, text in scored)) <= room
        best = sorted(scored, key=lambda score: (-score[0], score[1]))
        fresh = [text for worth, _, text in best if worth > 0.3 * best[0][0] or is_short]
        chosen = set(fitting(fresh, room))
        kept = [text for _, _, text in scored if text in chosen and text not in said]
        return f"README: {' '.join(kept)}" if kept else ""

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


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[a-z)][.!?])\s+(?=[A-Z])", " ".join(text.split()))


def _added(hit: Hit, covered: dict[int, float]) -> float:
    return sum(max(0.0, score - covered.get(term, 0.0)) for term, score in hit.scores.items())
