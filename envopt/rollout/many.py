"""Many rollouts: a few at a time, outages retried, recorded work skipped."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from envopt.agents.agent import Agent
from envopt.agents.runtime import Runtime
from envopt.budget.account import Account
from envopt.core.concurrency import together
from envopt.rollout.description import RolloutDescription
from envopt.rollout.flags import LOCAL
from envopt.rollout.single import run_rollout
from envopt.sandbox.warm_pool import WarmPool
from envopt.store.records import Rollout
from envopt.store.run import Run

ATTEMPTS = 3

Executor = Callable[[RolloutDescription, Account], Awaitable[Rollout]]


@dataclass(frozen=True)
class Recorded(Sequence[Rollout]):
    """Rollouts that are read from the store when asked for, so that a long stage does not fill memory."""

    run: Run
    ids: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return Recorded(self.run, self.ids[position])
        return self.run.rollout(self.ids[position])

    def under(self, layer: str | None) -> "Recorded":
        return Recorded(self.run, [id for id, one in zip(self.ids, self, strict=True) if one.layer == layer])


class Rollouts:
    def __init__(self, runtime: Runtime, executor: Executor | None = None) -> None:
        """With no executor, they run on this machine."""
        self.runtime = runtime
        self._pool = WarmPool()
        self._execute = executor or partial(run_rollout, runtime, opener=self._pool.open)
        self._slots = asyncio.Semaphore(runtime.settings.jobs)
        self._given_up: set[str] = set()
        """The rollouts that failed every attempt. Only `resume` tries them again."""
        self._first = asyncio.Lock()
        self._tried: set[Agent] = set()

    async def run(self, descriptions: Iterable[RolloutDescription], account: Account) -> Recorded:
        """They start in the order given, and come back in it."""
        waiting, ids = iter(descriptions), []

        async def work() -> None:
            for description in map(self._as_recorded, waiting):
                ids.append(description.id)
                await self._one(description, account)

        try:
            await together(work() for _ in range(self.runtime.settings.jobs))
        finally:
            await self._pool.clear()
        return Recorded(self.runtime.run, ids)

    def _as_recorded(self, description: RolloutDescription) -> RolloutDescription:
        """Release 0.1.0 left the judge out of every description of a run that had no rubric."""
        if not description.judge or description.task.rubric:
            return description
        earlier = RolloutDescription(**description.model_dump(exclude={"judge"}))
        return earlier if self.runtime.run.rollout(earlier.id) else description

    @asynccontextmanager
    async def _alone_if_first(self, description: RolloutDescription) -> AsyncIterator[None]:
        """A fault that every rollout would meet is then paid for once, and the others find a warm cache."""
        agent = description.agent
        if agent.model and agent not in self._tried:
            async with self._first:
                if agent not in self._tried:
                    yield
                    self._tried.add(agent)
                    return
        yield

    async def _one(self, description: RolloutDescription, account: Account) -> None:
        run = self.runtime.run
        if (recorded := run.rollout(description.id)) and (
            recorded.counts or recorded.cut or recorded.id in self._given_up
        ):
            run.announce("progress")
            return
        async with self._alone_if_first(description), self._slots:
            for _ in range(ATTEMPTS):
                await self.runtime.unpaused.wait()
                rollout = await self._execute(description, account)
                if rollout.status != "error" or rollout.unjudged or rollout.cut:
                    break
        if rollout.status == "error":
            self._given_up.add(description.id)
        run.add_rollout(rollout)
        self.runtime.emit(
            "rollout", **rollout.model_dump(include={"id", "task", "phase", "status", "passed", "cost"})
        )


@asynccontextmanager
async def open_rollouts(runtime: Runtime, cluster: str = LOCAL) -> AsyncIterator[Rollouts]:
    """`cluster` is the address of a Dask scheduler, or LOCAL."""
    if cluster == LOCAL:
        yield Rollouts(runtime)
        return
    from envopt.rollout.cluster import open_cluster

    async with open_cluster(runtime, cluster) as opened:
        yield Rollouts(runtime, opened.execute)
