"""What a verb is given, and what it gives back."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

from .catalog import Catalog
from .paging import is_piped, screen


class Call(NamedTuple):
    catalog: Catalog
    arguments: list[str]
    as_json: bool = False
    whole: bool = False
    start: int = 0
    """The line of --from, or 0."""
    seconds: float = 0
    """0 where none were asked for."""


class Reply(NamedTuple):
    text: str
    data: dict[str, Any]
    items: Sequence[int] = ()
    """What it was made from."""
    failed: bool = False
    basis: str = "catalog"
    """`map` if it quotes current code by the symbol map, and `files` if it cannot be stale at all."""


def page(lines: list[str], call: Call) -> str:
    start = call.start or 1
    return "\n".join(lines[start - 1 :]) if call.whole or is_piped() else screen(lines, start)
