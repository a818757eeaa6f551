"""Which tables and documents a prompt is about."""

from __future__ import annotations

import os
from collections import Counter
from typing import NamedTuple

from ..catalog import Catalog, Entry
from ..records import ABOUT, CELL, DEFINITION, HEADER, HEADING, LABEL, NAME, TEXT, TITLE, YEAR
from ..words import name_words, spellings
from .english import GRAMMAR
from .pages import rarity
from .query import YEAR_WORD, Query, Term

FIELDS = {
    NAME: (3.0, 30), TITLE: (2.2, 20), ABOUT: (1.9, 60), HEADER: (2.0, 20), DEFINITION: (1.5, 200),
    YEAR: (1.5, 15), TEXT: (1.3, 100), HEADING: (1.5, 50), LABEL: (1.7, 75), CELL: (0.9, 300),
}  # fmt: skip
"""Each field's weight, and the length in words beyond which a word in it may be there by chance."""
FOLDER_SHARE = 0.35
"""Of a match elsewhere in an item's folder or the one above, where the item has none of its own."""
WHOLE_NAME = 0.3
"""What a file gains if the prompt says all of its name."""
COMPARED_NAMES = 25
EARLIER, LATER = 0.7, 0.85
"""For a file of another year than the latest that the prompt names. A later one may look back on it."""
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
    by_file, by_folder = ((groups, len(set(groups.values()))) for groups in (sources, places))
    own: dict[int, dict[int, float]] = {}
    for number, term in enumerate(query.terms):
        strengths = _strengths(catalog, term, lengths)
        term.weight *= 0.6 * _rarity(strengths, *by_file) + 0.4 * _rarity(strengths, *by_folder)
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
    hits = _by_paths(catalog, query, hits)
    return sorted(
        _documents_first(catalog, hits),
        key=lambda hit: (-hit.score, sources[hit.item], entries[hit.item].name),
    )


def _by_paths(catalog: Catalog, query: Query, hits: list[Hit]) -> list[Hit]:
    """Among files that match alike, a person picks by the whole name and by the year in it."""
    fits: dict[str, float] = {}
    scored = []
    for hit in sorted(hits, key=lambda hit: -hit.score):
        source = catalog.entries[hit.item].source
        if source not in fits:
            fits[source] = _name_fit(query, source) if len(fits) < COMPARED_NAMES else 0.0
        factor = (1 + WHOLE_NAME * fits[source]) * _edition_fit(catalog, query, hit)
        scored.append(hit._replace(score=hit.score * factor))
    return scored


def _name_fit(query: Query, source: str) -> float:
    """About the share of a file's name that the prompt says."""
    parts = {*name_words(os.path.splitext(os.path.basename(source))[0])} - GRAMMAR
    own = {word for word in parts if word.isalpha() or (word.isdigit() and len(word) < 3)}
    return len(own & query.said) / (len(own) + 0.5)


def _edition_fit(catalog: Catalog, query: Query, hit: Hit) -> float:
    """A file named for another year is the wrong edition, unless it is a table that covers the year."""
    source = catalog.entries[hit.item].source
    dated = [int(year) for year in YEAR_WORD.findall(source)] if query.years else []
    if not dated or (wanted := max(query.years)) in dated:
        return 1.0
    is_table = catalog.entries[hit.item].name and source not in catalog.paged
    if is_table and any(query.terms[number].text == str(wanted) for number in hit.scores):
        return 1.0
    return EARLIER if max(dated) < wanted else LATER


def _documents_first(catalog: Catalog, hits: list[Hit]) -> list[Hit]:
    """The tables on a document's pages are part of it, so it scores as well as the best of them."""
    best: dict[int, float] = {}
    for hit in hits:
        if number := catalog.paged.get(catalog.entries[hit.item].source):
            best[number] = max(best.get(number, 0.0), hit.score)
    return [hit._replace(score=best.get(hit.item, hit.score)) for hit in hits]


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
    return rarity(sum(holding.values()), count) if holding else 0.0


def _strengths(catalog: Catalog, term: Term, lengths: dict[int, int]) -> dict[int, float]:
    """How strongly each item holds the term: its best field, and a little for each other."""
    searches = [(f'"{form}"', factor, CELL) for form, factor in term.forms.items()]
    if term.text.isalpha() and len(term.text) >= 4:
        # Names abbreviate words and run them together.
        shortened = [f'"{term.text[:end]}"' for end in range(4, len(term.text))]
        searches.append((" OR ".join([f'"{term.text}"*', *shortened]), 0.4, HEADER))
    if term.is_name and len(term.text) >= 3 and term.text.isalpha():
        searches.append((f'"{term.text}"*', 0.7, NAME))
    fields: dict[int, dict[int, float]] = {}
    for match, factor, last_field in searches:
        sql = "SELECT rowid >> 32, count(*) FROM _words WHERE _words MATCH ? GROUP BY 1"
        for key, count in catalog.all(sql, match):
            item, field = key >> 4, key & 15
            if field <= last_field:
                strength = factor * _strength(term, field, count, lengths[key])
                found = fields.setdefault(item, {})
                found[field] = max(found.get(field, 0.0), strength)
    if term.initials:
        for item, entry in catalog.entries.items():
            if any(_has_initials(part, term.initials) for part in entry.source.split("/")):
                fields.setdefault(item, {})[NAME] = FIELDS[NAME][0]
    return {item: 0.85 * max(found.values()) + 0.15 * sum(found.values()) for item, found in fields.items()}


def _has_initials(name: str, initials: str) -> bool:
    if name[:1].lower() != initials[0]:
        return False
    parts = spellings(os.path.splitext(name)[0])
    return "".join(word[0] for word in parts if word not in GRAMMAR).startswith(initials)


def _strength(term: Term, field: int, count: int, length: int) -> float:
    if term.is_identifier and field >= TEXT:
        return FIELDS[NAME][0]
    weight, usual = FIELDS[field]
    if term.text.isdigit():
        weight = min(weight, FIELDS[HEADER][0])  # A year tells editions apart, but names no subject.
    if term.is_name and field == NAME:
        weight *= 1.5
    excess = max(1.0, length / usual)
    if term.is_phrase or term.is_name:
        # These seldom turn up by chance.
        weight, excess = max(weight, 1.5), excess**0.5
    return weight * 1.5 * count / (count + 0.5 * excess)
