"""The options of `optimize`. Each field is the command-line option of its name."""

from typing import Literal

from pydantic import Field

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.settings import AbsolutePath
from envopt.optimize.measure.gate import Gate
from envopt.rollout.options import RolloutOptions

UNVERIFIED_STEPS = 3
"""The most steps where no task has a verifier."""


class ComparisonOptions(RolloutOptions):
    control: bool = True
    max_pass_drop: float = Field(2, ge=0, le=100)


class OptimizeOptions(ComparisonOptions):
    researcher: str = "compiler"
    steps: int = Field(3, ge=1)
    compile: bool = True
    from_layer: AbsolutePath | None = None
    candidates: int = Field(1, ge=1)
    step_budget: float | None = Field(None, gt=0)
    step_timeout: float = Field(7200, gt=0)
    gate: Literal["default", "paper"] = "default"
    patience: int = Field(0, ge=0)
    repeats: int | None = Field(None, ge=1)
    test_repeats: int = Field(1, ge=1)
    review: bool = False
    trim_instructions: bool = False

    @property
    def ready_made_steps(self) -> int:
        """Step 1 is the compiler's layer, or an earlier one, and uses no batch."""
        return int(self.compile or self.from_layer is not None)

    def make_gate(self, target: Agent) -> Gate:
        """Repeats would tell nothing new of the probe, and would tire whoever plays `external`."""
        usual = Gate.repeats if self.gate == "default" and harness_of(target).metered else 1
        return Gate(self.gate, self.max_pass_drop / 100, self.repeats or usual)
