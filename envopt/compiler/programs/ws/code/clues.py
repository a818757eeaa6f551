"""What a report spells out: names, stack frames, paths, and messages or code that it quotes."""

from __future__ import annotations

import posixpath
import re

from ..words import name_spellings, stem
from .index import IDENTIFIER, Index, is_test
from .symbol import Symbol

MOST_NAMES = 120
IN_TITLE, IN_PROSE, IN_EXAMPLE = 2.0, 1.0, 0.3
"""The weight of a name. An example uses much that is not at fault."""
QUOTE_WORDS = 4
MOST_QUOTES = 200

_FRAME = re.compile(r'([\w./\\-]+\.\w+)(?:", line |:|\()(\d+)(?:, in (\w+))?')
_IMPORT = re.compile(r"\b(import|require|include|use)\b")
_TEST_MARK = re.compile(r"^test_|_(test|spec)$|Tests?$")
_PATH = re.compile(r"\w+(?:[./\\]\w+)+")


def without_lead_in(report: str) -> str:
    """A first line such as "Fix this bug:" is no title."""
    first, _, rest = report.strip().partition("\n")
    is_lead_in = re.fullmatch(r"[A-Z][a-z]+( [a-z]+)+:", first.strip()) and rest.strip()
    return rest.strip() if is_lead_in else report


def named_tests(index: Index, report: str) -> list[str]:
    """Outside a stack trace."""
    said = _FRAME.sub("", report)
    return [path for path in index.paths() if path in said and "/" in path and is_test(path)]


def tested_files(index: Index, tests: list[str]) -> dict[str, float]:
    """What these tests import, and above all their namesakes."""
    found: dict[str, float] = {}
    for test in tests:
        imported = named_files(index, "\n".join(filter(_IMPORT.search, index.lines(test))))
        found.update({path: max(found.get(path, 0.0), worth / 2) for path, worth in imported.items()})
        name = _TEST_MARK.sub("", posixpath.basename(test).partition(".")[0])
        namesakes = [path for path in index.paths() if f"/{name}." in f"/{path}" and not is_test(path)]
        namesakes = [path for path in namesakes if path in imported] or namesakes
        found.update(dict.fromkeys(namesakes, 1 / max(1, len(namesakes)) ** 0.5))
    return found


def named_symbols(index: Index, report: str) -> dict[Symbol, float]:
    """A name counts for less the more files define it, unless the report names its owner too."""
    title, _, rest = report.strip().partition("\n")
    pieces, said = rest.split("```"), set(IDENTIFIER.findall(report))
    parts = {IN_TITLE: title, IN_PROSE: "\n".join(pieces[::2]), IN_EXAMPLE: "\n".join(pieces[1::2])}
    spelled: dict[str, float] = {}
    for weight, text in parts.items():
        for match in IDENTIFIER.finditer(text):
            before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
            is_code = re.search("_|.[A-Z]", match[0]) or before in (".", "`") or after in ("(", "`")
            if is_code or (match[0][0].isupper() and before == " "):
                spelled.setdefault(match[0], weight)
    found = {}
    for name, weight in list(spelled.items())[:MOST_NAMES]:
        symbols = [one for one in index.symbols("name = ?", name).values() if not is_test(one.path)]
        symbols = [one for one in symbols if one.owner in said] or symbols
        files = len({one.path for one in symbols})
        found.update(dict.fromkeys(symbols[:20], weight / max(1, files) ** 0.5))
    return found


def frames(index: Index, report: str) -> dict[Symbol, float]:
    """Those nearest to the error count most. A trace may be of another version, so a name beats a line."""
    paths, found = [path for path in index.paths() if not is_test(path)], []
    for file, line, name in _FRAME.findall(report)[-MOST_NAMES:]:
        spelling = "/" + file.replace("\\", "/")
        for path in (one for one in paths if _is_same_file(f"/{one}", spelling)):
            symbols, at = index.current(path), int(line[:9])
            named = sorted((one for one in symbols if one.name == name), key=lambda one: abs(one.first - at))
            found += (named[:1] if name else []) or [one for one in symbols if one.first <= at <= one.last][
                -1:
            ]
    if "Traceback" in report:  # Python prints the innermost frame last.
        found.reverse()
    return {symbol: 1 / (1 + depth / 2) for depth, symbol in enumerate(dict.fromkeys(found))}


def named_files(index: Index, report: str) -> dict[str, float]:
    """By a path or a module's dotted name, outside a stack trace."""
    endings: dict[tuple[str, ...], list[str]] = {}
    for path in (path for path in index.paths() if not is_test(path)):
        parts = tuple(re.sub(r"/(__init__|index|mod)$", "", posixpath.splitext(path)[0]).split("/"))
        for ending in [parts[at:] for at in range(len(parts) - 1)] + [tuple(path.split("/")[-1].split("."))]:
            endings.setdefault(ending, []).append(path)
    found: dict[str, float] = {}
    for spelled in dict.fromkeys(_PATH.findall(_FRAME.sub("", report))):
        parts = tuple(re.split(r"[./\\]", spelled))[-12:]
        spans = [parts[start:stop] for stop in range(len(parts), 1, -1) for start in range(stop - 1)]
        if longest := max((span for span in spans if span in endings), key=len, default=None):
            # A package's own file is named by every import from it.
            for path in endings[longest]:
                worth = (0.3 if path.endswith("__init__.py") else 1) / len(endings[longest])
                found[path] = max(found.get(path, 0.0), worth)
    return found


def quoted_symbols(index: Index, report: str) -> dict[int, float]:
    """The ids of symbols that have runs of the report's words which few others have."""
    quotes: dict[str, None] = {}
    for line in report.splitlines():
        said = [stem(part) for word in re.findall(r"[^\W_]+", line) for part in _pieces(word)]
        starts = range(len(said) - QUOTE_WORDS + 1)
        quotes.update(dict.fromkeys(" ".join(said[at : at + QUOTE_WORDS]) for at in starts))
    found: dict[int, float] = {}
    for quote in list(quotes)[:MOST_QUOTES]:
        rows = index.all("SELECT rowid FROM words(?) LIMIT 4", f'{{doc body}}: "{quote}"')
        for (number,) in rows if len(rows) < 4 else ():
            found[number] = found.get(number, 0.0) + 1 / len(rows)
    return {number: count / (count + 2) for number, count in found.items()}


def _pieces(word: str) -> list[str]:
    """Without the whole word, which the index puts after all the pieces."""
    pieces = name_spellings(word)
    return pieces[:-1] or pieces


def _is_same_file(path: str, spelling: str) -> bool:
    """An installed copy has no `src` or `lib` before its package."""
    return path.endswith(spelling) or spelling.endswith(re.sub("^/(src|lib)(?=/.*/)", "", path))
