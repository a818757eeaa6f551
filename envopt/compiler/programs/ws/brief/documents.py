"""The documents of a short brief: where their text is, and the passages that may settle the task."""

from __future__ import annotations

from ..cards import fitting
from ..excerpts import lines, page_of
from ..records import has_mirror_copy, mirror_path
from ..search.ranking import Hit
from ..search.results import Search
from ..words import clip, tokens
from .names import braced
from .passages import quoted_pieces
from .sureness import CLEAR_LEAD


class Documents:
    def __init__(self, search: Search, hits: list[Hit], has_mirror: bool) -> None:
        self.search, self.catalog, self.has_mirror = search, search.catalog, has_mirror
        self.hits = [hit for hit in hits if not self.catalog.entries[hit.item].name]
        self.shown: list[int] = []

    def lines(self, main: list[Hit], room: int, runners_up: int) -> list[str]:
        if not main:
            return []
        # Half the room is too little for a page, so the second document is then only named.
        most = 1 if self.search.pages(main[0].item) else 2
        main = [hit for hit in main[:most] if hit.score >= 0.85 * main[0].score]
        others = [hit for hit in self.hits if hit not in main and hit.score >= 0.6 * main[0].score]
        is_clear = self.search.sureness >= CLEAR_LEAD
        paths = [self._path(hit.item) for hit in others[: 1 if is_clear else runners_up]]
        paths = fitting(paths, room // 4)
        closing = [f"Other documents: {braced(paths)}"] if paths else []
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
        pages = page_of(pieces[-1])
        size = f"{pages} pages" if pages else f"{sum(piece.text.count(' ') + 1 for piece in pieces)} words"
        head = [f"{path} (extracts of {size}):"]
        head += [clip(note, 100) for note in notes if note.startswith("not read:")]
        chosen = quoted_pieces(self.search, number, pieces, room - tokens("\n".join(head)))
        if not chosen and not is_alone:
            return []
        return head + lines(pieces, chosen)[chosen[0] > 0 :] if chosen else [f"{path} ({size})", *head[1:]]
