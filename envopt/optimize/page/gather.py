"""From the records of an `optimize`, `evaluate` or `transfer` run, finished or not, to its report."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from envopt.analysis.statistics import Comparison, compare, pair_up, summarize
from envopt.budget.ledger import Ledger
from envopt.core.display import counted
from envopt.core.errors import EnvoptError
from envopt.core.grouping import group_by
from envopt.core.values import Json
from envopt.optimize.page import verdict
from envopt.optimize.page.model import AgentReport, ArmReport, LayerReport, StepReport, TaskReport
from envopt.optimize.results import EvaluateResult, OptimizeResult, Step, TransferResult
from envopt.report.figures import money
from envopt.report.transcripts import study_costs
from envopt.store.records import Rollout
from envopt.store.run import Run
from envopt.workspace.history import diff_layers

BARE, LAYER = "Bare workspace", "With the layer"
_LONGEST_DIFF = 60_000
_COMPILERS_LIBRARIES = ("diff --git a/.envopt/wslib/", "diff --git a/.envopt/snowballstemmer/")
_REAL_AGENT = "shell:PROVIDER/MODEL"
_PROBE = "These are the model-free probe's estimates. They prove no saving for a real agent."


@dataclass
class Gathered:
    """A pipeline's own part of a report."""

    fields: Json
    arms: dict[str, list[Rollout]] = field(default_factory=dict)
    """The one or two arms to break down."""


def gather(run: Run, rollouts: Sequence[Rollout], name: str) -> tuple[LayerReport, list[list[Rollout]]]:
    """The report, and the rollouts of its arms. `name` stands for the run in commands."""
    result, ledger = run.get("run", "result"), Ledger(run)
    target = rollouts[0].agent if rollouts else str(run.config["options"]["target"])
    part = _PIPELINES[run.pipeline](run, rollouts, name, target)
    arms = list(part.arms.values())
    tasks, counting = _by_task(arms)
    test = part.fields.get("test")
    control = (run.get("run", "control"), arms[0][0].phase) if test and test.control else (None, None)
    advised = [r for r in rollouts if r.layer and r.counts and (r.layer, r.phase) == control]
    costs = study_costs(run, counting, advised)
    unit = rollouts[0].cost_unit if rollouts else "reference" if target in ("probe", "external") else "usd"
    totals = ledger.totals()
    fields: Json = {
        "pipeline": run.pipeline,
        "finished": result is not None,
        "redacted": False,
        "target": target,
        "estimated": any(rollout.cost_unit == "reference" for rollout in rollouts) or unit == "reference",
        "cost_unit": unit,
        "spent_usd": totals.spent_usd,
        "unsettled_usd": totals.unsettled_usd,
        "spent_by_stage": {stage: t.spent_usd for stage, t in ledger.by_account().items() if t.spent_usd},
        "arms": [
            ArmReport(name=title, breakdown=breakdown, **dict(summarize(arm)))
            for title, arm, breakdown in zip(part.arms, counting, costs.breakdowns, strict=True)
        ],
        "caching": costs.caching,
        "estimates": costs.estimates,
        "breakdown_notes": costs.notes,
        "tasks": tasks,
    }
    if result is None:
        part.fields["verdict"] = [
            *_unfinished(len(rollouts), totals.spent_usd, target),
            *part.fields["verdict"],
        ]
        part.fields["commands"] = [(f"envopt resume {shlex.quote(name)}", "finish the run")]
    return LayerReport(**fields | part.fields), arms


def _unfinished(rollouts: int, spent: float, target: str) -> list[str]:
    lines = [
        "This run has not finished, so no saving is claimed.",
        f"So far it has {counted(rollouts, 'rollout')}, and has spent {money(spent) if spent else '$0'}.",
    ]
    if target == "external":
        lines.append("Tokens are estimated. Budget and isolation were not enforced on the agent itself.")
    return lines + [_PROBE] * (target == "probe")


def _optimize(run: Run, rollouts: Sequence[Rollout], name: str, target: str) -> Gathered:
    steps = [Step(**step) for step in run.all("step").values()]
    kept = next((step for step in reversed(steps) if step.decision == "kept"), None)
    split = "test" if any(rollout.phase == "test" for rollout in rollouts) else "validation"
    arms = _arms([rollout for rollout in rollouts if rollout.phase == split], kept.layer if kept else None)
    fields: Json = {"steps": _steps(run, steps), "kept_step": kept.step if kept else 0, "split": split}
    if not (recorded := run.get("run", "result")):
        said = ["The figures are of the validation tasks, which chose the layer, so they flatter it."]
        return Gathered(
            fields | {"test": _so_far(arms), "verdict": said * (split != "test" and bool(kept))}, arms
        )
    result = OptimizeResult(**recorded)
    patch = result.patch and os.path.join(name, os.path.relpath(result.patch, result.run))
    shown = result.model_copy(update={"run": name, "workspace": _near(result.workspace), "patch": patch})
    fields |= {
        "verdict": verdict.conclusions(result),
        "commands": [
            entry for entry in verdict.next_commands(shown) if not entry[0].startswith("envopt report")
        ],
        "test": result.test if kept else None,
        "payback_tasks": result.payback_tasks if result.test.proven else None,
        "payback_tasks_over_control": result.payback_tasks_over_control,
        "verified": result.verified,
    }
    if target == "probe" and not kept:
        fields["verdict"].append(_PROBE)
        command = f"envopt optimize WORKSPACE --tasks FILE --target {_REAL_AGENT} --budget 5"
        fields["commands"].append((command, "measure a real agent"))
    return Gathered(fields, arms)


def _evaluate(run: Run, rollouts: Sequence[Rollout], name: str, target: str) -> Gathered:
    rollouts = [rollout for rollout in rollouts if rollout.phase != "reference"]
    arms = _arms(rollouts, run.get("run", "refreshed") or _first_layer(rollouts))
    if not (recorded := run.get("run", "result")):
        return Gathered({"test": _so_far(arms), "verdict": []}, arms)
    result = EvaluateResult(**recorded)
    said = verdict.conclusions(result)
    if not result.comparison:
        said += ["One arm was measured, so there is no saving to report.", *[_PROBE] * (target == "probe")]
    layer = " --layer LAYER" if LAYER in arms else ""
    command = f"envopt evaluate WORKSPACE --tasks FILE{layer} --target {_REAL_AGENT} --budget 5"
    fields = {
        "verdict": [*said, *filter(None, [result.shortfall])],
        "commands": [(command, "measure a real agent")] * (target == "probe"),
        "test": result.comparison,
    }
    return Gathered(fields, arms)


def _transfer(run: Run, rollouts: Sequence[Rollout], name: str, target: str) -> Gathered:
    if not (recorded := run.get("run", "result")):
        return Gathered({"agents": _agents_so_far(run, rollouts), "verdict": [], "target": ""})
    result = TransferResult(**recorded)
    agents = [AgentReport(**row.model_dump(include=set(AgentReport.model_fields))) for row in result.rows]
    said, names = verdict.conclusions(result), [row.agent for row in agents]
    command = f"envopt transfer OPTIMIZE_RUN --to {_REAL_AGENT} --budget 5"
    commands = [(command, "measure a real agent")] * (set(names) == {"probe"})
    return Gathered({"agents": agents, "verdict": said, "commands": commands, "target": ""})


_PIPELINES = {"optimize": _optimize, "evaluate": _evaluate, "transfer": _transfer}


def _first_layer(rollouts: Sequence[Rollout]) -> str | None:
    return next((rollout.layer for rollout in rollouts if rollout.layer), None)


def _arms(rollouts: Sequence[Rollout], layer: str | None) -> dict[str, list[Rollout]]:
    layers = {BARE: None, LAYER: layer} if layer else {BARE: None}
    arms = {
        title: [rollout for rollout in rollouts if rollout.layer == wanted]
        for title, wanted in layers.items()
    }
    return {title: arm for title, arm in arms.items() if arm}


def _so_far(arms: dict[str, list[Rollout]]) -> Comparison | None:
    """A part of the tasks proves nothing, whatever its interval."""
    return (
        compare(*arms.values()).model_copy(update={"cheaper": False, "proven": False})
        if len(arms) == 2
        else None
    )


def _agents_so_far(run: Run, rollouts: Sequence[Rollout]) -> list[AgentReport]:
    def variant(phase: str, layer: str) -> str:
        if layer == run.get("run", "control") != run.get("run", "layer"):
            return "advice alone"
        if phase != "test":
            return phase
        return "full" if layer == run.get("run", "layer") else f"ablation {layer[:8]}"

    arms = group_by(rollouts, lambda rollout: (rollout.agent, rollout.phase, rollout.layer))
    return [
        AgentReport(
            agent=agent, variant=variant(phase, layer), estimated=arm[0].cost_unit == "reference", test=test
        )
        for (agent, phase, layer), arm in arms.items()
        if layer and (test := _so_far({BARE: arms.get((agent, phase, None), []), LAYER: arm}))
    ]


def _by_task(arms: list[list[Rollout]]) -> tuple[list[TaskReport], list[list[Rollout]]]:
    """Every task, and of each arm the rollouts that its figures rest on."""
    if not arms:
        return [], []
    pairs = {pair.task: (pair.baseline, pair.optimized)[: len(arms)] for pair in pair_up(arms[0], arms[-1])}
    prompts = {rollout.task: rollout.prompt for arm in arms for rollout in arm}
    dropped = (None,) * len(arms)
    tasks = [
        TaskReport(
            task=task,
            prompt=prompt,
            costs=tuple(outcome.cost for outcome in pairs[task]) if task in pairs else dropped,
            passed=tuple(outcome.passed for outcome in pairs[task]) if task in pairs else dropped,
        )
        for task, prompt in sorted(prompts.items())
    ]
    counting = {id for outcomes in pairs.values() for outcome in outcomes for id in outcome.rollouts}
    return tasks, [[rollout for rollout in arm if rollout.id in counting] for arm in arms]


def _steps(run: Run, steps: Sequence[Step]) -> list[StepReport]:
    reports, kept = [], None
    for step in steps:
        diff = _diff(run, kept, step.commit, is_ready_made=not step.batch) if step.commit else ""
        reports.append(StepReport(diff=diff, **step.model_dump(include=set(StepReport.model_fields))))
        if step.decision == "kept":
            kept = step.commit
    return reports


def _diff(run: Run, old: str | None, new: str, *, is_ready_made: bool) -> str:
    """Each file gets an equal part of the room, so that one long file cannot hide the guide."""
    try:
        diff = diff_layers(run, old, new)
    except EnvoptError:
        return "The run's history of layers cannot be read here."
    every = re.split(r"\n(?=diff --git )", diff.rstrip("\n"))
    files = [text for text in every if not (is_ready_made and text.startswith(_COMPILERS_LIBRARIES))]
    room = max(400, _LONGEST_DIFF // len(files or every))
    whole = f"all of it: git -C RUN/history show {new[:12]}"
    shown = [
        text if len(text) <= room else text[:room].rpartition("\n")[0] + f"\n… cut; {whole}" for text in files
    ]
    if left_out := len(every) - len(files):
        shown.append(f"… and {counted(left_out, 'file')} of the libraries of ws; {whole}")
    return "\n".join(shown)


def _near(path: str) -> str:
    """Relative where it is under the current folder, so that a report that is passed on names no home."""
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path
