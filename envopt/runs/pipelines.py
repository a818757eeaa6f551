"""Where each pipeline's parts are. They are imported when needed, so that a report loads no agent."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from envopt.core.errors import BadInput
from envopt.core.values import Value
from envopt.report.live.board import Board
from envopt.store.run import Listener, Run


class Parts(NamedTuple):
    pipeline: str
    """Its subclass of `lifecycle.Pipeline`."""
    page: str
    """A function of the run, its path as the user typed it and whether to redact, that gives `Content`."""
    board: str
    """A function of the run that gives its `Board`."""


_ROLLOUTS = ("envopt.optimize.page.sections:content", "envopt.optimize.page.board:board")
PIPELINES = {
    "optimize": Parts("envopt.optimize.start:Optimize", *_ROLLOUTS),
    "evaluate": Parts("envopt.optimize.evaluate:Evaluate", *_ROLLOUTS),
    "transfer": Parts("envopt.optimize.transfer:Transfer", *_ROLLOUTS),
    "research": Parts(
        "envopt.research.start:Research", "envopt.research.page:content", "envopt.research.board:board"
    ),
    "traverse": Parts(
        "envopt.traverse.start:Traverse", "envopt.traverse.page:content", "envopt.traverse.board:board"
    ),
}


def pipeline_of(run: str | Path) -> str:
    """The name of the function that started a run."""
    with Run.open(Path(run)) as opened:
        return opened.pipeline


def resume(
    run: str | Path, *, progress: Listener | None = None, reviewer: Any = None, **changes: Any
) -> Value:
    """Carry on with a run, and return what its pipeline returns.

    `changes` are `budget`, `jobs` and `cluster`, or any option of a research run. They hold from now on.
    """
    changes = {name: value for name, value in changes.items() if value is not None}
    with Run.open(Path(run), write=True) as opened:
        if opened.pipeline not in PIPELINES:
            raise BadInput(f"a run of {opened.pipeline} cannot be resumed: start it again")
        if opened.pipeline != "research" and (extra := changes.keys() - {"budget", "jobs", "cluster"}):
            raise BadInput(
                f"--{min(extra).replace('_', '-')} cannot be changed in a run of {opened.pipeline}"
            )
        arguments = {"reviewer": reviewer} if opened.pipeline == "optimize" else {}
        pipeline = resolve_name(PIPELINES[opened.pipeline].pipeline)
        result: Value = pipeline.resume(opened, progress, changes, **arguments)
        return result


def board_of(run: Run) -> Board:
    """Any other run, such as that of `tasks synth`, is shown as one of `optimize` is."""
    board: Board = resolve_name(PIPELINES.get(run.pipeline, PIPELINES["optimize"]).board)(run)
    return board
