"""All that decides a rollout, as plain JSON with no host path. Its hash is the rollout's identity."""

from functools import cached_property

from envopt.agents.agent import Agent
from envopt.agents.settings import Limits
from envopt.core.files import digest_json
from envopt.core.values import Value
from envopt.tasks.task import Task


class RolloutDescription(Value):
    task: Task
    snapshot: str
    layer: str | None
    agent: Agent
    phase: str
    repeat: int = 0
    limits: Limits = Limits()
    max_cost: float | None = None
    brief: bool = True
    judge: Agent | None = None
    reference: str | None = None
    """The bare workspace's answer, to compare with where the task has no verifier."""

    @cached_property
    def id(self) -> str:
        # Without defaults, so that a field added later leaves the ids of stored rollouts as they are.
        return digest_json(self.model_dump(mode="json", exclude_defaults=True))
