"""Markdown: a passage under each heading, as written, and its pipe tables to query."""

import re
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from envopt.compiler.content import Content
from envopt.compiler.readers.outline import Outline
from envopt.compiler.readers.text import add_lines, load_text
from envopt.core.grid import Grid

_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_EMPHASIS = re.compile(r"(\*\*|`)([^*`]+)\1")


def read(path: Path) -> Content:
    text, notes = load_text(path)
    lines = text.split("\n")
    tokens = _PARSER.parse(_without_front_matter(text))
    starts = {token.map[0]: at for at, token in enumerate(tokens) if token.level == 0 and token.map}
    edges = sorted({0, *starts, len(lines)})
    outline = Outline()
    for first, end in pairwise(edges):
        at = starts.get(first)
        kind = "" if at is None else tokens[at].type
        if at is not None and kind == "heading_open":
            written = "\n".join(lines[first:end])
            outline.heading(
                int(tokens[at].tag[1]), tokens[at + 1].content or written, f"line {first + 1}", written
            )
            continue
        add_lines(outline, lines[first:end], first + 1, "\n\n")
        if at is not None and kind == "table_open":
            outline.table(_grid(tokens, at), f"line {first + 1}", as_text=False)
    outline.content.notes += notes
    return outline.finish()


def _without_front_matter(text: str) -> str:
    """Its closing dashes would make a heading of it."""
    matter = re.match(r"---\n.*?\n---\n", text[:5000], re.DOTALL)
    return "\n" * matter[0].count("\n") + text[matter.end() :] if matter else text


def _grid(tokens: list[Token], start: int) -> Grid:
    rows: list[list[str]] = []
    for at in range(start, len(tokens)):
        token = tokens[at]
        if token.type == "table_close":
            break
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(_EMPHASIS.sub(r"\2", token.content))
    return Grid("", rows)
