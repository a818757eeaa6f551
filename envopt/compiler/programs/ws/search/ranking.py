"""Which tables and documents a prompt is about."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from ..catalog import Catalog, Entry
from ..records import ABOUT, CELL, DEFINITION, HEADER, LABEL, NAME, TEXT, TITLE
from .query import Query, Term

FIELDS = {
    NAME: (3.0, 60), TITLE: (2.2, 40), ABOUT: (1.9, 120), HEADER: (2.0, 40),
    DEFINITION: (1.5, 400), TEXT: (1.3, 200), LABEL: (1.7, 150), CELL: (0.9, 600),
}  # fmt: skip
"""Each field's weight, and the length in words beyond which a word in it may be there by chance."""
FOLDER_SHARE = 0.35
"""Of a match elsewhere in an item's folder or the one above, where the item has none of its own."""
KIND_WEIGHTS = {"readme": 0.7, "totals": 0.7}


class Hit(NamedTuple):
    item: int
    score: float
    scores: dict[int, float]
    """What each term, by its number, added through the item's own words."""


def rank(catalog: Catalog, query: Query) -> list[Hit]:
    """Best first, by BM25 over fields. Each term's weight is multiplied by its rarity on the way."""
    entries = catalog.entries
    lengths = dict(catalog.all("SELECT field, words FROM _lengths"))
    sources = {item: entry.source for item, entry in entries.items()}
    places = {item: neighbourhood(entry) for item, entry in entries.items()}
    groupings = [(groups, len(set(groups.values()))) for groups in (sources, places)]
    own: dict[int, dict[int, float]] = {}
    for number, term in enumerate(query.terms):
        strengths = _strengths(catalog, term, lengths)
        term.weight *= sum(_rarity(strengths, *grouping) for grouping in groupings) / 2
        for item, strength in strengths.items():
            own.setdefault(item, {})[number] = strength * term.weight
    folders: dict[str, dict[int, float]] = {}
    for item, scores in own.items():
        folders[places[item]] = best_of(folders.get(places[item], {}), scores)
    crowds = Counter(dict(zip(sources.values(), places.values())).values())
    hits = []
    for item, scores in own.items():
        around = best_of(folders[places[item]], folders.get(places[item].rpartition("/")[0], {}))
        total = sum(scores.values())
        # The more files a folder has, the less they have to do with each other.
        share = FOLDER_SHARE * min(1.0, 3 / crowds[places[item]])
        total += share * min(sum(around.values()) - total, total)
        hits.append(Hit(item, total * KIND_WEIGHTS.get(entries[item].kind, 1.0), scores))
    return sorted(hits, key=lambda hit: (-hit.score, entries[hit.item].source, entries[hit.item].name))


def best_of(first: dict[int, float], second: dict[int, float]) -> dict[int, float]:
    """The higher score for each term."""
    return {**first, **{term: max(score, first.get(term, 0.0)) for term, score in second.items()}}


def neighbourhood(entry: Entry) -> str:
    """Its folder. Files at the root have nothing in common, so each is its own."""
    return entry.source.rpartition("/")[0] or entry.source


def _rarity(strengths: dict[int, float], groups: dict[int, str], count: int) -> float:
    holding: dict[str, float] = {}
    for item, strength in strengths.items():
        holding[groups[item]] = max(holding.get(groups[item], 0.0), min(1.0, strength))
    spread = sum(holding.values())
    return math.log(1 + (count - spread + 0.5) / (spread + 0.5)) if holding else 0.0


def _strengths(catalog: Catalog, term: Term, lengths: dict[int, int]) -> dict[int, float]:
    """How strongly each item holds the term: its best field, and a little for each other."""
    searches = [(f'"{form}"', factor, CELL) for form, factor in term.forms.items()]
    if term.text.isalpha() and len(term.text) >= 4:
        # Names abbreviate words and run them together.
        shortened = [f'"{term.text[:end]}"' for end in range(4, len(term.text))]
        searches.append((" OR ".join([f'"{term.text}"*', *shortened]), 0.4, HEADER))
    fields: dict[int, dict[int, float]] = {}
    for match, factor, last_field in searches:
        sql = "SELECT rowid >> 32, count(*) FROM _words WHERE _words MATCH ? GROUP BY 1"
        for key, count in catalog.all(sql, match):
            item, field = key >> 4, key & 15
            if field <= last_field:
                strength = factor * _strength(term, field, count, lengths[key])
                found = fields.setdefault(item, {})
                found[field] = max(found.get(field, 0.0), strength)
    return {item: 0.75 * max(found.values()) + 0.25 * sum(found.values()) for item, found in fields.items()}


def _strength(term: Term, field: int, count: int, length: int) -> float:
    if term.is_identifier and field >= TEXT:
        return FIELDS[NAME][0]
    weight, usual = FIELDS[field]
    if term.text.isdigit():
        weight = min(weight, FIELDS[HEADER][0])  # A year tells editions apart, but names no subject.
    excess = max(1.0, length / usual)
    if term.is_phrase or term.is_name:
        # These seldom turn up by chance.
        weight, excess = max(weight, 1.5), excess**0.5
    return weight * 1.5 * count / (count + 0.5 * excess)
