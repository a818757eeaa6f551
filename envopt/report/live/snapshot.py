"""A run as it stands, as a document."""

import functools
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envopt.core.files import write_atomically
from envopt.report import charts
from envopt.report.document import Block, Chart, Code, Document, Fold, Section, Text, Tile, Tone
from envopt.report.figures import money
from envopt.report.live.board import Board, Curve
from envopt.report.live.status import Status, read_status
from envopt.report.page import page
from envopt.store.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TONES: dict[str, Tone] = {"running": "good", "paused": "unsure", "finished": "plain", "interrupted": "bad"}


def snapshot(run: Run, board: Board, more: Sequence[Section] = ()) -> Document:
    """With every row's detail in a fold. It is also the report on a research run."""
    folds = [
        Fold(", ".join(row[:2]), board.detail(id))
        for id, row in zip(board.ids, board.table.rows, strict=True)
    ]
    document = overview(read_status(run), board)
    sections = [Section(board.listed, [board.table]), *more, Section("Transcripts", folds, in_summary=False)]
    return replace(document, sections=[*document.sections, *sections])


def write_snapshot(run: Run, board: Board, to: Path) -> None:
    write_atomically(to, page(snapshot(run, board)).encode(errors="replace"))


def overview(status: Status, board: Board) -> Document:
    headlines = {
        "running": status.stage,
        "paused": f"Paused. {status.stage}",
        "finished": board.conclusions[0] if board.conclusions else "The run has finished.",
        "interrupted": "The run was interrupted.",
    }
    lead: list[Block] = [Text(line) for line in board.conclusions[1:]]
    if status.state == "interrupted":
        lead = [Text("To go on from here:"), Code(f"envopt resume {shlex.quote(status.run)}")]
    elif status.state == "finished" and not board.conclusions:
        lead = [Text("For what it found:"), Code(f"envopt report {shlex.quote(status.run)}")]
    cap = "no budget is set" if status.budget is None else f"of {money(status.budget)}"
    held = f", and {money(status.unsettled_usd)} reserved" if status.unsettled_usd else ""
    curve: list[Block] = [Chart(board.curve.title, lambda: _chart(board.curve))]
    return Document(
        title=board.title,
        verdict=headlines[status.state],
        lead=lead,
        tone=_TONES[status.state],
        tiles=[*board.tiles, Tile("Spent", money(status.spent_usd), cap + held)],
        sections=[*([Section("Progress", curve)] if board.curve.points else []), *board.sections],
    )


@functools.lru_cache(maxsize=4)
def _chart(curve: Curve) -> str:
    def draw(axes: "Axes") -> None:
        names = list(dict.fromkeys(point.series for point in curve.points))
        for number, name in enumerate(names):
            line = [point for point in curve.points if point.series == name and point.on_line]
            style: dict[str, Any] = (
                {"label": charts.label(name, 60), "color": f"C{number}"} if name else {"color": charts.ACCENT}
            )
            axes.step([point.x for point in line], [point.y for point in line], "o-", where="post", **style)
        others = [point for point in curve.points if not point.on_line]
        axes.plot([point.x for point in others], [point.y for point in others], "o", color=charts.BEFORE)
        axes.set(xlabel=curve.x_label)
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.ticklabel_format(axis="y", useOffset=False)
        if any(names):
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return charts.svg(draw, height=2.6)
