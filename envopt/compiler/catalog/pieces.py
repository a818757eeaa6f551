"""A document in pieces small enough to show one at a time."""

import re
from collections.abc import Iterable, Iterator

from envopt.compiler.content import Passage
from envopt.compiler.programs.ws.records import Piece

LENGTH = 450
_ITEM = re.compile(r"\s*([-*•]|\d+[.)])\s|.*\|")
_SENTENCE_END = re.compile(r"(?<=[a-z)][.!?])\s+(?=[A-Z])")
_MARK = re.compile(r"⟦[a-z]+: |⟧")
_MOST_MARKS = 6
_LINK = re.compile(r"!?\[([^\]\n]*)\]\([^)\s]*\)")


def split(passages: Iterable[Passage]) -> list[Piece]:
    pieces = []
    opened: list[str] = []
    for passage in passages:
        place = " ".join(filter(None, (passage.member, passage.location)))
        for text in (text for paragraph in _paragraphs(passage.text) for text in _within_length(paragraph)):
            pieces.append(Piece(_with_whole_marks(text, opened), passage.heading, place))
    return pieces


def _with_whole_marks(text: str, opened: list[str]) -> str:
    """A mark that spans pieces is repeated in each, since any may be quoted alone. Updates `opened`."""
    start = "".join(opened)
    for mark in _MARK.findall(text) if opened or "⟦" in text else ():
        opened[:] = opened[:-1] if mark == "⟧" else [*opened, mark][:_MOST_MARKS]
    return start + text + "⟧" * len(opened)


def without_links(text: str) -> str:
    return _LINK.sub(r"\1", text)


def _paragraphs(text: str) -> Iterator[str]:
    """Wrapped lines stay together. A blank line, a finished sentence or a list item starts a new piece."""
    held: list[str] = []
    for line in text.splitlines():
        is_long_item = len(line) > 60 and _ITEM.match(line)
        ended = held and (held[-1].endswith((".", "|")) or sum(map(len, held)) + len(line) > LENGTH)
        if held and (not line.strip() or is_long_item or "|" in line or ended):
            yield "\n".join(held)
            held = []
        if line.strip():
            held.append(line.rstrip())
    if held:
        yield "\n".join(held)


def _within_length(paragraph: str) -> Iterator[str]:
    """A row of a table stays whole."""
    if len(paragraph) <= LENGTH or " | " in paragraph:
        yield paragraph
        return
    held = ""
    for sentence in _SENTENCE_END.split(paragraph):
        if held and len(held) + len(sentence) > LENGTH:
            yield held
            held = ""
        held = f"{held} {sentence}" if held else sentence
        if len(held) > 3 * LENGTH:
            *whole, held = re.findall(rf"(?s).{{1,{2 * LENGTH}}}(?:\s|$)|.{{{2 * LENGTH}}}", held)
            yield from whole
    yield held
