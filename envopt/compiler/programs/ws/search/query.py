"""A prompt as weighted terms, and which of them a piece of text holds."""

from __future__ import annotations

import re
from typing import Iterable, Sequence

from ..words import ENGLISH, name_spellings, other_stems, spellings, stem, words
from .english import ASKING, GRAMMAR, MONTHS

MOST_TERMS = 60
KEYWORDS = 3
"""In a search of no more words than this, none is there by chance."""
_IDENTIFIER = re.compile(r"\w[\w.+-]*@\w[\w.-]*\w|[^\W_]+(?:[-_./][^\W_]+)+")
_NAME = re.compile(r"""(?<=[^.?!\s][ (])[A-Z]\w+|(?<!\w)['"‘“][^'"’”\n]{2,40}['"’”](?!\w)""")
YEAR_WORD = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_MARKED_YEAR = re.compile(r"(?i)\b(?:[a-z]y|([qh]\d))?((?:19|20)\d\d)([qh]\d)?\b")
"""FY2024 and 2024Q2 name the year 2024."""
_FISCAL_YEAR = re.compile(r"(?i)\bfy ?'?(?=\d\d\b)")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]+[&n][A-Z]+|[A-Z]{3,5})\b")
_DATE_OR_RANGE = re.compile(r"\d{1,2}[-./]\d{1,2}([-./]\d{2,4})?|\d{4}-\d{2}(-\d{2})?")


class Term:
    """One thing asked for, in each of its forms. A form is stems joined by spaces."""

    def __init__(self, text: str, weight: float) -> None:
        self.text = text
        self.stress = weight
        """How much the prompt makes of it, which is more if it says it twice."""
        self.weight = weight
        """How much it says about which file to open. Ranking multiplies it by the term's rarity."""
        self.forms = {text: 1.0}
        self.is_phrase = False
        """Two neighbouring words of the prompt that are terms by themselves too."""
        self.is_identifier = False
        self.is_name = False
        """Written with a capital inside a sentence, or in quotes."""
        self.initials = ""
        """The letters of an abbreviation, such as R&D."""

    @property
    def match(self) -> str:
        """Any of its forms, as FTS5 is asked for them."""
        return " OR ".join(f'"{form}"' for form in self.forms)


class Query:
    def __init__(self, prompt: str, languages: Sequence[str] = ()) -> None:
        """`languages` are the workspace's."""
        self.prompt = prompt
        self._languages = [language for language in languages if language != ENGLISH]
        self.terms = _terms(prompt, self._languages)
        self._forms: dict[str, int] = {}
        for number, term in enumerate(self.terms):
            for form in term.forms:
                self._forms[form] = self._forms.get(form, 0) | 1 << number
        self.identifiers = self._bits(term.is_identifier for term in self.terms)
        self.numbers = self._bits(term.text.isdigit() for term in self.terms)
        self.years = [int(term.text) for term in self.terms if YEAR_WORD.fullmatch(term.text)]
        self.telling = self.identifiers | self._bits(term.is_name or term.is_phrase for term in self.terms)
        """The terms that pick out a value, where an everyday word may match one by chance."""
        if len(spellings(prompt)) <= KEYWORDS:
            self.telling = self._bits(True for _ in self.terms)
        self._phrases = [form for form in self._forms if " " in form]
        self.said = {*words(prompt), *self._forms}
        """Every stem of the prompt, the grammar too."""
        self._starts = {word[:3] for form in self._forms for word in form.split()}
        self._starts |= {word[:3] for word in spellings(prompt)}

    @staticmethod
    def _bits(flags: Iterable[bool]) -> int:
        return sum(flag << number for number, flag in enumerate(flags))

    def held_by(self, text: str) -> int:
        """A bit for each term that the text holds."""
        return self._held(text, spellings(text))

    def held_by_name(self, name: str) -> int:
        return self._held(name, name_spellings(name))

    def _held(self, text: str, spelled: list[str]) -> int:
        """Stemming is slow, so it is kept for the words that begin as one of the prompt's does."""
        stems = [stem(word) if word[:3] in self._starts or word.isdigit() else word for word in spelled]
        for language in self._languages:
            stems += [one for both in other_stems(text, language, self._starts).values() for one in both]
        return self.held_by_stems(stems)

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


def _terms(prompt: str, languages: Sequence[str]) -> list[Term]:
    terms: dict[str, Term] = {}
    grammar = _grammar(prompt, languages)
    for found in _IDENTIFIER.findall(prompt):
        if re.search(r"[@_]|\d{3}", found) and not _DATE_OR_RANGE.fullmatch(found):
            term = Term(" ".join(words(found)), 1.5)
            term.is_identifier = True
            terms[term.text] = term
            if "@" in found:
                prompt = prompt.replace(found, ",")
    prompt = _MARKED_YEAR.sub(r"\1 \2 \3", _FISCAL_YEAR.sub("20", prompt))
    phrases: dict[str, Term] = {}
    for clause in re.split(r"[,;:?!()\n]|\.\s", prompt):
        spelled = spellings(clause)
        for word in spelled:
            if word not in grammar and stem(word) not in terms:
                terms[stem(word)] = _word(word)
        for first, second in zip(spelled, spelled[1:]):
            subject = [word for word in (first, second) if word not in grammar and stem(word) not in ASKING]
            if subject and not any(word in grammar and len(word) < 4 for word in (first, second)):
                term = _phrase(first, second)
                phrases[term.text] = term
    _mark_names(prompt, terms)
    terms = terms or {stem(word): _word(word) for word in spellings(prompt)}
    _add_other_stems(prompt, languages, terms)
    chosen = list({**terms, **phrases, **terms}.values())[:MOST_TERMS]
    said = f" {' '.join(words(prompt))} "
    for term in chosen:
        term.stress *= 1.5 if said.count(f" {term.text} ") > 1 else 1
    return chosen


def _mark_names(prompt: str, terms: dict[str, Term]) -> None:
    for found in _NAME.findall(prompt):
        for word in set(words(found)) & terms.keys():
            terms[word].is_name = True
    for found in _ABBREVIATION.findall(prompt):
        text = " ".join(words(found))
        if text in terms or "&" in found:
            terms.setdefault(text, Term(text, 1.0)).initials = re.sub("[&n]", "", found).lower()


def _add_other_stems(prompt: str, languages: Sequence[str], terms: dict[str, Term]) -> None:
    for language in languages:
        for word, stems in other_stems(prompt, language).items():
            if stem(word) in terms:
                terms[stem(word)].forms.update(dict.fromkeys(stems, 1.0))


def _grammar(prompt: str, languages: Sequence[str]) -> frozenset[str]:
    """Of the prompt's own language: "die" and "war" are subjects in English."""
    if not languages:
        return GRAMMAR
    from .languages import function_words, likeliest

    language = likeliest(spellings(prompt), [ENGLISH, *languages])
    return GRAMMAR | function_words(language)


def _word(spelled: str) -> Term:
    text = stem(spelled)
    is_small = len(spelled) < 3 if spelled.isdigit() else len(spelled) == 1 and spelled.isascii()
    term = Term(text, 0.25 if text in ASKING or is_small else 1.0)
    is_year = len(spelled) == 4 and spelled[:2] in ("19", "20")
    if len(spelled) > 3 and not is_year and any(map(str.isdigit, spelled)) and spelled[-2:] != "th":
        term.is_identifier, term.weight, term.stress = True, 1.5, 1.5
    if text in MONTHS:
        term.forms[spelled[:3]] = 1.0
    if len(parts := re.findall(r"\d+|\D+", spelled)) > 1:
        term.forms[" ".join(map(stem, parts))] = 1.0  # 10K is also written 10-K, and names are cut so.
    return term


def _phrase(first: str, second: str) -> Term:
    term = Term(f"{stem(first)} {stem(second)}", 0.5)
    term.is_phrase = GRAMMAR.isdisjoint((first, second))
    if (first + second).isalpha():
        term.forms[stem(first + second)] = 1.0
    return term
