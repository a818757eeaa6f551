"""Which tables and documents a prompt is about."""

from __future__ import annotations

import math
from typing import NamedTuple

from .catalog import Catalog, Entry
from .query import Query, Term
from .records import ABOUT, CELL, DEFINITION, HEADER, LABEL, NAME, TEXT, TITLE

FIELD_WEIGHTS = {
    NAME: 3.0,
    TITLE: 2.4,
    ABOUT: 1.7,
    HEADER: 2.0,
    DEFINITION: 1.5,
    TEXT: 1.7,
    LABEL: 1.8,
    CELL: 1.0,
}
FOLDER_SHARE = 0.35
"""Of a match elsewhere in an item's file or folder, where the item has none of its own."""
KIND_WEIGHTS = {"readme": 0.7, "totals": 0.7}


class Hit(NamedTuple):
    item: int
    score: float
    scores: dict[int, float]
    """What each term, by its number, added through the item's own words."""


def rank(catalog: Catalog, query: Query) -> list[Hit]:
    """Best first. Each term's weight is multiplied by its rarity on the way."""
    entries = catalog.entries
    sources = len({entry.source for entry in entries.values()})
    own: dict[int, dict[int, float]] = {}
    for number, term in enumerate(query.terms):
        strengths = _strengths(catalog, term)
        by_source: dict[str, float] = {}
        for item, strength in strengths.items():
            source = entries[item].source
            by_source[source] = max(by_source.get(source, 0.0), min(1.0, strength / 1.5))
        spread = sum(by_source.values())
        term.weight *= math.log(1 + (sources - spread + 0.5) / (spread + 0.5)) if strengths else 0.0
        for item, strength in strengths.items():
            own.setdefault(item, {})[number] = strength * term.weight
    folders: dict[str, dict[int, float]] = {}
    for item, scores in own.items():
        best = folders.setdefault(neighbourhood(entries[item]), {})
        for number, score in scores.items():
            best[number] = max(best.get(number, 0.0), score)
    hits = []
    for item, scores in own.items():
        total, around = sum(scores.values()), sum(folders[neighbourhood(entries[item])].values())
        total += FOLDER_SHARE * min(around - total, total)
        hits.append(Hit(item, total * KIND_WEIGHTS.get(entries[item].kind, 1.0), scores))
    return sorted(hits, key=lambda hit: (-hit.score, entries[hit.item].source, entries[hit.item].name))


def neighbourhood(entry: Entry) -> str:
    """Its folder. Files at the root have nothing in common, so each is its own."""
    return entry.source.rpartition("/")[0] or entry.source


def _strengths(catalog: Catalog, term: Term) -> dict[int, float]:
    """How strongly each item holds the term: its best field, and a little for each other."""
    searches = [(f'"{form}"', factor, CELL) for form, factor in term.forms.items()]
    if term.text.isalpha() and len(term.text) >= 4:
        # Names abbreviate words and run them together.
        shortened = [f'"{term.text[:end]}"' for end in range(4, len(term.text))]
        searches.append((" OR ".join([f'"{term.text}"*', *shortened]), 0.5, DEFINITION))
    fields: dict[int, dict[int, float]] = {}
    for match, factor, last_field in searches:
        counts = catalog.all(
            "SELECT rowid >> 32, count(*) FROM _words WHERE _words MATCH ? GROUP BY 1", match
        )
        for key, count in counts:
            item, field = key >> 4, key & 15
            if field <= last_field:
                strength = factor * _strength(term, field, count, catalog.entries[item].size)
                found = fields.setdefault(item, {})
                found[field] = max(found.get(field, 0.0), strength)
    return {item: 0.75 * max(found.values()) + 0.25 * sum(found.values()) for item, found in fields.items()}


def _strength(term: Term, field: int, count: int, size: int) -> float:
    if term.is_identifier and field >= TEXT:
        return FIELD_WEIGHTS[NAME]
    strength = FIELD_WEIGHTS[field] * (1 + 0.1 * math.log(min(count, 20)))
    if field >= TEXT and not term.is_phrase:
        # Among very many values, any word turns up by chance.
        strength /= 1 + 0.35 * math.log(1 + size / count / 60)
    return strength
