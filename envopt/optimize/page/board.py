"""An `optimize`, `evaluate` or `transfer` run, as `watch` shows it."""

import shlex

from envopt.core.values import Json
from envopt.optimize.page import verdict
from envopt.optimize.results import EvaluateResult, OptimizeResult, Step, TransferResult
from envopt.report.document import Section, Table, Tile
from envopt.report.figures import money, percent
from envopt.report.live.board import LATEST, Board, Curve, Point, stored_transcript
from envopt.store.records import Rollout
from envopt.store.run import Run

_RESULTS: dict[str, type[OptimizeResult | EvaluateResult | TransferResult]] = {
    "optimize": OptimizeResult,
    "evaluate": EvaluateResult,
    "transfer": TransferResult,
}


def board(run: Run) -> Board:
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
        **_outcome(run),
        title=f"envopt {run.pipeline}",
        curve=Curve(title=f"{cost} of a task on validation", x_label="Step", points=tuple(points)),
        listed="Latest sessions",
        table=Table(("Task", "Phase", "Layer", "Status", "Verdict", cost), rows, labels=5),
        ids=list(blobs),
        detail=lambda id: stored_transcript(run, blobs[id]),
        tiles=[Tile("Rollouts", f"{run.db.execute('select count(*) from rollouts').fetchone()[0]:,}")],
        sections=[Section("Steps", [step_table])] if steps else [],
    )


def _outcome(run: Run) -> Json:
    """The fields of a finished run's board."""
    if not (recorded := run.get("run", "result")) or run.pipeline not in _RESULTS:
        return {}
    result, name = _RESULTS[run.pipeline](**recorded | {"run": str(run.path)}), shlex.quote(str(run.path))
    said, commands = verdict.conclusions(result), [(f"envopt report {name}", "see where the cost goes")]
    test = result.comparison if isinstance(result, EvaluateResult) else None
    if isinstance(result, OptimizeResult):
        commands, test = verdict.next_commands(result), result.test if result.kept_step else None
        if result.stop_reason == "budget":
            said[0] = f"The money ran out. {said[0]}"
    return {"conclusions": said, "commands": commands, "tone": verdict.tone(test)}


def _rollout_row(rollout: Rollout) -> tuple[str, ...]:
    verdict = {True: "passed", False: "failed", None: ""}[rollout.passed]
    layer = rollout.layer[:8] if rollout.layer else "bare"
    return rollout.task, rollout.phase, layer, rollout.status, verdict, money(rollout.cost, rollout.cost_unit)
