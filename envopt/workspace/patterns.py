"""Patterns as Git reads them in an ignore file."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

_STAR = "^[^/]*"
"""How pathspec spells the start of a pattern such as `*.log`."""


class _Rule(NamedTuple):
    regex: re.Pattern[str]
    by_name: bool
    negated: bool


class Patterns:
    """Lines of an ignore file that stands in `folder`. A folder's path is given with a closing slash."""

    def __init__(self, lines: Iterable[str], folder: str = "") -> None:
        self._start = len(folder)
        self._rules = [rule for line in lines if (rule := _parse(line))][::-1]
        # Most paths match no rule, which three expressions tell far sooner than a hundred.
        names = [rule.regex.pattern for rule in self._rules if rule.by_name]
        self._any_ending = _any_of(
            name.removeprefix(_STAR) for name in names if name.startswith(_STAR)
        ).search
        self._any_name = _any_of(name for name in names if not name.startswith(_STAR)).match
        self._any_path = _any_of(rule.regex.pattern for rule in self._rules if not rule.by_name).match

    def match(self, path: str) -> bool | None:
        """By the last pattern that matches this exact path: True, False for a `!pattern`, or None."""
        name, inner = path[path.rfind("/", 0, -1) + 1 :], path[self._start :]
        if self._any_ending(name) or self._any_name(name) or self._any_path(inner):
            for rule in self._rules:
                if rule.regex.fullmatch(name if rule.by_name else inner):
                    return not rule.negated
        return None

    def covers(self, path: str) -> bool:
        """Whether the path is matched. If no pattern names it, its nearest named folder decides."""
        while path:
            if (verdict := self.match(path)) is not None:
                return verdict
            path = path[: path.rfind("/", 0, -1) + 1]
        return False


def literal(path: str) -> str:
    """The path with its wildcards escaped, to stand in a pattern after a slash."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", path)


def _any_of(expressions: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(expressions) or "^(?!)")


def _parse(line: str) -> _Rule | None:
    """pathspec also matches all that lies below a match; `!folder/` would then undo every other rule."""
    if line.startswith("#") or not (glob := line.removeprefix("!")).strip("/ "):
        return None
    glob = re.sub(r"\*\*(/?) *$", r"**/*\1", glob) if re.search(r"(^|/)\*\*/? *$", glob) else glob
    glob = re.sub(r"^/?(\*\*/)+(?=[^/]+/? *$)", "", glob)
    by_name = "/" not in glob.rstrip("/ ")
    with suppress(ValueError, re.error):  # Git also passes over a line that it cannot parse.
        if regex := GitIgnoreBasicPattern("/" + glob.removeprefix("/")).regex:
            return _Rule(regex, by_name, line.startswith("!"))
    return None
