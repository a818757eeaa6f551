"""What `optimize`, `evaluate` and `transfer` return, and record under ("run", "result")."""

from typing import TYPE_CHECKING, Literal

from envopt.analysis.statistics import Comparison
from envopt.core.frames import frame_of
from envopt.core.values import CostUnit, Status, Value

if TYPE_CHECKING:
    from pandas import DataFrame

StopReason = Literal["steps", "rolled_back", "budget"]
Decision = Literal["baseline", "kept", "discarded", "rolled_back"]


class Raced(Value):
    """One recipe in step 1's race, with its figures on the validation tasks that it ran."""

    recipe: str
    layer: str
    cost: float | None
    pass_rate: float | None
    rollouts: int
    dropped: bool
    """Whether it was clearly dearer than the leader, and so ran no further."""


class Step(Value):
    """One step of `optimize`. Step 0 is the bare workspace."""

    step: int
    decision: Decision
    reason: str = ""
    """Why the audit, the gate or the user decided so."""
    cost: float | None = None
    """Mean a task on validation; None where the candidate did not get that far."""
    pass_rate: float | None = None
    layer: str | None = None
    commit: str | None = None
    """The candidate's commit in the run's layer history."""
    researcher: str = ""
    notes: str = ""
    """The researcher's own reasons."""
    findings: tuple[str, ...] = ()
    """What the audit rejected or flagged."""
    batch: tuple[str, ...] = ()
    race: tuple[Raced, ...] = ()
    """The recipes that step 1 raced, the cheapest first."""


class Result(Value):
    run: str
    spent_usd: float
    """The ledger's total."""
    unsettled_usd: float = 0.0
    """The worst case of calls whose usage never came. It counted toward the cap, and is not spend."""
    judge_usd: float = 0.0
    """The part of `spent_usd` that went to scoring."""
    cut_replies: int = 0
    guessed_cache_rates: tuple[str, ...] = ()
    """The models that had cache traffic whose rate their `--price` leaves out."""
    unclear_replies: int = 0
    """Of the whole run. Each arm of a comparison has its own count."""
    brief: bool = True
    """Whether tasks came with the layer's brief."""


class OptimizeResult(Result):
    layer: str
    """The exported folder. Where nothing was kept, it is an empty layer."""
    layer_hash: str | None
    """What the final layer's rollouts have as `layer`."""
    target: str
    researcher: str
    estimated: bool
    cost_unit: CostUnit
    kept_step: int
    stop_reason: StopReason
    steps: tuple[Step, ...]
    baseline: Step
    """The bare workspace on validation."""
    test: Comparison
    test_uses: int
    """How many runs on this machine have measured these test tasks, this one included. 0 if it did not."""
    payback_tasks: int | None
    """Only of a proven saving in dollars, over the bare workspace."""
    payback_tasks_over_control: int | None = None
    synthetic: bool = False
    verified: bool = True
    """False where no task has a verifier, so that pass rates are agreement with the bare workspace."""
    patch: str | None = None
    """A file with the researcher's changes to the user's own instructions."""
    workspace: str
    tasks: str | None

    def to_frame(self) -> "DataFrame":
        """A row for each step."""
        return frame_of(Step, self.steps)


class Outcome(Value):
    task: str
    repeat: int
    status: Status
    passed: bool | None
    cost: float
    detail: str
    cut: bool = False
    """It is an `error` because `--max-output-tokens` cut a reply."""


class EvaluateResult(Result):
    target: str
    layer_hash: str | None
    estimated: bool
    cost_unit: CostUnit
    cost: float | None
    """Mean a task."""
    pass_rate: float | None
    rollouts: tuple[Outcome, ...]
    comparison: Comparison | None = None
    """Against the bare workspace, where that was measured too."""
    shortfall: str | None = None
    """Why the layer fails `--fail-under-saving`."""

    def to_frame(self) -> "DataFrame":
        """A row for each rollout."""
        return frame_of(Outcome, self.rollouts)


class TransferRow(Value):
    agent: str
    variant: str
    """`full`, or the ablation or tool surface."""
    layer_hash: str
    estimated: bool
    test: Comparison


class TransferResult(Result):
    source: str
    rows: tuple[TransferRow, ...]

    def to_frame(self) -> "DataFrame":
        """A row for each agent and variant."""
        return frame_of(TransferRow, self.rows)
