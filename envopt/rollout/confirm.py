"""Whether each task's `check` tells work from none: doing nothing must fail, and its `solution` pass."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from envopt.agents.agent import Agent
from envopt.agents.runtime import Runtime
from envopt.core.concurrency import together
from envopt.core.errors import BadInput, NoVerdict, Outage
from envopt.core.values import Value, Verdict
from envopt.rollout.description import RolloutDescription
from envopt.rollout.harbor import confirm_harbor
from envopt.rollout.layout import TaskLayout
from envopt.rollout.prepare import prepare
from envopt.rollout.project import make_importable
from envopt.rollout.services import ServiceHost, open_service_host
from envopt.rollout.verify import CHECK_SECONDS, Work, run_check
from envopt.sandbox.base import Tree
from envopt.tasks.task import Task

IDLE_SECONDS = 60
"""A bug may make the tests hang. Past this and twice the solution's time, doing nothing has failed."""


class Fault(Value):
    task: str
    problem: str


async def confirm_checks(runtime: Runtime, snapshot: str, tasks: Sequence[Task]) -> list[Fault]:
    """No model is called. A task with an answer or a rubric may well have a check that passes at first."""
    places = asyncio.Semaphore(runtime.settings.jobs)

    async def confirm(task: Task) -> Fault | None:
        async with places:
            try:
                problem = await _problem(runtime, snapshot, task)
            except (Outage, BadInput) as error:  # Such as a setup that fails, or a patch that does not apply.
                problem = str(error)
        runtime.emit("progress")
        return Fault(task=task.id, problem=problem) if problem else None

    checked = [task for task in tasks if task.check and (task.solution or _check_decides(task))]
    if checked:
        runtime.emit("stage", title="Confirming the checks", total=len(checked))
    return [fault for fault in await together(map(confirm, checked)) if fault]


def _check_decides(task: Task) -> bool:
    return task.answer is None and not task.rubric


async def _problem(runtime: Runtime, snapshot: str, task: Task) -> str | None:
    if task.harbor:
        await confirm_harbor(runtime, task, lambda: _set_up(runtime, snapshot, task))
        return None
    started = time.monotonic()
    if task.solution and not (solved := await _outcome(runtime, snapshot, task, task.solution)).passed:
        return f"its solution does not pass: {solved.detail}"
    limit = IDLE_SECONDS + 2 * (time.monotonic() - started)
    if _check_decides(task) and (await _outcome(runtime, snapshot, task, None, limit)).passed:
        return "doing nothing passes"
    return None


async def _outcome(
    runtime: Runtime, snapshot: str, task: Task, solution: str | None, limit: float = math.inf
) -> Verdict:
    """With the solution in the agent's place."""
    async with _set_up(runtime, snapshot, task) as (host, trees, scratch):
        try:
            work = await _work(host, trees, solution, scratch / "changes")
            if host.services:
                state = await host.services.final_state(scratch / "services")
                work = replace(work, changes=work.changes + state)
            with runtime.run.scratch() as empty:
                return await run_check(host, task, work, empty, limit)
        except NoVerdict as error:
            return Verdict(passed=False, detail=str(error))


@asynccontextmanager
async def _set_up(
    runtime: Runtime, snapshot: str, task: Task
) -> AsyncIterator[tuple[ServiceHost, tuple[Tree, ...], Path]]:
    """As for a rollout on the bare workspace."""
    person = Agent.parse("external")
    description = RolloutDescription(task=task, snapshot=snapshot, layer=None, agent=person, phase="confirm")
    with runtime.run.scratch() as scratch:
        layout = TaskLayout.of(task, scratch)
        trees, _ = await prepare(runtime, description, layout, scratch)
        async with open_service_host(runtime, trees) as host:
            yield replace(host, layout=layout), trees, scratch


async def _work(host: ServiceHost, trees: tuple[Tree, ...], solution: str | None, into: Path) -> Work:
    """What the solution prints is its reply."""
    if solution is None:
        into.mkdir()
        return Work("", trees, (Tree(into),))
    async with host.layer_sandbox(trees) as sandbox:
        make_importable(sandbox)
        # On standard input, since a diff can be too long for a command line.
        result = await sandbox.exec('eval "$(cat)"', stdin=solution.encode(), timeout=CHECK_SECONDS)
        if result.exit_code:
            raise NoVerdict(f"it {result.describe_failure()}")
        return Work(result.stdout, trees, (await sandbox.changes(into),))
