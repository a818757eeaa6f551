"""Runs the target on tasks in one snapshot, under any layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime
from envopt.agents.settings import Limits
from envopt.budget.account import Account
from envopt.core.errors import EnvoptError
from envopt.report.transcripts import load
from envopt.rollout.description import RolloutDescription
from envopt.rollout.many import Rollouts
from envopt.rollout.options import RolloutOptions
from envopt.sandbox.base import Tree
from envopt.store.records import Rollout
from envopt.tasks.task import Task
from envopt.trajectory.model import Trajectory
from envopt.workspace.manifest import materialize


@dataclass(frozen=True)
class Evaluator:
    rollouts: Rollouts
    options: RolloutOptions
    snapshot: str
    target: Agent
    judge: Agent | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    """The bare workspace's answers, by task, where no task has a verifier."""

    @property
    def runtime(self) -> Runtime:
        return self.rollouts.runtime

    @property
    def estimated(self) -> bool:
        return not harness_of(self.target).metered

    async def measure(
        self,
        tasks: Sequence[Task],
        layers: Sequence[str | None],
        phase: str,
        *,
        title: str,
        repeats: int = 1,
        account: Account | None = None,
    ) -> list[Sequence[Rollout]]:
        """An arm for each layer. The arms take turns at going first, so that a warm cache favours none."""
        distinct = list(dict.fromkeys(layers))
        order = (
            (task, distinct[(arm + position + repeat) % len(distinct)], repeat)
            for repeat in range(repeats)
            for position, task in enumerate(tasks)
            for arm in range(len(distinct))
        )
        self.runtime.emit("stage", title=title, total=repeats * len(tasks) * len(distinct))
        descriptions = (self._describe(task, layer, phase, repeat) for task, layer, repeat in order)
        done = await self.rollouts.run(descriptions, account or self.runtime.account.child(phase))
        if done and all(rollout.status == "error" and not rollout.cut for rollout in done):
            raise EnvoptError(f"every rollout failed: {done[0].detail}")
        return [done.under(layer) for layer in layers]

    def unrecorded(self, tasks: Sequence[Task], layers: Sequence[str | None], phase: str, repeat: int) -> int:
        """How many rollouts of one repeat are still to be paid for."""
        wanted = (self._describe(task, layer, phase, repeat) for task in tasks for layer in set(layers))
        return sum(self.runtime.run.rollout(description.id) is None for description in wanted)

    def bare(self) -> tuple[Tree, ...]:
        """The snapshot, with the services' folder that a `ServiceHost` hides from agents."""
        return (Tree(materialize(self.runtime.run.blobs, self.snapshot)),)

    def trajectory(self, rollout: Rollout) -> Trajectory | None:
        return load(self.runtime.run, rollout)

    def _describe(self, task: Task, layer: str | None, phase: str, repeat: int) -> RolloutDescription:
        return RolloutDescription(
            task=task,
            snapshot=self.snapshot,
            layer=layer,
            agent=self.target,
            phase=phase,
            repeat=repeat,
            limits=Limits(seconds=task.timeout or self.options.timeout, turns=self.options.max_turns),
            max_cost=self.options.max_rollout_cost,
            brief=self.options.brief,
            judge=self.judge,
            reference=self.references.get(task.id),
        )
