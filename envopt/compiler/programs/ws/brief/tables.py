"""The tables of a short brief: enough to write the one query, or all of a table that is small."""

from __future__ import annotations

from ..cards import fitting
from ..picks import CLOSE, Picks
from ..readmes import readme_context
from ..search.ranking import Hit
from ..search.results import Search
from ..words import clip, tokens
from .card import ShortCard
from .names import braced

FAINT = 0.3
"""A table with less than this share of the best score is not shown, even where there is room."""


class Tables:
    def __init__(self, search: Search, picks: Picks, in_sql: bool) -> None:
        self.search, self.catalog, self.picks, self.in_sql = search, search.catalog, picks, in_sql
        self.shown: list[int] = []
        self._lines: list[str] = []
        self._room = 0
        self._source = ""
        self._has_rows = False
        self._parents: frozenset[str] = frozenset()

    def lines(self, main: list[Hit], room: int, runners_up: int) -> list[str]:
        if not main:
            return []
        self._room, entries = room, self.catalog.entries
        related = list(dict.fromkeys(self.picks.related(main) + self.picks.namesakes(main)))[:5]
        self._parents = frozenset(entries[number].name for number in [*(hit.item for hit in main), *related])
        reserved = min(room * 2 // 5, 45 * len(related) + 25 * runners_up)
        shares = [(hit.score / main[0].score) ** 2 for hit in main]
        for at, hit in enumerate(main):
            self._in_full(hit, int((self._room - reserved) * shares[at] / sum(shares[at:])), at == 0)
        for number in related:
            self._in_short(number, 65)
        others = [hit for hit in self.picks.runners_up(self.shown) if entries[hit.item].name]
        sources = {entries[number].source for number in self.shown}
        others = [hit for hit in others if len(related) < 3 or entries[hit.item].source not in sources]
        bar = 0.6 if self._room > room * 0.6 else CLOSE
        close = [hit for hit in others if hit.score >= bar * main[0].score][:runners_up]
        for number in [*(hit.item for hit in close), *self.picks.counterparts(self.shown)]:
            self._in_short(number, 45)
        said = "\n".join(self._lines)
        context = readme_context(self.catalog, main[0].item, self.search.query, 60, said, opening=False)
        self._add([context] if context else [])
        if not self._has_rows:
            self._fill(others, room // 4)
        names = [self._name(hit.item) for hit in others if hit.item not in self.shown]
        if names := fitting(names[: runners_up + 1], self._room - 5):
            self._add([f"Less likely: {braced(names)}"])
        return self._lines

    def _fill(self, others: list[Hit], spare: int) -> None:
        """More tables, until `spare` tokens are left. A line costs far less than a call for it."""
        entries, hits = self.catalog.entries, self.picks.hits
        rest = [hit for hit in hits[:20] if entries[hit.item].name and hit.score >= FAINT * hits[0].score]
        for hit in [*others, *rest]:
            files = {entries[number].source for number in self.shown}
            if self._room > spare + 40 and (hit in others or entries[hit.item].source not in files):
                self._in_short(hit.item, 50)

    def _in_full(self, hit: Hit, room: int, is_best: bool) -> None:
        number = hit.item
        if number in self.shown or not self.in_sql:
            return self._in_short(number, 45)
        card, source = self._card(number), self._new_source(number)
        whole = card.whole(source)
        is_whole = whole and tokens("\n".join(whole)) <= (
            max(room, self._room // 2) if is_best else min(room, 150)
        )
        lines = whole if is_whole else card.described(max(room, 110), source, is_best or room > 110)
        if self._add(lines):
            self._has_rows |= is_best and (bool(is_whole) or card.has_rows)
            self._note(number)
        else:
            self._in_short(number, 45)
        return None

    def _in_short(self, number: int, room: int) -> None:
        if number in self.shown:
            return
        card = self._card(number)
        if self.in_sql:
            line = card.line(room)
        else:
            headers = [card.item.columns[at].header or card.item.columns[at].name for at in card.shown(120)]
            line = f"{self._name(number)} ({card.item.rows} rows): {clip(', '.join(headers), 400)}"
        if self._add([line]):
            self._note(number)

    def _note(self, number: int) -> None:
        """Record that a table is shown, and name those that have the same columns."""
        self.shown.append(number)
        entries, columns = self.catalog.entries, self._columns(number)
        rivals = [hit.item for hit in self.picks.hits[:60] if entries[hit.item].kind == entries[number].kind]
        kin = [other for other in rivals if other not in self.shown and self._columns(other) == columns]
        listed = braced([self._name(other) for other in kin])
        if kin and tokens(listed) < 70 and self._add([f" same columns: {listed}"]):
            self.shown += kin

    def _columns(self, number: int) -> list[str]:
        return [column.name for column in self.catalog.item(number).columns]

    def _name(self, number: int) -> str:
        return self.catalog.entries[number].name if self.in_sql else self.search.source(number)

    def _card(self, number: int) -> ShortCard:
        card = ShortCard(self.catalog, number, self.search.query)
        card.parents = self._parents
        return card

    def _new_source(self, number: int) -> str:
        """Its path, without what the table before it has said."""
        before, self._source = self._source, self.search.source(number)
        folder, _, name = self._source.rpartition("/")
        if before == self._source:
            return ""
        return f"…/{name}" if len(folder) > 12 and before.rpartition("/")[0] == folder else self._source

    def _add(self, lines: list[str]) -> bool:
        cost = tokens("\n".join(lines)) + 1
        if cost <= self._room:
            self._room -= cost
            self._lines += lines
            return True
        return False
