"""What a README, a data dictionary or a questionnaire may be saying about columns."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from envopt.compiler.catalog.pieces import without_links
from envopt.compiler.content import Content, Table
from envopt.compiler.programs.ws.words import clip

MOST_LINES = 5000
_ENTRY = re.compile(
    r"[\s|*•-]*(?P<key>[^|:=\t]{1,70}?)\s*(?:\||:\s|\s[-–—=]\s|\t|(?<=\w`)\s)\s*(?P<text>.*\w.*)"
)
_NUMBERED = re.compile(r"\s*(?P<mark>[Qq]?)(?P<number>\d{1,3})[.):]\s")
_DESCRIBES = re.compile(r"descri|defini|meaning|label|question|explan", re.IGNORECASE)
_FILE_NAME = re.compile(r"[\w-]\.[a-z]{3,7}\b")
_ASIDE = re.compile(r"\[[^\]]*\]|^[^a-z]*[A-Z]{3,}[^a-z]*[A-Z]{3,}.*$", re.MULTILINE)


class Entry(NamedTuple):
    key: str
    """A name as `key_of` spells it, or a question's number behind a question mark."""
    text: str
    block: int
    """Entries of one list or table share it."""


def key_of(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def entries(content: Content) -> list[Entry]:
    lines = _lines(content)
    found = [*_listed(lines), *_questions(lines)]
    for number, table in enumerate(content.tables):
        found += _tabled(table, -2 - number)
    return found


def mentions(content: Content) -> list[str]:
    """The lines that seem to name a file."""
    return [
        clip(line.replace("`", "").strip("|*- "), 400) for line in _lines(content) if _FILE_NAME.search(line)
    ]


def _lines(content: Content) -> list[str]:
    lines = (without_links(line) for passage in content.passages for line in passage.text.splitlines())
    return [line for line, _ in zip(lines, range(MOST_LINES), strict=False)]


def _listed(lines: list[str]) -> Iterator[Entry]:
    block = 0
    for line in lines:
        if match := _ENTRY.fullmatch(line):
            text = clip(match["text"].replace("`", "").strip("|*: "), 400)
            for key in match["key"].split("`, `"):
                yield Entry(key_of(key), text, block)
        elif line.strip():
            block += 1


def _tabled(table: Table, block: int) -> Iterator[Entry]:
    """A data dictionary: a column of names, and to its right a column that describes them."""
    described = [at for at, column in enumerate(table.columns) if at and _DESCRIBES.search(column.name)]
    if described and len(table.rows) <= MOST_LINES:
        named = [at for at in range(described[0]) if re.search("col|field|var|head", table.columns[at].name)]
        for row in table.rows if named else ():
            key, text = row[named[0]], row[described[0]]
            if isinstance(key, str) and isinstance(text, str):
                yield Entry(key_of(key), clip(text, 400), block)


def _questions(lines: list[str]) -> Iterator[Entry]:
    """Each numbered question with its items and answer codes, which are often numbered too."""
    starts: list[tuple[int, int]] = []
    numbered = [(at, match) for at, line in enumerate(lines) if (match := _NUMBERED.match(line))]
    question = option = 0
    for place, (at, match) in enumerate(numbered):
        number = int(match["number"])
        end = numbered[place + 1][0] if place + 1 < len(numbered) else len(lines)
        asks = bool(match["mark"]) or "?" in "".join(lines[at : min(end, at + 4)])
        if question < number <= question + 4 and (asks or number != option + 1 or not starts):
            starts.append((at, number))
            question, option = number, 0
        else:
            option = number
    for (at, number), (end, _) in zip(starts, [*starts[1:], (len(lines), 0)], strict=False):
        # Directions to the survey's programmer stand in brackets or capitals.
        kept = [
            line.strip() for line in _ASIDE.sub("", "\n".join(lines[at : min(end, at + 60)])).splitlines()
        ]
        text = "".join(
            f" {line}" if line[:1].islower() or line[:1].isdigit() else f" / {line}" for line in kept if line
        )
        yield Entry(f"?{number}", clip(_NUMBERED.sub("", text.lstrip(" /"), 1), 1200), -1)
