"""What the README beside a table says of it."""

from __future__ import annotations

import re

from .cards import fitting
from .catalog import Catalog
from .search.query import Query
from .words import tokens

_ELSEWHERE = re.compile(r"^\s*#|^(\w+ )?\S*\w\.[a-z]{3,7}`?,? ")
"""A heading, or a line about one file, which that file's table shows by itself."""


def readme_context(
    catalog: Catalog, number: int, query: Query, room: int, said: str, opening: bool = True
) -> str:
    """What the README beside a table says that bears on the prompt, unless it has been said.

    Its `opening` sentence only says what the folder is about.
    """
    item = catalog.item(number)
    defined = [column.definition for column in item.columns if column.definition]
    scored: list[tuple[float, int, str]] = []
    for source in item.readmes:
        for readme in catalog.items_of(source):
            for piece in catalog.pieces(readme):
                is_entry = "|" in piece.text or any(text in piece.text for text in defined)
                is_entry = is_entry or bool(_ELSEWHERE.search(piece.text))
                for sentence in () if is_entry else _sentences(piece.text):
                    scored.append((query.worth(query.held_by(sentence)), len(scored), sentence))
    scored = scored if opening else scored[1:]
    is_short = tokens(" ".join(text for _, _, text in scored)) <= room
    best = sorted(scored, key=lambda score: (-score[0], score[1]))
    fresh = [text for worth, _, text in best if worth > 0.3 * best[0][0] or is_short]
    chosen = set(fitting(fresh, room))
    kept = [text for _, _, text in scored if text in chosen and text not in said]
    return f"README: {' '.join(kept)}" if kept else ""


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[a-z)][.!?])\s+(?=[A-Z])", " ".join(text.split()))
