"""Code as an agent is shown it: as it stands in the file, so that it can be pasted into an edit."""

from __future__ import annotations

from ..words import clip, name_words, tokens
from .index import Index
from .locate import Finding, is_small
from .symbol import Symbol

WORTH_SHOWING = 0.45
WORTH_NAMING = 0.3
"""Shares of the best finding's score."""
WORTH_OF_A_FINDING = 600
"""Tokens, for one that scores like the best: the call that it may spare, times the chance of that."""
FEWEST_LINES, WINDOW = 15, 40
"""The lines that are shown of a function that is too long."""


def place(symbol: Symbol) -> str:
    return f"{symbol.path}:{symbol.first}-{symbol.last}"


def code(index: Index, symbol: Symbol) -> list[str]:
    return index.lines(symbol.path)[symbol.first - 1 : symbol.last]


def outline(index: Index, path: str) -> list[str]:
    """A line for each class with its methods, and for each other symbol."""
    lines: list[str] = []
    for symbol in (one for one in index.current(path) if one.name):
        if symbol.owner and lines and f" {symbol.owner}:" in lines[-1]:
            lines[-1] += f" {symbol.name} {symbol.first},"
        else:
            lines.append(f"{symbol.first}-{symbol.last} {symbol.title}{':' * (symbol.kind == 'class')}")
    return [line.rstrip(",:") for line in lines]


def describe(index: Index, findings: list[Finding], report: str, room: int, named: int) -> str:
    """The likeliest code, and the names of `named` more places, in at most `room` tokens."""
    shown: list[str] = []
    others: list[str] = []
    room -= 15 * named
    for finding in (one for one in findings if one.score >= WORTH_NAMING):
        symbol = finding.symbol
        text = _excerpt(index, symbol, report, room) if finding.score >= WORTH_SHOWING else ""
        is_worth_its_size = not shown or tokens(text) < finding.score**2 * WORTH_OF_A_FINDING
        if text and is_worth_its_size and tokens(text) < room:
            shown.append(text)
            room -= tokens(text) + 1
        elif len(others) < named:
            others.append(f"{place(symbol)} {symbol.title}".strip())
    room += 15 * named
    while others and tokens(rest := f"Less likely: {'; '.join(others)}") > room:
        others.pop()
    return "\n".join([*shown, rest] if others else shown)


def _excerpt(index: Index, symbol: Symbol, report: str, room: int) -> str:
    """Long comments are cut to their opening, and long code to the part with most of the report's words."""
    lines = code(index, symbol)
    inner = [
        one for one in index.current(symbol.path) if one.owner == symbol.name != "" and symbol.holds(one)
    ]
    if inner and not is_small(symbol):
        return f"## {place(symbol)} {symbol.title}: {clip(' '.join(one.name for one in inner), 300)}"
    for one in reversed([symbol, *inner]):
        if one.doc_last - one.doc_first > 2:
            start, stop = one.doc_first - symbol.first, one.doc_last - symbol.first + 1
            has_words = any(map(str.isalpha, lines[start]))
            lines[start + 2 - has_words : stop] = ["[…]"]
    whole = "\n".join([f"## {place(symbol)} {symbol.owner}".rstrip(), *lines])
    if tokens(whole) < room or len(lines) < FEWEST_LINES:
        return whole
    lines, wanted = code(index, symbol), set(name_words(report))
    size = min(WINDOW, len(lines) - 1, int(0.8 * len(lines) * room / tokens("\n".join(lines))))
    if size < FEWEST_LINES:
        return whole
    held = [wanted.intersection(name_words(line)) for line in lines]
    start = max(range(len(lines) - size + 1), key=lambda at: len(set().union(*held[at : at + size])))
    part = symbol._replace(first=symbol.first + start, last=symbol.first + start + size - 1)
    return "\n".join([f"## {place(part)}, part of {symbol.title}", *code(index, part)])
