"""A prompt as weighted terms, and which of them a piece of text holds."""

from __future__ import annotations

import re
from typing import Iterable

from ..words import name_words, spellings, stem, words
from .english import ASKING, GRAMMAR, alike

MOST_TERMS = 60
KEYWORDS = 3
"""In a search of no more words than this, none is there by chance."""
_IDENTIFIER = re.compile(r"\w[\w.+-]*@\w[\w.-]*\w|[^\W_]+(?:[-_./][^\W_]+)+")
_NAME = re.compile(r"""(?<=[^.?!\s][ (])[A-Z]\w+|(?<!\w)['"‘“][^'"’”\n]{2,40}['"’”](?!\w)""")
_DATE_OR_RANGE = re.compile(r"\d{1,2}[-./]\d{1,2}([-./]\d{2,4})?|\d{4}-\d{2}(-\d{2})?")


class Term:
    """One thing asked for, in each of its forms. A form is stems joined by spaces."""

    def __init__(self, text: str, weight: float) -> None:
        self.text = text
        self.weight = weight
        """How much it says about where to look. Ranking multiplies it by the term's rarity."""
        self.forms = {text: 1.0}
        self.is_phrase = False
        """Two neighbouring words of the prompt that are terms by themselves too."""
        self.is_identifier = False
        self.is_name = False
        """Written with a capital inside a sentence, or in quotes."""


class Query:
    def __init__(self, prompt: str) -> None:
        self.prompt = prompt
        self.terms = _terms(prompt)
        self._forms: dict[str, int] = {}
        for number, term in enumerate(self.terms):
            for form in term.forms:
                self._forms[form] = self._forms.get(form, 0) | 1 << number
        self.identifiers = self._bits(term.is_identifier for term in self.terms)
        self.numbers = self._bits(term.text.isdigit() for term in self.terms)
        self.telling = self.identifiers | self._bits(term.is_name or term.is_phrase for term in self.terms)
        """The terms that pick out a value, where an everyday word may match one by chance."""
        if len(spellings(prompt)) <= KEYWORDS:
            self.telling = self._bits(True for _ in self.terms)
        self._phrases = [form for form in self._forms if " " in form]
        self.said = set(words(prompt))
        """Every stem of the prompt, the grammar too."""

    @staticmethod
    def _bits(flags: Iterable[bool]) -> int:
        return sum(flag << number for number, flag in enumerate(flags))

    def held_by(self, text: str) -> int:
        """A bit for each term that the text holds."""
        return self.held_by_stems(words(text))

    def held_by_name(self, name: str) -> int:
        return self.held_by_stems(name_words(name))

    def worth(self, held: int) -> float:
        return (
            sum(term.weight for number, term in enumerate(self.terms) if held >> number & 1) if held else 0.0
        )

    def common_among(self, helds: Iterable[int], share: float) -> int:
        """The terms that more than `share` of these hold, and so cannot choose between them."""
        every = list(helds)
        counts = [sum(held >> number & 1 for held in every) for number in range(len(self.terms))]
        return sum(1 << number for number, count in enumerate(counts) if count > max(2, share * len(every)))

    def held_by_stems(self, stems: list[str]) -> int:
        held = 0
        for word in stems:
            held |= self._forms.get(word, 0)
        line = f" {' '.join(stems)} "
        for phrase in self._phrases:
            if f" {phrase} " in line:
                held |= self._forms[phrase]
        return held


def _terms(prompt: str) -> list[Term]:
    terms: dict[str, Term] = {}
    for found in _IDENTIFIER.findall(prompt):
        if re.search(r"[@_]|\d{3}", found) and not _DATE_OR_RANGE.fullmatch(found):
            term = Term(" ".join(words(found)), 1.5)
            term.is_identifier = True
            terms[term.text] = term
            if "@" in found:
                prompt = prompt.replace(found, ",")
    phrases: dict[str, Term] = {}
    for clause in re.split(r"[,;:?!()\n]|\.\s", prompt):
        spelled = spellings(clause)
        for word in spelled:
            if word not in GRAMMAR:
                terms.setdefault(stem(word), _word(word))
        for first, second in zip(spelled, spelled[1:]):
            subject = [word for word in (first, second) if word not in GRAMMAR and stem(word) not in ASKING]
            if subject and not any(word in GRAMMAR and len(word) < 4 for word in (first, second)):
                term = _phrase(first, second)
                phrases[term.text] = term
    for found in _NAME.findall(prompt):
        for word in set(words(found)) & terms.keys():
            terms[word].is_name = True
    if not terms:
        terms = {stem(word): _word(word) for word in spellings(prompt)}
    return list({**terms, **phrases, **terms}.values())[:MOST_TERMS]


def _word(spelled: str) -> Term:
    text = stem(spelled)
    is_small = spelled.isdigit() and len(spelled) < 3
    term = Term(text, 0.25 if text in ASKING or is_small else 1.0)
    is_year = len(spelled) == 4 and spelled[:2] in ("19", "20")
    if len(spelled) > 3 and not is_year and any(map(str.isdigit, spelled)) and spelled[-2:] != "th":
        term.is_identifier, term.weight = True, 1.5
    for other in alike(text):
        term.forms[other] = 0.7
    return term


def _phrase(first: str, second: str) -> Term:
    term = Term(f"{stem(first)} {stem(second)}", 0.5)
    term.is_phrase = GRAMMAR.isdisjoint((first, second))
    if (first + second).isalpha():
        term.forms[stem(first + second)] = 1.0
    return term
