"""Many rollouts: a few at a time, outages retried, recorded work skipped."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from envopt.agents.runtime import Runtime
from envopt.budget.account import Account
from envopt.rollout.description import RolloutDescription
from envopt.rollout.options import LOCAL
from envopt.rollout.single import run_rollout
from envopt.store.records import Rollout

ATTEMPTS = 3

Executor = Callable[[RolloutDescription, Account], Awaitable[Rollout]]
T = TypeVar("T")


class Rollouts:
    def __init__(self, runtime: Runtime, executor: Executor) -> None:
        self.runtime = runtime
        self._execute = executor
        self._slots = asyncio.Semaphore(runtime.settings.jobs)

    async def run(self, descriptions: Iterable[RolloutDescription], account: Account) -> list[Rollout]:
        """They start in the order given, and come back in it."""
        waiting = enumerate(descriptions)
        finished: dict[int, Rollout] = {}

        async def work() -> None:
            for position, description in waiting:
                finished[position] = await self._one(description, account)

        await together(work() for _ in range(self.runtime.settings.jobs))
        return [finished[position] for position in range(len(finished))]

    async def _one(self, description: RolloutDescription, account: Account) -> Rollout:
        run = self.runtime.run
        if (recorded := run.rollout(description.id)) and recorded.counts:
            run.announce("progress")
            return recorded
        async with self._slots:
            for _ in range(ATTEMPTS):
                await self.runtime.unpaused.wait()
                rollout = await self._execute(description, account)
                if rollout.status != "error":
                    break
        run.add_rollout(rollout)
        self.runtime.emit(
            "rollout", **rollout.model_dump(include={"id", "task", "phase", "status", "passed", "cost"})
        )
        return rollout


@asynccontextmanager
async def open_rollouts(runtime: Runtime, cluster: str = LOCAL) -> AsyncIterator[Rollouts]:
    """`cluster` is the address of a Dask scheduler, or LOCAL."""
    if cluster == LOCAL:
        yield Rollouts(runtime, partial(run_rollout, runtime))
        return
    from envopt.rollout.cluster import open_cluster

    async with open_cluster(runtime, cluster) as opened:
        yield Rollouts(runtime, opened.execute)


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but the first failure ends the others before it is raised."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
