"""Whether a prompt is about the workspace at all, and how much of it the hits account for."""

from __future__ import annotations

from ..catalog import Catalog
from ..search.english import ASKING, GRAMMAR
from ..search.ranking import Hit
from ..search.results import Search
from ..words import spellings, stem, words

_TALK = """ok okay yes yeah yep nope sure fine good great nice cool perfect right wrong thanks thank sorry
hello hi hey bye continue proceed ahead next stop wait try retry redo undo finish work think sound sense
make help mean thing something anything everything way well really actually maybe better shorter longer
instead previous earlier don doesn didn isn agree understand check change"""
TALK = frozenset(words(_TALK))


def is_talk(catalog: Catalog, prompt: str) -> bool:
    """Whether it names no subject, as "ok, go on" does."""
    said = [word for word in spellings(prompt) if word not in GRAMMAR]
    return not any(_is_subject(stem(word)) or word in catalog.tables for word in said)


def sureness(search: Search, hits: list[Hit]) -> float:
    """From 0 to 1: the share of the prompt's subject words that the hits hold. 0 if that may be chance."""
    query, catalog = search.query, search.catalog
    subject = _bits(
        [
            number
            for number, term in enumerate(query.terms)
            if term.is_identifier or (" " not in term.text and _is_subject(term.text))
        ]
    )
    held = described = 0
    for hit in hits:
        item, own = catalog.item(hit.item), _bits(list(hit.scores))
        names = [search.source(hit.item), item.name, item.title, *(column.name for column in item.columns)]
        described |= query.held_by_name(" ".join(names))
        # A long text or a large table holds most everyday words somewhere.
        is_small = item.rows < 200 if item.name else len(catalog.pieces(hit.item)) < 200
        described |= own if is_small else own & query.telling
        held |= own
    share = _count((held | described) & subject) / max(1, _count(subject))
    if held & query.identifiers or any(
        catalog.entries[hit.item].name in spellings(search.prompt) for hit in hits
    ):
        return max(share, 0.6)
    return share if described & ~query.numbers and (described & subject or _count(subject) > 2) else 0.0


def _is_subject(word: str) -> bool:
    return word not in ASKING and word not in TALK and not (word.isdigit() and len(word) < 3)


def _bits(numbers: list[int]) -> int:
    return sum(1 << number for number in numbers)


def _count(bits: int) -> int:
    return bin(bits).count("1")
