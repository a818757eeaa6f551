"""The options of `optimize`, validated, and what follows from them."""

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.optimize.flags import ComparisonFlags, OptimizeFlags
from envopt.optimize.gate import Gate
from envopt.rollout.options import RolloutOptions

UNVERIFIED_STEPS = 3
"""The most steps where no task has a verifier."""


class ComparisonOptions(ComparisonFlags, RolloutOptions):
    """What `optimize`, `evaluate` and `transfer` share."""


class OptimizeOptions(OptimizeFlags, ComparisonOptions):
    review: bool = False
    """Whether the run was started with a reviewer."""

    @property
    def ready_made_steps(self) -> int:
        """Step 1 is the compiler's layer, or an earlier one, and uses no batch."""
        return int(self.compile or self.from_layer is not None)

    def make_gate(self, target: Agent) -> Gate:
        """Repeats would tell nothing new of the probe, and would tire whoever plays `external`."""
        usual = Gate.repeats if self.gate == "default" and harness_of(target).metered else 1
        return Gate(self.gate, self.max_pass_drop / 100, self.repeats or usual)
