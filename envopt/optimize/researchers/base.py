"""What a researcher is: a layer, a batch and feedback go in, and a candidate comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from envopt.budget.account import Account
from envopt.core.values import Value
from envopt.optimize.results import Step
from envopt.store.records import Rollout
from envopt.tasks.task import Task


@dataclass(frozen=True)
class Assignment:
    step: int
    layer: str | None
    batch: Sequence[Task]
    rollouts: Sequence[Rollout]
    """The target on the batch, under `layer`."""
    history: Sequence[Step]
    account: Account
    """What the researcher and its tries may spend."""
    validation_tasks: int
    """How many the gate will judge by."""


class Candidate(Value):
    layer: str | None
    """The same as the assignment's if nothing was changed."""
    notes: str = ""
    problem: str = ""
    """Why there is nothing to measure."""


class Researcher(Protocol):
    def reason_to_skip(self, layer: str | None, history: Sequence[Step]) -> str | None:
        """Why it can propose nothing, whatever the batch. The step then measures no batch."""

    async def propose(self, assignment: Assignment) -> Candidate: ...
