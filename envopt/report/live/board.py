"""What a pipeline supplies for `watch` to show: a curve, a table, and the detail of each row."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from envopt.core.values import Value
from envopt.report.document import Block, Code, Section, Table, Text, Tile, Tone
from envopt.report.transcripts import clip, entries
from envopt.store.run import Run
from envopt.trajectory.atif import from_atif

LONGEST_ENTRY = 6000
LATEST = 100
"""How many rollouts or episodes are listed."""


class Point(Value):
    x: float
    y: float
    series: str = ""
    on_line: bool = True
    """It was kept, or was the best so far."""


class Curve(Value):
    title: str
    x_label: str
    points: tuple[Point, ...]


@dataclass(frozen=True)
class Board:
    title: str
    curve: Curve
    listed: str
    """What the rows of `table` are."""
    table: Table
    ids: Sequence[str]
    """Of the rows."""
    detail: Callable[[str], list[Block]]
    titles: Sequence[str] = ()
    """Of the rows' folds in a snapshot, where their first two cells do not name them."""
    tiles: Sequence[Tile] = ()
    sections: Sequence[Section] = ()
    conclusions: Sequence[str] = ()
    """Of a finished run, the verdict first."""
    commands: Sequence[tuple[str, str]] = ()
    """What to type next, each with what it does."""
    tone: Tone = "plain"


def transcript_blocks(atif: bytes) -> list[Block]:
    blocks: list[Block] = []
    for _, label, text in entries(from_atif(json.loads(atif))):
        blocks += [Text(label, aside=True), Code(clip(text, LONGEST_ENTRY))]
    return blocks


def stored_transcript(run: Run, blob: str | None) -> list[Block]:
    return transcript_blocks(run.blobs.get(blob)) if blob else [Text("No transcript was recorded.")]
