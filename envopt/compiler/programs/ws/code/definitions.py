"""Definitions by their names, and the lines that use them."""

from __future__ import annotations

import posixpath
import re
from typing import Iterable

from ..words import clip
from .index import Index, is_test
from .symbol import Symbol

MOST_CALLERS = 6


def namesakes(index: Index, name: str, edited: Iterable[str]) -> list[Symbol]:
    """Whatever has the last part of this name now. Tests' own count only where nothing else has it."""
    own = _parts(name)[-1]
    paths = sorted({*edited, *(one.path for one in index.symbols("name = ?", own).values())})
    found = [one for path in paths for one in index.current(path) if own and one.name == own]
    return [one for one in found if not is_test(one.path)] or found


def is_named(symbol: Symbol, name: str) -> bool:
    """By `Owner.name`, with or without the module or a package before it."""
    scope = _parts(name)[:-1]
    if symbol.owner and scope[-1:] == [symbol.owner]:
        return True
    return set(scope) <= set(posixpath.splitext(symbol.path)[0].split("/"))


def callers(index: Index, symbols: list[Symbol], edited: Iterable[str]) -> list[str]:
    """Lines elsewhere that use their name, those of tests last. It may be another thing of that name."""
    name = symbols[0].name
    if not re.fullmatch(r"\w+", name) or name.startswith("__"):
        return []
    is_method = all(one.owner and one.kind == "function" for one in symbols)
    use = re.compile(rf"[.>:]{name}\b|\b{name}\(" if is_method else rf"\b{name}\b")
    no_use = re.compile(rf"\s*(#|//|\*|(import|from|use|using) |{name},$)|.*\b(def|class|fn|func?) {name}\b")
    homes = {one.path for one in symbols}
    paths = sorted({*index.files_using(name), *edited}, key=lambda p: (is_test(p), p not in homes, p))
    found = [
        (path, number, line)
        for path in paths
        for number, line in enumerate(index.lines(path), 1)
        if name in line and use.search(line) and not no_use.match(line)
        if not any(one.path == path and one.first <= number <= one.last for one in symbols)
    ]
    lines = []
    for path, number, line in found[:MOST_CALLERS]:
        around = [one.title for one in index.current(path) if one.first <= number <= one.last]
        lines.append(f"{path}:{number} {''.join(around[-1:])}".rstrip() + f": {clip(line, 100)}")
    more = f" ({MOST_CALLERS} of {len(found)})" * (len(found) > MOST_CALLERS)
    return [f"## Uses of the name {name}{more}", *lines] if lines else []


def _parts(name: str) -> list[str]:
    return re.split(r"\.|::|#|->|\\", name)
