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

SHOWN_FAILURES = 3


def snapshot(run: Run, board: Board, more: Sequence[Section] = ()) -> Document:
    """With every row's detail in a fold. It is also the report on a research run."""
    titles = board.titles or [", ".join(row[:2]) for row in board.table.rows]
    folds = [Fold(title, board.detail(id)) for id, title in zip(board.ids, titles, strict=True)]
    document = overview(read_status(run), board)
    sections = [Section(board.listed, [board.table]), *more, Section("Transcripts", folds, in_summary=False)]
    return replace(document, sections=[*document.sections, *sections])


def write_snapshot(run: Run, board: Board, to: Path) -> None:
    write_atomically(to, page(snapshot(run, board)).encode(errors="replace"))


def overview(status: Status, board: Board) -> Document:
    verdict, tone, lead = _headline(status, board)
    cap = "no budget is set" if status.budget is None else f"of {money(status.budget)}"
    held = f", and {money(status.unsettled_usd)} reserved" if status.unsettled_usd else ""
    curve: list[Block] = [Chart(board.curve.title, lambda: _chart(board.curve))]
    return Document(
        title=board.title,
        verdict=verdict,
        lead=lead,
        tone=tone,
        tiles=[*board.tiles, Tile("Spent", money(status.spent_usd), cap + held)],
        sections=[*([Section("Progress", curve)] if board.curve.points else []), *board.sections],
    )


def _headline(status: Status, board: Board) -> tuple[str, Tone, list[Block]]:
    """Where the run stands, and why."""
    if status.state == "paused":
        return f"Paused. {status.stage}", "unsure", []
    if status.failing_calls:
        causes = list(dict.fromkeys(status.failing_calls.values()))[:SHOWN_FAILURES]
        return f"{status.stage}. Model calls are failing.", "bad", [Text(cause) for cause in causes]
    if status.state == "running":
        return status.stage, "good", []
    if status.state == "interrupted":
        resume: list[Block] = [Text("To go on from here:"), Code(f"envopt resume {shlex.quote(status.run)}")]
        if status.error:
            return "The run failed.", "bad", [Text(status.error), *resume]
        return "The run was interrupted.", "bad", resume
    verdict, *rest = [*(["The run failed.", status.error] if status.error else []), *board.conclusions] or [
        "The run has finished."
    ]
    lead: list[Block] = [Text(line) for line in rest]
    if board.commands:
        lead.append(Code("\n".join(f"{command}  # {purpose}" for command, purpose in board.commands)))
    return verdict, "bad" if status.error else board.tone, lead


@functools.lru_cache(maxsize=4)
def _chart(curve: Curve) -> str:
    def draw(axes: "Axes") -> None:
        names = list(dict.fromkeys(point.series for point in curve.points))
        for number, name in enumerate(names):
            line = [point for point in curve.points if point.series == name and point.on_line]
            style: dict[str, Any] = (
                {"label": charts.label(name), "color": f"C{number}"} if name else {"color": charts.ACCENT}
            )
            axes.step([point.x for point in line], [point.y for point in line], "o-", where="post", **style)
        others = [point for point in curve.points if not point.on_line]
        axes.plot([point.x for point in others], [point.y for point in others], "o", color=charts.BEFORE)
        axes.set(xlabel=curve.x_label)
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.ticklabel_format(axis="y", useOffset=False)
        if any(names):
            axes.figure.legend(loc="outside lower left")

    series = {point.series for point in curve.points} - {""}
    return charts.svg(draw, height=2.6 + 0.2 * len(series))
