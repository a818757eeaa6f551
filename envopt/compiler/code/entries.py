"""What the index holds of one file. Workers import this, so it imports little."""

import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from envopt.compiler.programs.ws.code.index import IDENTIFIER, is_test, line_mark, source_text
from envopt.compiler.programs.ws.code.symbol import Symbol
from envopt.compiler.programs.ws.words import name_words

LONGEST_MEAN_LINE = 200
"""Past this a file is generated or minified."""

Terms = dict[str, dict[int, tuple[str, ...]]]
"""The rows of each search table, by the symbol's place in the file. The file's own row is at 0."""


class Entry(NamedTuple):
    text: str
    """With its secrets masked."""
    masked: list[tuple[int, str]]
    symbols: list[Symbol]
    terms: Terms


def read_entry(job: tuple[Path, str]) -> Entry | None:
    """None for a minified file. It runs in a worker, because the parser is native."""
    from envopt.compiler.code.symbols import find_symbols
    from envopt.core.secrets import mask

    root, path = job
    written = source_text((root / path).read_bytes())
    if len(written) > LONGEST_MEAN_LINE * (written.count("\n") + 11):
        return None
    text, symbols = mask(written, is_code=True), find_symbols(path, written)
    pairs = zip(written.split("\n"), text.split("\n"), strict=True)
    masked = [(line_mark(old), new) for old, new in pairs if old != new]
    return Entry(text, masked, symbols, search_terms(path, text, symbols))


def search_terms(path: str, text: str, symbols: list[Symbol]) -> Terms:
    """The same again for the same file: SQLite takes a row out of a search table by its terms."""
    lines, is_product = text.split("\n"), not is_test(path)
    uses: dict[int, tuple[str, ...]] = {}
    words: dict[int, tuple[str, ...]] = {}
    innermost = {line: symbol for symbol in symbols for line in range(symbol.first, symbol.last + 1)}
    module = PurePosixPath(path).with_suffix("").parts
    for place, symbol in enumerate(symbols):
        own = (
            line
            for line in range(symbol.first, symbol.last + 1)
            if line == symbol.first or innermost[line] is symbol
        )
        body = "\n".join(lines[line - 1] for line in own if not symbol.doc_first <= line <= symbol.doc_last)
        uses[place] = (_names(body),)
        doc = "\n".join(lines[symbol.doc_first - 1 : symbol.doc_last]) if symbol.doc_first else ""
        if is_product and "#[test]" not in doc:
            words[place] = tuple(
                map(_words, (symbol.name, " ".join([symbol.owner, *module[-2:]]), doc, body))
            )
    names, _, docs, bodies = map(" ".join, zip(*words.values(), strict=True)) if words else ("",) * 4
    file_words: dict[int, tuple[str, ...]] = {0: (_words(" ".join(module)), names, f"{docs} {bodies}")}
    return {
        "uses": uses,
        "words": words,
        "file_uses": {0: (_names(text),)},
        "file_words": file_words if words else {},
    }


def _words(text: str) -> str:
    # An escape such as \n would stick to the word after it.
    return " ".join(name_words(re.sub(r"\\[a-z]", " ", text)))


def _names(text: str) -> str:
    return " ".join(dict.fromkeys(IDENTIFIER.findall(text)))
