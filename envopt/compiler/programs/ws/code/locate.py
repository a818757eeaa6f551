"""From a report of a symptom to the code that is most likely behind it."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, NamedTuple

from ..search.english import GRAMMAR
from ..words import name_words, spellings, stem, words
from .clues import (
    frames,
    named_files,
    named_symbols,
    named_tests,
    quoted_symbols,
    tested_files,
    without_lead_in,
)
from .index import Index, is_test
from .symbol import Symbol

FIELD_WEIGHTS = "4.0, 1.5, 1.5, 1.0"
"""Of a word in a symbol's name, in its class or path, in its documentation, and in its body."""
FILE_FIELD_WEIGHTS = "8.0, 3.0, 1.0"
"""Of a word in a file's path, in the names that it defines, and in the rest."""
FILE_WEIGHTS = {
    "words": 0.6, "title": 0.5, "symbols": 0.4, "names": 0.1, "frames": 0.3, "quotes": 0.2, "paths": 0.5,
    "tests": 1.0,
}  # fmt: skip
"""Of each kind of clue to a file."""
CLEARLY_NAMED = 0.7
"""The worth of a name in prose that two files define."""
CANDIDATES = 40
MOST_TERMS = 120
SMALL_CLASS = 40
"""Lines of code. Such a class is one finding, because its methods make no sense apart."""

_REPORTING = frozenset(words("fix bug issue problem please expect work wrong behave happen"))
"""Words that any report may have."""
_USED = re.compile(r"(\w+)(?=\()|(?:\(|extends )(\w+)(?:\):| \{)")
"""What is called, or inherited from."""
_ASIDE = re.compile(
    r"(^|/)(docs?|examples?|samples?|benchmarks?|scripts|vendor|third_party|migrations(?=/\d))/"
)
"""Code that is seldom the product's."""


class Finding(NamedTuple):
    symbol: Symbol
    score: float
    """As a share of the best one's."""


class Located(NamedTuple):
    findings: list[Finding]
    files: dict[str, float]
    """Both best first."""
    is_sure: bool
    """Whether the report spells out the best finding. If it only shares words, that is seldom the place."""


def locate(index: Index, report: str) -> Located:
    """Files are ranked by the sum of their clues, and symbols by their own clues and their file's."""
    clues = gather(index, report)
    files: dict[str, float] = {}
    for kind, worths in clues.of_files.items():
        for path, worth in worths.items():
            files[path] = files.get(path, 0.0) + FILE_WEIGHTS[kind] * worth / (
                2 if _ASIDE.search(path) else 1
            )
    ranked = {path: score for path, score in sorted(files.items(), key=_falling) if index.lines(path)}
    best = max(ranked.values(), default=1.0)
    scores = {
        unit: score * (ranked.get(unit.path, 0.0) / best) ** 0.5 for unit, score in clues.of_units.items()
    }
    order = sorted(scores.items(), key=_falling)[:CANDIDATES]
    found = [(now, score) for unit, score in order if score and (now := index.now(unit))]
    findings = [Finding(now, score / found[0][1]) for now, score in found]
    is_sure = bool(found) and order[0][0] in clues.spelled_out
    return Located(findings, {path: score / best for path, score in ranked.items()}, is_sure)


class Clues(NamedTuple):
    of_files: dict[str, dict[str, float]]
    """By their kind."""
    of_units: dict[Symbol, float]
    spelled_out: set[Symbol]


def gather(index: Index, report: str) -> Clues:
    report, tests = without_lead_in(report), named_tests(index, report)
    for test in tests:  # The words of its path would lead to code that is about testing.
        report = report.replace(test, "")
    units, terms = _Units(index), _terms(report)
    matched = _matching_units(index, units, terms)
    named, framed = named_symbols(index, report), frames(index, report)
    quoted = {_symbol(index, number): worth for number, worth in quoted_symbols(index, report).items()}
    scores = dict(matched)
    for weight, found in ((0.8, named), (0.8, framed), (0.6, quoted)):
        own: dict[Symbol, float] = {}
        for symbol, worth in found.items():
            own[units.of(symbol)] = max(worth, own.get(units.of(symbol), 0.0))
        scores.update({unit: scores.get(unit, 0.0) + weight * worth for unit, worth in own.items()})
    # A report names the exception that it meets, which is seldom where the fault is.
    scores.update({unit: scores[unit] / 2 for unit in scores if unit.name.endswith(("Error", "Exception"))})
    of_files = {
        "words": _matching_files(index, terms),
        "title": _matching_files(index, _terms(report.strip().partition("\n")[0])),
        "symbols": _by_file(matched),
        "names": _by_file(named),
        "frames": _by_file(framed),
        "quotes": _by_file(quoted),
        "paths": named_files(index, report),
        "tests": tested_files(index, tests),
    }
    clear = [*framed, *quoted, *(symbol for symbol, worth in named.items() if worth >= CLEARLY_NAMED)]
    return Clues(of_files, _with_used(index, units, scores), set(map(units.of, clear)))


def _falling(item: tuple[Any, float]) -> tuple[float, Any]:
    return -item[1], item[0]


def _by_file(worths: dict[Symbol, float]) -> dict[str, float]:
    """A file's best symbol, and a little of its next ones."""
    scores: dict[str, list[float]] = {}
    for symbol, worth in sorted(worths.items(), key=_falling):
        scores.setdefault(symbol.path, []).append(worth)
    return {path: own[0] + 0.15 * sum(own[1:3]) for path, own in scores.items()}


def _symbol(index: Index, number: int) -> Symbol:
    return index.symbols("id = ?", number)[number]


def _matching_files(index: Index, terms: dict[str, float]) -> dict[str, float]:
    """As shares of the best one's score."""
    matches = _matches(index, "file_words", FILE_FIELD_WEIGHTS, terms)
    best = sorted(((number, sum(own.values())) for number, own in matches.items()), key=_falling)[:CANDIDATES]
    paths = dict(index.all("SELECT id, path FROM files"))
    return {paths[number]: score / best[0][1] for number, score in best}


def _matching_units(index: Index, units: _Units, terms: dict[str, float]) -> dict[Symbol, float]:
    matches = _matches(index, "words", FIELD_WEIGHTS, terms)
    held: dict[Symbol, dict[str, float]] = {}
    for number in sorted(matches, key=lambda number: -sum(matches[number].values()))[: 5 * CANDIDATES]:
        own = held.setdefault(units.of(_symbol(index, number)), {})
        own.update({term: max(score, own.get(term, 0.0)) for term, score in matches[number].items()})
    likely = sorted(held, key=lambda unit: -sum(held[unit].values()))[:CANDIDATES]
    scores = {unit: sum(held[unit].values()) + _best_line(index, unit, held[unit]) for unit in likely}
    best = max(scores.values(), default=1.0)
    return {unit: score / best for unit, score in scores.items()}


def is_small(symbol: Symbol) -> bool:
    return symbol.last - symbol.first - (symbol.doc_last - symbol.doc_first) <= SMALL_CLASS


class _Units:
    """What is shown as one: a small class, or else the symbol itself."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._small: dict[str, list[Symbol]] = {}

    def of(self, symbol: Symbol) -> Symbol:
        if symbol.path not in self._small:
            found = self.index.symbols("path = ? AND kind = 'class'", symbol.path).values()
            self._small[symbol.path] = list(filter(is_small, found))
        return next((one for one in self._small[symbol.path] if one.holds(symbol)), symbol)


def _terms(report: str) -> dict[str, float]:
    """The report's words, with more weight for those that it repeats."""
    prose = _REPORTING | {stem(word) for word in spellings(report) if word in GRAMMAR or word.isdigit()}
    counts = Counter(word for word in name_words(report) if word not in prose and len(word) > 1)
    return {word: min(1.4, 0.8 + 0.2 * count) for word, count in counts.most_common(MOST_TERMS)}


def _matches(index: Index, table: str, weights: str, terms: dict[str, float]) -> dict[int, dict[str, float]]:
    sql = f"SELECT rowid, -bm25({table}, {weights}) AS worth FROM {table}(?) ORDER BY worth DESC LIMIT 2000"
    matches: dict[int, dict[str, float]] = {}
    for term, weight in terms.items():
        for number, worth in index.all(sql, f'"{term}"'):
            matches.setdefault(number, {})[term] = weight * worth
    return matches


def _best_line(index: Index, unit: Symbol, terms: dict[str, float]) -> float:
    """Words of the report that meet on one line of code say more than the same words apart."""
    if unit.kind == "class" and not is_small(unit):
        return 0.0
    together = (
        sorted(terms[word] for word in terms.keys() & name_words(line)) for line in _code(index, unit)
    )
    return max((sum(scores[:-1]) for scores in together), default=0.0)


def _code(index: Index, unit: Symbol) -> list[str]:
    if not (now := index.now(unit)):
        return []
    lines = enumerate(index.lines(unit.path)[now.first - 1 : now.last], now.first)
    return [line for number, line in lines if not now.doc_first <= number <= now.doc_last]


def _with_used(index: Index, units: _Units, scores: dict[Symbol, float]) -> dict[Symbol, float]:
    """A symptom shows in one place, and its cause is often in what that place calls or inherits."""
    gains: dict[Symbol, float] = {}
    for user in sorted(scores, key=lambda unit: -scores[unit])[:3]:
        used = {"".join(match) for match in _USED.findall("\n".join(_code(index, user)))}
        for name in used if is_small(user) or user.kind != "class" else ():
            defined = [one for one in index.symbols("name = ?", name).values() if not is_test(one.path)]
            near = [one for one in defined if one.path == user.path] or defined
            if len(near) == 1 and (unit := units.of(near[0])) != user:
                gains[unit] = max(gains.get(unit, 0.0), 0.25 * scores[user])
    return {unit: scores.get(unit, 0.0) + gains.get(unit, 0.0) for unit in {*scores, *gains}}
