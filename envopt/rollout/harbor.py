"""Harbor tasks in rollouts: their verdicts, and the trial of their tests."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from envopt.agents.runtime import Runtime
from envopt.core.errors import NoVerdict
from envopt.core.values import Verdict
from envopt.rollout.services import ServiceHost
from envopt.sandbox.base import Mount, Result, Tree
from envopt.store.run import Run
from envopt.tasks.harbor import REWARDS, SOLUTION, SOLVE_COMMAND, TESTS
from envopt.tasks.harbor_image import give_solution, grade_in_image, open_in_image
from envopt.tasks.harbor_tests import SOLVE_SECONDS, Tested, confirm_tests, run_tests
from envopt.tasks.task import Harbor, Task, write_files

_KEEP_RUNNING = "keep running"

SetUp = Callable[[], AbstractAsyncContextManager[tuple[ServiceHost, tuple[Tree, ...], Path]]]
"""Prepares a task afresh, with a scratch folder."""


async def grade_apart(
    host: ServiceHost,
    harbor: Harbor,
    trees: tuple[Tree, ...],
    scratch: Path,
    answer: bytes,
    env: dict[str, str],
) -> Tested:
    """In a new sandbox, with a new folder for rewards, so nothing that the agent wrote can be in it."""
    tests, rewards = scratch / "tests", scratch / "rewards"
    write_files(harbor.tests, tests)
    rewards.mkdir()
    async with host.sandbox(trees, Mount(tests, TESTS, True), Mount(rewards, REWARDS, True)) as sandbox:
        return await run_tests(
            sandbox, harbor.verifier_seconds, env | harbor.verifier_env, rewards, stdin=answer
        )


def keeps_running(run: Run, task: Task) -> bool:
    """Whether the agent's processes last through the tests: as in Harbor, unless the solution needs none."""
    return run.get(_KEEP_RUNNING, task.id) is not False


def verdict_by_reward(tested: Tested) -> Verdict:
    """As in Harbor, a missing or broken reward is an error and not a zero."""
    if tested.no_reward or tested.outage:
        raise NoVerdict(tested.cause())
    return Verdict(passed=tested.passed, detail=tested.summary())


async def confirm_harbor(runtime: Runtime, task: Task, set_up: SetUp) -> None:
    """Raises BadInput if the task's tests cannot tell its solution from doing nothing."""
    harbor, seconds = task.harbor, task.timeout or SOLVE_SECONDS
    assert harbor

    async def in_image(*, solve: bool, keep_running: bool) -> tuple[Result | None, Tested]:
        async with set_up() as (host, trees, _):
            description = runtime.describe(trees=trees, **host.layout.fields())
            async with open_in_image(harbor, description) as sandbox:
                solving = None
                if solve:
                    await give_solution(sandbox, harbor)
                    solving = await sandbox.exec(SOLVE_COMMAND, timeout=seconds)
                return solving, await grade_in_image(sandbox, harbor, keep_running)

    async def apart(*, solve: bool, keep_running: bool) -> tuple[Result | None, Tested]:
        async with set_up() as (host, trees, scratch):
            solving = None
            if solve:
                write_files(harbor.solution, scratch / "solution")
                async with host.sandbox(trees, Mount(scratch / "solution", SOLUTION, True)) as sandbox:
                    solving = await sandbox.exec(SOLVE_COMMAND, timeout=seconds)
                    trees += (await sandbox.changes(scratch / "changes"),)
            return solving, await grade_apart(host, harbor, trees, scratch, b"", {})

    shared = harbor.image is not None
    needed = await confirm_tests(in_image if shared else apart, bool(harbor.solution), shared)
    runtime.run.put(_KEEP_RUNNING, task.id, needed)
