"""What `report` returns for these runs, and writes as JSON."""

from envopt.analysis.breakdown import Breakdown
from envopt.analysis.caching import Scenario
from envopt.analysis.statistics import Arm, Comparison
from envopt.core.values import CostUnit, Value
from envopt.optimize.results import Decision
from envopt.report.content import Report


class StepReport(Value):
    step: int
    decision: Decision
    cost: float | None
    pass_rate: float | None
    reason: str = ""
    notes: str = ""
    findings: tuple[str, ...] = ()
    diff: str = ""
    """Against the layer that was kept before it."""


class TaskReport(Value):
    task: str
    prompt: str
    costs: tuple[float | None, ...]
    passed: tuple[float | None, ...]
    """For each arm, the mean over repeats; None where the task was dropped or has no verdict."""


class ArmReport(Arm):
    name: str
    breakdown: Breakdown | None = None


class AgentReport(Value):
    agent: str
    variant: str
    estimated: bool
    test: Comparison


class LayerReport(Report):
    """The report on an `optimize`, `evaluate` or `transfer` run."""

    target: str
    estimated: bool
    cost_unit: CostUnit
    verified: bool = True
    commands: tuple[tuple[str, str], ...] = ()
    """What to type next, each with what it does."""
    spent_usd: float
    unsettled_usd: float
    spent_by_stage: dict[str, float]
    payback_tasks: int | None = None
    payback_tasks_over_control: int | None = None
    kept_step: int | None = None
    steps: tuple[StepReport, ...] = ()
    split: str = ""
    """The tasks that `test`, `arms`, `caching` and `tasks` are about."""
    test: Comparison | None = None
    arms: tuple[ArmReport, ...] = ()
    caching: tuple[Scenario, ...] = ()
    estimates: tuple[Scenario, ...] = ()
    """Of an estimated run: the same rollouts with a harness of another size, and with a cold cache."""
    breakdown_notes: tuple[str, ...] = ()
    tasks: tuple[TaskReport, ...] = ()
    agents: tuple[AgentReport, ...] = ()
    """Of `transfer`."""
