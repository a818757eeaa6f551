"""The compiler as the researcher: free, with no model. It tunes its settings on what the batch shows."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from envopt.compiler.build import BUILD_COMMAND, compile_layer
from envopt.compiler.recipes import RECIPES
from envopt.compiler.services.build import add_services
from envopt.compiler.settings import Settings, read_settings, write_settings
from envopt.core.display import counted
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.researchers.base import Assignment, Candidate
from envopt.optimize.results import Step
from envopt.rollout.services import open_service_host
from envopt.trajectory.model import Trajectory
from envopt.trajectory.reference import call_text
from envopt.workspace.layer import read_config, revise_layer, store_layer, write_config
from envopt.workspace.manifest import materialize
from envopt.workspace.selection import Selection

SMALLEST_BRIEF, LARGEST_BRIEF = 900, 2600
"""In a smaller brief a model lacks the columns for its first query. The probe would not notice."""
STRIDE = 1.25
OFTEN = 0.3

_SEARCH = re.compile(r"\bws (find|tables)\b(?!.*--json)|(^|[;\n&] *)(ls|find|grep -r|rg)\b")


async def compile_snapshot(evaluator: Evaluator) -> Candidate:
    run = evaluator.runtime.run
    with run.scratch() as folder:
        selection = Selection(
            include=evaluator.options.include, exclude=evaluator.options.selection().exclude
        )
        tree = materialize(run.blobs, evaluator.snapshot)
        coverage = await asyncio.to_thread(compile_layer, tree, folder, RECIPES["full"], selection)
        notes = "Compiled the workspace: a catalog, the ws tool, a guide and a brief."
        async with open_service_host(evaluator.runtime, evaluator.bare()) as host:
            if host.services:
                add_services(folder, host.services, has_files=bool(coverage.files))
                notes += " For its services: a cheatsheet, the do tool and compact results."
        return Candidate(layer=store_layer(run.blobs, folder), notes=notes)


class CompilerResearcher:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.run = evaluator, evaluator.runtime.run

    def reason_to_skip(self, layer: str | None, history: Sequence[Step]) -> str | None:
        was_rejected = any(step.researcher == "compiler" and step.decision != "kept" for step in history)
        return "there is no compiled layer to tune" if was_rejected and not self._compiled(layer) else None

    async def propose(self, assignment: Assignment) -> Candidate:
        if not (folder := self._compiled(assignment.layer)):
            return await compile_snapshot(self.evaluator)
        trajectories = [
            found for rollout in assignment.rollouts if (found := self.evaluator.trajectory(rollout))
        ]
        tried = {step.layer for step in assignment.history} | {assignment.layer}
        for settings, why in _proposals(read_settings(folder), trajectories):
            with self.run.scratch() as written:
                write_config(written, read_config(folder))
                write_settings(written, settings)
                layer = revise_layer(self.run.blobs, assignment.layer, written, ())
            if layer not in tried:
                return Candidate(layer=layer, notes=why)
        return Candidate(layer=assignment.layer, problem="no setting is left to try")

    def _compiled(self, layer: str | None) -> Path | None:
        """The layer's folder, if it is the compiler's."""
        folder = materialize(self.run.blobs, layer) if layer else None
        return folder if folder and BUILD_COMMAND in read_config(folder).build else None


def _proposals(settings: Settings, trajectories: list[Trajectory]) -> list[tuple[Settings, str]]:
    """The most promising first."""
    calls = [[call for turn in found.calls() for call in turn.tool_calls] for found in trajectories]
    searched = sum(any(_SEARCH.search(call_text(call)) for call in own) for own in calls)
    seen = f"The target searched on its own in {searched} of {counted(len(calls), 'task')}."
    larger = min(LARGEST_BRIEF, round(settings.brief_tokens * STRIDE))
    smaller = max(SMALLEST_BRIEF, round(settings.brief_tokens / STRIDE))
    changes = [{"brief_tokens": smaller}, {"runners_up": max(1, settings.runners_up - 1)}]
    if searched > OFTEN * len(calls):
        changes = [{"brief_tokens": larger}, {"runners_up": settings.runners_up + 2}, *changes]
    return [
        (
            settings.model_copy(update={name: value}),
            f"{seen} Set {name} from {getattr(settings, name)} to {value}.",
        )
        for change in changes
        for name, value in change.items()
    ]
