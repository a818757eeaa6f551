"""A report as headings, tables and charts. The renderers escape all of its text, so writers never do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from envopt.core.values import Json

if TYPE_CHECKING:
    from pandas import DataFrame

Tone = Literal["good", "bad", "unsure", "plain"]
Column = tuple[str, str, Callable[[Any], str]]
"""A heading, the frame's column that stands under it, and how to write a value. An unknown one is None."""


class Prose(str):
    """Our own words, never a user's. The page sets what stands in backticks as code."""


@dataclass(frozen=True)
class Text:
    text: str
    aside: bool = False
    """A remark on how to read the figures, set smaller."""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str
    is_diff: bool = False


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """How many columns, from the left, hold words. The others hold figures, and align right."""

    @classmethod
    def of(cls, frame: "DataFrame", *columns: Column, labels: int = 1) -> Self:
        values = frame.astype(object).where(frame.notna(), None)
        cells = [map(write, values[name]) for _, name, write in columns]
        return cls([heading for heading, _, _ in columns], list(zip(*cells, strict=True)), labels)


@dataclass(frozen=True)
class Chart:
    """Only the page shows it, so a table beside it must hold the same figures."""

    caption: str
    draw: Callable[[], str]
    """Gives an SVG from `charts.svg`. It is called late, since importing matplotlib takes a second."""


@dataclass(frozen=True)
class Fold:
    """Detail that the page shows on a click, and the terminal leaves out."""

    title: str
    blocks: Sequence["Block"]
    tone: Tone = "plain"


@dataclass(frozen=True)
class Explorer:
    """On the page, a searchable table whose rows open transcripts side by side. Elsewhere, just the table."""

    table: Table
    arms: Sequence[str]
    transcripts: Sequence[Sequence[Json | None]]
    """For each row and arm, what `transcripts.show` gives. Empty where there is none to show."""


Block = Text | Bullets | Code | Table | Chart | Fold | Explorer


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    in_summary: bool = True
    """Whether the terminal shows it."""


@dataclass(frozen=True)
class Tile:
    """A headline figure."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Document:
    title: str
    verdict: str
    lead: Sequence[Block] = ()
    """What stands with the verdict: how far it can be trusted, and what to do next."""
    tone: Tone = "plain"
    tiles: Sequence[Tile] = ()
    sections: Sequence[Section] = ()
