"""`transfer`: a run's unchanged layer against the bare workspace, for other agents, on the test split."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.core.errors import BadInput
from envopt.core.flags import takes
from envopt.core.keywords import TransferKeywords
from envopt.core.values import Json
from envopt.optimize.flags import TransferFlags
from envopt.optimize.forecast import require_one_reply
from envopt.optimize.measure.ablations import ablate
from envopt.optimize.measure.control import Trial, run_trials
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.measure.test_usage import count_test_use
from envopt.optimize.options import ComparisonOptions
from envopt.optimize.pipeline import (
    Inputs,
    RolloutPipeline,
    common_fields,
    require_tool_user,
)
from envopt.optimize.results import TransferResult, TransferRow
from envopt.store.run import Listener, Run
from envopt.tasks.splits import split_tasks
from envopt.tasks.task import Task
from envopt.workspace.manifest import copy_manifest, read_manifest
from envopt.workspace.paths import DECLARATION

OWN_OPTIONS = ("budget", "target", "allow_unisolated", "cluster", "control")
"""Never taken over from the source run."""


class TransferOptions(TransferFlags, ComparisonOptions):
    source: str


@takes(TransferOptions)
def transfer(
    run: str | Path,
    to: Sequence[str],
    *,
    out: str | Path | None = None,
    progress: Listener | None = None,
    **options: Unpack[TransferKeywords],
) -> TransferResult:
    """Measure the layer of an `optimize` run with other agents, in a new run with its own budget.

    An option that is not given is the source run's, apart from `budget`, `allow_unisolated`, `cluster`,
    `control` and `repeats`.
    """
    with Run.open(Path(run)) as source:
        result = source.get("run", "result") if source.pipeline == "optimize" else None
        if not (result and result["layer_hash"]):
            raise BadInput(f"{run} is not a finished optimize run that kept a layer")
        inputs = Inputs(**source.config)
        names = ComparisonOptions.model_fields.keys() - set(OWN_OPTIONS)
        shared = {name: value for name, value in inputs.options.items() if name in names}
        given = {name: value for name, value in options.items() if value not in (None, ())}
        given["price"] = [*shared["price"], *(options.get("price") or ())]
        chosen = TransferOptions.parse(
            **shared | given, to=[to] if isinstance(to, str) else to, source=str(source.path)
        )
        has_services = DECLARATION in read_manifest(source.blobs, source.get("run", "snapshot"))
    test = split_tasks(inputs.tasks, shared["seed"]).test
    stored = chosen.model_dump(mode="json") | {"target": chosen.to[0]}
    inputs = inputs.model_copy(update={"tasks": test, "layer": None, "options": stored})
    pipeline = Transfer(inputs.model_dump(mode="json"))
    for spec in chosen.to if has_services else ():
        require_tool_user(spec, test)
    return pipeline.start(out, progress, outside=pipeline.workspace)


class Transfer(RolloutPipeline[TransferResult]):
    name = "transfer"
    options: TransferOptions

    def __init__(self, config: Json) -> None:
        self.options = TransferOptions.parse(**config["options"])
        super().__init__(config)
        self.agents = _check_agents(self.options, self.inputs.tasks)

    def store(self, run: Run) -> None:
        if run.get("run", "snapshot"):
            return
        with Run.open(Path(self.options.source)) as source:
            layer, snapshot = source.get("run", "result")["layer_hash"], source.get("run", "snapshot")
            for key, manifest in (("layer", layer), ("snapshot", snapshot)):
                copy_manifest(source.blobs, run.blobs, manifest)
                run.put("run", key, manifest)

    def checked_tasks(self) -> Sequence[Task]:
        return () if all(harness_of(agent).model_free for agent, _ in self.agents) else self.inputs.tasks

    async def measure(self, evaluator: Evaluator) -> TransferResult:
        run, options, tasks = evaluator.runtime.run, self.options, self.inputs.tasks
        count_test_use(run, tasks)
        layer, trials, names = run.get("run", "layer"), [], []
        ablations: dict[str, str] = {name: ablate(run.blobs, layer, name) for name in options.ablate}
        for agent, judge in self.agents:
            # A rollout does not record its agent's surface, so the phase's name carries it.
            phase = "test" if agent.surface == "default" else f"{agent.surface}-only"
            variants = {"full": layer, **ablations} if phase == "test" else {phase: layer}
            own = replace(evaluator, target=agent, judge=judge)
            trials.append(Trial(own, tasks, [*variants.values()], phase, str(agent), options.repeats))
            names.append(variants)
        rows = [
            TransferRow(
                agent=trial.title,
                variant=name,
                layer_hash=variant,
                estimated=trial.evaluator.estimated,
                test=measured.comparison,
            )
            for trial, variants, arms in zip(trials, names, await run_trials(trials, options), strict=True)
            for (name, variant), measured in zip(variants.items(), arms, strict=True)
        ]
        return TransferResult(**common_fields(evaluator), source=options.source, rows=tuple(rows))


def _check_agents(options: TransferOptions, tasks: Sequence[Task]) -> list[tuple[Agent, Agent | None]]:
    """Each agent, then each of its tool surfaces that was asked for, with the judge."""
    agents = []
    for spec in dict.fromkeys(options.to):
        agent, judge = options.check_target(tasks, spec)
        require_one_reply(options, agent)
        surfaces = [surface for surface in options.surface if surface in harness_of(agent).surfaces]
        agents += [
            (agent.model_copy(update={"surface": s}), judge) for s in dict.fromkeys(["default", *surfaces])
        ]
    if missing := set(options.surface) - {agent.surface for agent, _ in agents}:
        raise BadInput(f"none of these harnesses can be restricted to --surface {', '.join(sorted(missing))}")
    return agents
