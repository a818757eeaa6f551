"""The compiler as the researcher: free, with no model. It tunes its settings on what the batch shows."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from envopt.compiler.build import BUILD_COMMAND, compile_layer, suitable_recipes
from envopt.compiler.services.build import add_services
from envopt.compiler.settings import Settings, read_settings, write_settings
from envopt.core.display import counted
from envopt.optimize.measure.control import control_layer
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.researchers.base import Assignment, Candidate
from envopt.optimize.results import Step
from envopt.rollout.services import open_service_host
from envopt.trajectory.model import Trajectory
from envopt.trajectory.reference import call_text
from envopt.workspace.layer import read_config, revise_layer, store_layer, write_config
from envopt.workspace.manifest import materialize
from envopt.workspace.selection import Selection

SHORT_BRIEF, LONG_BRIEF = (480, 1200), (900, 2600)
"""The range of sizes. With less, a model lacks columns for its first query, which the probe cannot show."""
STRIDE = 1.25
OFTEN = 0.3

_SEARCH = re.compile(r"\bws (find|tables)\b(?!.*--json)|(^|[;\n&] *)(ls|find|grep -r|rg)\b")


async def compile_recipes(evaluator: Evaluator, *, rivals: bool) -> dict[str, str]:
    """Layers by recipe: the default, and with `rivals` the others that may be cheaper, the advice last."""
    run, options = evaluator.runtime.run, evaluator.options
    selection = Selection(include=options.include, exclude=options.selection().exclude)
    tree = materialize(run.blobs, evaluator.snapshot)
    recipes = await asyncio.to_thread(suitable_recipes, tree, selection)
    layers: dict[str, str] = {}
    with run.scratch() as scratch:
        async with open_service_host(evaluator.runtime, evaluator.bare()) as host:
            for number, recipe in enumerate(recipes if rivals else recipes[:1]):
                if not recipe.has_tools:
                    layers[recipe.name] = control_layer(run.blobs)
                    continue
                folder, first = scratch / str(number), scratch / "0" if number else None
                built = await asyncio.to_thread(compile_layer, tree, folder, recipe, selection, first)
                if host.services:
                    add_services(folder, host.services, has_files=bool(built.files))
                layers[recipe.name] = store_layer(run.blobs, folder)
    return layers


def compiled(recipe: str, layer: str) -> Candidate:
    return Candidate(layer=layer, notes=f"Compiled the workspace by the recipe {recipe}.")


class CompilerResearcher:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.run = evaluator, evaluator.runtime.run

    def reason_to_skip(self, layer: str | None, history: Sequence[Step]) -> str | None:
        own = [step for step in history if step.researcher == "compiler"]
        has_lost = any(step.race or step.decision != "kept" for step in own)
        return "there is no compiled layer to tune" if has_lost and not self._compiled(layer) else None

    async def propose(self, assignment: Assignment) -> Candidate:
        if not (folder := self._compiled(assignment.layer)):
            [default] = (await compile_recipes(self.evaluator, rivals=False)).items()
            return compiled(*default)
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
    if "brief" not in settings.parts:
        return []
    size, (least, most) = settings.brief_tokens, LONG_BRIEF if settings.detailed else SHORT_BRIEF
    larger = max(size, min(most, round(size * STRIDE)))
    smaller = min(size, max(least, round(size / STRIDE)))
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
        if value != getattr(settings, name)
    ]
