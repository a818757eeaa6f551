"""The documents of a short brief: where their text is, and the passages that may settle the task."""

from __future__ import annotations

from ..cards import fitting
from ..excerpts import fitting_pieces, labelled_rows, lines
from ..records import has_mirror_copy, mirror_path
from ..search.passages import piece_scores
from ..search.ranking import Hit
from ..search.results import Search
from ..words import clip, tokens
from .names import braced

WEAK = 0.5
"""A piece with less than this share of the best one's score is not quoted."""


class Documents:
    def __init__(self, search: Search, hits: list[Hit], has_mirror: bool) -> None:
        self.search, self.catalog, self.has_mirror = search, search.catalog, has_mirror
        self.hits = [hit for hit in hits if not self.catalog.entries[hit.item].name]
        self.shown: list[int] = []

    def lines(self, main: list[Hit], room: int, runners_up: int) -> list[str]:
        if not main:
            return []
        main = [hit for hit in main[:2] if hit.score >= 0.85 * main[0].score]
        others = [hit for hit in self.hits if hit not in main and hit.score >= 0.6 * main[0].score]
        paths = [self._path(hit.item) for hit in others[:runners_up]]
        paths = fitting(paths, room // 4)
        closing = [f"Less likely: {braced(paths)}"] if paths else []
        room -= tokens("".join(closing)) + 1
        quoted: list[str] = []
        for hit in main:
            own = self._quoted(hit.item, room if hit is main[-1] else room * 2 // 3, bool(runners_up))
            if own and tokens("\n".join(own)) <= room:
                room -= tokens("\n".join(own)) + 1
                quoted += own
                self.shown.append(hit.item)
        return quoted + closing if quoted else []

    def _path(self, number: int) -> str:
        source = self.catalog.entries[number].source
        return mirror_path(source) if self.has_mirror and has_mirror_copy(source) else source

    def _quoted(self, number: int, room: int, is_alone: bool) -> list[str]:
        pieces, path = self.catalog.pieces(number), self._path(number)
        notes = self.catalog.item(number).notes
        if len(pieces) < room and not notes:
            whole = [f"{path} (whole text):", *lines(pieces, range(len(pieces)))]
            if tokens("\n".join(whole)) <= room:
                return whole
        head = [f"{path}:", *(clip(note, 100) for note in notes if note.startswith("not read:"))]
        scores = piece_scores(self.catalog, number, self.search.query, pieces)
        least = WEAK * max(scores.values(), default=0.0)
        ranked = sorted((at for at in scores if scores[at] >= least), key=lambda at: -scores[at])[:30]
        ranked = [*labelled_rows(pieces, self.search.query)[:2], *ranked]
        chosen = fitting_pieces(pieces, ranked, room - tokens("\n".join(head)) - 1)
        return head + lines(pieces, chosen) if chosen else head * is_alone
