"""Whether a prompt is about the workspace at all, and how much of it the hits account for."""

from __future__ import annotations

from ..catalog import Catalog
from ..search.english import ASKING, GRAMMAR
from ..search.pages import rarity
from ..search.ranking import Hit, neighbourhood
from ..search.results import Search
from ..words import spellings, stem, words

_TALK = """ok okay yes yeah yep nope sure fine good great nice cool perfect right wrong thanks thank sorry
hello hi hey bye continue proceed ahead next stop wait try retry redo undo finish work think sound sense
make help mean thing something anything everything way well really actually maybe better shorter longer
instead previous earlier don doesn didn isn agree understand check change detail summary seem write table
option second"""
TALK = frozenset(words(_TALK))
SURE, SILENT = 0.55, 0.25
"""Shares of the prompt's subject: from the first a brief says "best", and below the second nothing."""
CLEAR_LEAD = 0.55
"""With less, the second file is about as likely as the first."""
LEAST_STRENGTH = 2.2
"""What one rare word in a title scores. A best hit with less matches by chance."""


def is_talk(catalog: Catalog, prompt: str) -> bool:
    """Whether it names no subject, as "ok, go on" does."""
    said = [word for word in spellings(prompt) if word not in GRAMMAR]
    return not any(_is_subject(stem(word)) or word in catalog.tables for word in said)


def sureness(search: Search, hits: list[Hit]) -> float:
    """From 0 to 1: the share of the prompt's subject words that the hits hold. 0 if that may be chance."""
    query, catalog = search.query, search.catalog
    terms = enumerate(query.terms)
    subject = _bits([at for at, term in terms if " " not in term.text and _is_subject(term.text)])
    held = named = 0
    for hit in hits:
        item = catalog.item(hit.item)
        names = [search.source(hit.item), item.name, item.title, *(column.name for column in item.columns)]
        named |= query.held_by_name(" ".join(names))
        held |= _bits(list(hit.scores))
    share = _count((held | named) & subject) / max(1, _count(subject))
    said = spellings(search.prompt)
    if held & query.identifiers or any(catalog.entries[hit.item].name in said for hit in hits):
        return max(share, SURE)
    # Where files are much alike no word is rare, and only their names and headers can tell.
    is_strong = bool(hits) and hits[0].score >= LEAST_STRENGTH * _greatest_rarity(catalog)
    return share if is_strong or _count(named & subject & ~query.numbers) > 1 else 0.0


def _greatest_rarity(catalog: Catalog) -> float:
    """That of a word which only one file has."""
    entries = catalog.entries.values()
    groups = ({entry.source for entry in entries}, set(map(neighbourhood, entries)))
    return sum(rarity(1, len(group)) for group in groups) / 2


def _is_subject(word: str) -> bool:
    return word not in ASKING and word not in TALK and not (word.isdigit() and len(word) < 3)


def _bits(numbers: list[int]) -> int:
    return sum(1 << number for number in numbers)


def _count(bits: int) -> int:
    return bin(bits).count("1")
