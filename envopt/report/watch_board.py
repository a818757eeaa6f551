"""What `watch` shows of a run, and how it finds that in the records of `optimize` and `traverse`."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from envopt.analysis.episodes import Episode
from envopt.core.values import Value
from envopt.report.document import Block, Code, Section, Table, Text, Tile
from envopt.report.figures import money, percent
from envopt.report.transcripts import clip, entries
from envopt.store.records import Rollout, Step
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
    tiles: Sequence[Tile] = ()
    sections: Sequence[Section] = ()
    conclusions: Sequence[str] = ()


def transcript_blocks(atif: bytes) -> list[Block]:
    blocks: list[Block] = []
    for _, label, text in entries(from_atif(json.loads(atif))):
        blocks += [Text(label, aside=True), Code(clip(text, LONGEST_ENTRY))]
    return blocks


def rollouts_board(run: Run) -> Board:
    """Of `optimize`, `evaluate` and `transfer`."""
    steps = [Step(**step) for step in run.all("step").values()]
    latest = run.db.execute("select value from rollouts order by rowid desc limit ?", [LATEST])
    rollouts = [Rollout.model_validate_json(value) for (value,) in latest]
    unit = rollouts[0].cost_unit if rollouts else "usd"
    cost = "Cost" if unit == "usd" else "Estimated cost"
    blobs = {
        f"researcher-{event.data['step']}-{event.id}": event.data["trajectory"]
        for event in run.events()
        if event.kind == "researcher"
    }
    rows: list[tuple[str, ...]] = [(id.rpartition("-")[0], "research", "", "done", "", "") for id in blobs]
    rows += [_rollout_row(rollout) for rollout in rollouts]
    blobs |= {rollout.id: rollout.trajectory for rollout in rollouts}
    points = [
        Point(x=step.step, y=step.cost, on_line=step.decision in ("baseline", "kept"))
        for step in steps
        if step.cost is not None
    ]
    step_rows = [
        (str(s.step), s.decision.replace("_", " "), s.reason, money(s.cost, unit), percent(s.pass_rate))
        for s in steps
    ]
    step_table = Table(("Step", "Decision", "Why", cost, "Passed"), step_rows, labels=3)
    return Board(
        title=f"envopt {run.pipeline}",
        curve=Curve(title=f"{cost} of a task on validation", x_label="Step", points=tuple(points)),
        listed="Latest sessions",
        table=Table(("Task", "Phase", "Layer", "Status", "Verdict", cost), rows, labels=5),
        ids=list(blobs),
        detail=lambda id: _stored_transcript(run, blobs[id]),
        tiles=[Tile("Rollouts", f"{run.db.execute('select count(*) from rollouts').fetchone()[0]:,}")],
        sections=[Section("Steps", [step_table])] if steps else [],
    )


def episodes_board(run: Run) -> Board:
    episodes = [Episode(**episode) for episode in run.all("episode").values()]
    scores: dict[str, list[float]] = defaultdict(list)
    points = []
    for episode in (episode for episode in episodes if episode.counts):
        so_far = scores[series := f"{episode.environment}, {episode.variant}"]
        so_far.append(episode.score)
        points.append(Point(x=len(so_far), y=fmean(so_far), series=series))
    latest = {episode.id: episode for episode in reversed(episodes[-LATEST:])}
    rows = [
        (e.environment, e.variant, e.ending, str(e.repeat), f"{e.score:.2f}", money(e.cost, e.cost_unit))
        for e in latest.values()
    ]
    cost = "Cost" if run.config.get("cost_unit") == "usd" else "Estimated cost"
    return Board(
        title="envopt traverse",
        curve=Curve(title="Mean score so far", x_label="Episodes", points=tuple(points)),
        listed="Latest episodes",
        table=Table(("Environment", "Variant", "Ending", "Repeat", "Score", cost), rows, labels=3),
        ids=list(latest),
        detail=lambda id: _stored_transcript(run, latest[id].trajectory),
        tiles=[Tile("Solved", f"{sum(episode.solved for episode in episodes)} of {len(episodes)}")],
    )


def _rollout_row(rollout: Rollout) -> tuple[str, ...]:
    verdict = {True: "passed", False: "failed", None: ""}[rollout.passed]
    layer = rollout.layer[:8] if rollout.layer else "bare"
    return rollout.task, rollout.phase, layer, rollout.status, verdict, money(rollout.cost, rollout.cost_unit)


def _stored_transcript(run: Run, blob: str | None) -> list[Block]:
    return transcript_blocks(run.blobs.get(blob)) if blob else [Text("No transcript was recorded.")]
