"""What a run records about a rollout."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from envopt.core.values import CostUnit, Status, Usage, Value


class Rollout(Value):
    """One agent on one task, finished."""

    id: str
    """The hash of its description."""
    task: str
    group: str
    """The task's group, or its id where it has none."""
    prompt: str
    agent: str
    layer: str | None
    """The layer's hash; None on the bare workspace."""
    phase: str
    """`train`, `validation`, `test`, or a pipeline's own."""
    repeat: int = 0
    status: Status
    detail: str = ""
    """Why it ended as it did, or why it failed."""
    layer_fault: str = ""
    """How the layer's build or brief failed. It is also part of `detail`."""
    answer: str = ""
    passed: bool | None = None
    unclear: bool = False
    """It did not pass only because no rule could read its reply, and the run had no judge."""
    unjudged: bool = False
    """It is an `error` only because its verifier gave no verdict."""
    cut: bool = False
    """It is an `error` only because `--max-output-tokens` cut a reply. Another try would be cut too."""
    cost: float
    cost_unit: CostUnit
    judge_usd: float = 0.0
    """What a judge agent spent on the verdict. It is no part of `cost`."""
    usage: Usage = Usage()
    cut_replies: int = 0
    """Replies that `--max-output-tokens` cut short."""
    seconds: float = 0.0
    trajectory: str | None = None
    """The blob of its ATIF trajectory."""

    @property
    def counts(self) -> bool:
        """An outage or the run's cap says nothing about the agent, and drops the pair from a comparison."""
        return self.status in ("done", "limit")


if not TYPE_CHECKING:

    def __getattr__(name):
        """`Step` and `Decision` had this path in the first release."""
        if name not in ("Step", "Decision"):
            raise AttributeError(name)
        return resolve_name(f"envopt.optimize.results:{name}")
