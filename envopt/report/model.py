"""What `report` returns, and writes as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from envopt.analysis.breakdown import Breakdown
from envopt.analysis.caching import Scenario
from envopt.analysis.statistics import Arm, Comparison
from envopt.core.values import CostUnit, Value
from envopt.report.document import Document
from envopt.store.records import Decision


class Report(Value):
    """What the reports of all pipelines have. Each adds its own figures in a subclass."""

    pipeline: str
    finished: bool
    redacted: bool
    verdict: tuple[str, ...]
    files: dict[str, str] = Field(default_factory=dict)
    """Where each format was written. The JSON file leaves it out, so that it holds no path."""
    summary: str = Field("", exclude=True)
    """The text for a terminal."""


@dataclass(frozen=True)
class Content:
    """All that a pipeline supplies to get every format."""

    report: Report
    document: Document
    csv_header: Sequence[str]
    csv_rows: Sequence[Sequence[object]]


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
