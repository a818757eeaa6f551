"""Delimited text that is too large to hold in memory."""

from collections.abc import Iterator
from pathlib import Path

from envopt.compiler.content import Content
from envopt.compiler.shaping.streams import Rows, Stream
from envopt.core.tables import quote_warnings, split_rows, take_separator, usual_separator
from envopt.core.text import find_encoding

CHUNK_CHARACTERS = 1_000_000
_MOST_CELL_LINES = 1000


def read(path: Path) -> Content:
    encoding = find_encoding(_sample(path))
    separator, _ = take_separator(next(_texts(path, encoding)), usual_separator(path.suffix))
    broken: set[int] = set()

    def chunks() -> Iterator[tuple[Rows, bool]]:
        texts, line = _texts(path, encoding), 0
        _, text = take_separator(next(texts))
        while text:
            following = next(texts, "")
            rows, unbalanced = split_rows(text, separator)
            broken.update(line + number for number in unbalanced)
            yield rows, not following
            text, line = following, line + text.count("\n")

    tables = Stream(chunks, separator).tables()
    guessed = [] if encoding.startswith("utf") else [f"not UTF-8; read as {encoding}"]
    return Content(tables, notes=quote_warnings(sorted(broken)) + guessed)


def _sample(path: Path) -> bytes:
    """The first lines that are not plain ASCII, however far in they stand."""
    with path.open("rb") as file:
        while block := file.read(CHUNK_CHARACTERS) + file.readline(CHUNK_CHARACTERS):
            if not block.isascii() or b"\0" in block:
                return block
    return b""


def _texts(path: Path, encoding: str) -> Iterator[str]:
    """Whole lines. A chunk does not end inside a quoted cell."""
    with path.open(encoding=encoding, errors="replace") as file:
        while text := file.read(CHUNK_CHARACTERS) + file.readline():
            lines, quotes = [text], text.count('"')
            while quotes % 2 and len(lines) < _MOST_CELL_LINES and (line := file.readline()):
                lines.append(line)
                quotes += line.count('"')
            yield "".join(lines).lstrip("\ufeff").removesuffix("\x1a")
