"""The audit: run on every candidate, and on any layer by `envopt audit`."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from envopt.agents.runtime import Runtime, open_runtime
from envopt.agents.settings import Settings
from envopt.compiler.services.build import descriptions
from envopt.core.concurrency import run_to_completion
from envopt.core.flags import takes
from envopt.core.grouping import group_by
from envopt.core.keywords import SettingsKeywords
from envopt.core.scratch import temporary_folder
from envopt.core.values import Value
from envopt.optimize.checks import behaviour, contents, hints, memorized
from envopt.optimize.checks.case import Case, Finding
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.pipeline import Inputs
from envopt.report.transcripts import load
from envopt.rollout.layer import Layer
from envopt.rollout.services import open_service_host
from envopt.sandbox.backends import choose_backend
from envopt.sandbox.base import Tree
from envopt.store.blobs import Blobs
from envopt.store.run import Run
from envopt.tasks.files import hidden_paths, read_tasks
from envopt.tasks.task import Task
from envopt.trajectory.model import Trajectory
from envopt.workspace.layer import find_layer, store_layer
from envopt.workspace.manifest import copy_manifest, materialize
from envopt.workspace.snapshot import take_snapshot

FILE_CHECKS = (
    memorized.find_prompts,
    memorized.find_answers,
    contents.find_model_calls,
    contents.find_secrets,
    contents.find_risky_advice,
    hints.find_one_bug_hints,
)
MOST_OF_A_KIND = 5


class Audit(Value):
    layer: str
    passed: bool
    """Nothing rejects it. It may still have flags."""
    findings: tuple[Finding, ...]
    unchecked: tuple[str, ...]
    """What could not be looked at, and what it would take."""


@takes(Settings)
def audit(
    layer: str | Path,
    workspace: str | Path | None = None,
    tasks: str | Path | None = None,
    **options: Unpack[SettingsKeywords],
) -> Audit:
    """Check a layer for stored answers, lost information, secrets and broken tools.

    Given a run, or a layer inside one, the run's snapshot, tasks and trajectories are used by default.
    """
    folder, settings = find_layer(layer, or_plain=True), Settings.parse(**options)
    with ExitStack() as stack:
        scratch = stack.enter_context(temporary_folder())
        blobs = Blobs(scratch / "blobs")
        run = stack.enter_context(Run.open(folder.parent)) if (folder.parent / "run.db").is_file() else None
        known: Sequence[Task] = read_tasks(tasks) if tasks else Inputs(**run.config).tasks if run else ()
        snapshot = None
        if workspace:
            snapshot = take_snapshot(
                workspace, blobs, hidden=[folder, *(hidden_paths(tasks) if tasks else ())]
            )
        elif run:
            copy_manifest(run.blobs, blobs, snapshot := run.get("run", "snapshot"))
        recorded = _training_trajectories(run) if run else []
        case = Case(blobs, store_layer(blobs, folder), snapshot, None, known, recorded)
        isolated = settings.allow_unisolated or choose_backend(settings.sandbox_settings()) != "copy"
        own = stack.enter_context(Run.create(scratch / "run", "audit", {}))

        async def examine() -> list[Finding]:
            async with open_runtime(own, settings) as runtime:
                return await _examine(case, runtime if isolated and snapshot else None)

        findings = [*contents.find_forbidden_paths(folder), *run_to_completion(examine())]
    gaps = {
        "stored answers and prompts: give --tasks": not known,
        "lost information, and the brief: give --workspace": not snapshot,
        "the layer's programs: there is no isolating sandbox, so give --allow-unisolated": not isolated,
        "calls recorded in training: audit a run": not run,
    }
    return Audit(
        layer=str(folder),
        passed=not any(finding.rejects for finding in findings),
        findings=tuple(findings),
        unchecked=tuple(gap for gap, is_open in gaps.items() if is_open),
    )


async def audit_candidate(
    evaluator: Evaluator, layer: str, parent: str | None, tasks: Sequence[Task]
) -> list[Finding]:
    """`tasks` are training tasks, those that the researcher saw first."""
    run = evaluator.runtime.run
    case = Case(
        run.blobs, layer, evaluator.snapshot, parent, tasks, _training_trajectories(run), may_trim=True
    )
    return await _examine(case, evaluator.runtime)


async def _examine(case: Case, runtime: Runtime | None) -> list[Finding]:
    """Without a runtime, the layer's programs are not run."""
    findings = await _read_and_run(case, runtime) if runtime else list(_read(case))
    kinds = group_by(dict.fromkeys(findings), lambda finding: finding.kind)
    return [finding for alike in kinds.values() for finding in alike[:MOST_OF_A_KIND]]


def _read(case: Case) -> Iterator[Finding]:
    for file in case.new_files():
        for check in FILE_CHECKS:
            yield from check(case, file)
    yield from contents.find_lost_information(case)


async def _read_and_run(case: Case, runtime: Runtime) -> list[Finding]:
    assert case.snapshot
    bare, layer = (Tree(materialize(case.blobs, case.snapshot)),), Layer.load(case.blobs, case.layer)
    async with (
        open_service_host(runtime, bare) as host,
        host.layer_sandbox(bare + layer.trees) as sandbox,
    ):
        if host.services:
            case = replace(case, descriptions=descriptions(host.services))
        findings = await asyncio.to_thread(lambda: list(_read(case)))
        with runtime.run.scratch() as scratch:
            findings += [found async for found in behaviour.try_briefs(case, sandbox, scratch / "changes")]
        for name in host.services.refused if host.services else ():
            findings.append(Finding(kind="write", text=f"the brief tries to write, with {name}"))
        replays = behaviour.replay_calls(case, sandbox, stateful=bool(host.services))
        return findings + [found async for found in replays]


def _training_trajectories(run: Run) -> list[Trajectory]:
    """Under the layers that were kept. A call on a task's own files cannot be repeated without them."""
    kept = {step["layer"] for step in run.all("step").values() if step["decision"] == "kept"}
    left_out = {task.id for task in Inputs(**run.config).tasks if task.alters_workspace}
    rollouts = (
        found for found in run.rollouts("train") if found.layer in kept and found.task not in left_out
    )
    return [trajectory for rollout in rollouts if (trajectory := load(run, rollout))]
