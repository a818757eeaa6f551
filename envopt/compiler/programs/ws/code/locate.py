"""From a report of a symptom to the code that is most likely behind it."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from ..search.english import GRAMMAR
from ..words import name_words, spellings, stem, words
from .index import IDENTIFIER, Index, Symbol, is_test

FIELD_WEIGHTS = "4.0, 1.5, 1.5, 1.0"
"""Of a word in a symbol's name, in its class or path, in its documentation, and in its body."""
CANDIDATES = 40
MOST_TERMS = 120
SMALL_CLASS = 40
"""Lines of code. Such a class is one finding, because its methods make no sense apart."""

_REPORTING = frozenset(words("fix bug issue problem please expect work wrong behave happen"))
"""Words that any report may have."""
_USED = re.compile(r"(\w+)(?=\()|(?:\(|extends )(\w+)(?:\):| \{)")
"""What is called, or inherited from."""
_FRAME = re.compile(r'([\w./\\-]+\.\w+)(?:", line |:)(\d+)')


class Finding(NamedTuple):
    symbol: Symbol
    score: float
    """As a share of the best one's."""


def locate(index: Index, report: str) -> list[Finding]:
    """Best first. Words are matched first; then what the report names, and what the best matches use."""
    matches = _matches(index, report)
    units = _Units(index)
    held: dict[Symbol, dict[str, float]] = {}
    for number in sorted(matches, key=lambda number: -sum(matches[number].values()))[: 5 * CANDIDATES]:
        own = held.setdefault(units.of(index.symbols("id = ?", number)[number]), {})
        own.update({term: max(score, own.get(term, 0.0)) for term, score in matches[number].items()})
    likely = sorted(held, key=lambda unit: -sum(held[unit].values()))[:CANDIDATES]
    scores = {unit: sum(held[unit].values()) + _best_line(index, unit, held[unit]) for unit in likely}
    best = max(scores.values(), default=1.0)
    scores = {unit: score / best for unit, score in scores.items()}
    for symbol, worth in _named(index, report):
        unit = units.of(symbol)
        scores[unit] = scores.get(unit, 0.0) + worth
    ranked = sorted(_with_used(index, units, scores).items(), key=lambda item: (-item[1], item[0]))
    found = ((index.now(unit), score) for unit, score in ranked[:CANDIDATES])
    return [Finding(now, score / ranked[0][1]) for now, score in found if now]


def rank_files(findings: list[Finding]) -> dict[str, float]:
    """Best first, by each file's best finding and a little of its next ones."""
    scores: dict[str, list[float]] = {}
    for finding in findings:
        scores.setdefault(finding.symbol.path, []).append(finding.score)
    worths = {path: own[0] + 0.15 * sum(own[1:3]) for path, own in scores.items()}
    return dict(sorted(worths.items(), key=lambda item: -item[1]))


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


def _matches(index: Index, report: str) -> dict[int, dict[str, float]]:
    sql = f"SELECT rowid, -bm25(words, {FIELD_WEIGHTS}) AS worth FROM words(?) ORDER BY worth DESC LIMIT 2000"
    matches: dict[int, dict[str, float]] = {}
    for term, weight in _terms(report).items():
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


def _named(index: Index, report: str) -> list[tuple[Symbol, float]]:
    """Symbols that the report spells out, and the frames of its stack trace."""
    spelled = dict.fromkeys(
        match[0]
        for match in IDENTIFIER.finditer(report)
        if re.search("_|.[A-Z]", match[0]) or report[match.end() : match.end() + 1] in ("(", "`")
    )
    found = []
    for name in list(spelled)[:MOST_TERMS]:
        symbols = [one for one in index.symbols("name = ?", name).values() if not is_test(one.path)]
        found += [(symbol, 0.6 / len(symbols)) for symbol in symbols[:5]]
    paths = index.paths()
    for file, line in dict.fromkeys(_FRAME.findall(report)):
        spelling = "/" + file.replace("\\", "/")
        for path in (one for one in paths if spelling.endswith(f"/{one}") or one.endswith(spelling)):
            around = index.symbols("path = ? AND ? BETWEEN first AND last", path, int(line[:9])).values()
            found += [(symbol, 0.8) for symbol in list(around)[-1:] if not is_test(path)]
    return found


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
