"""How an optimize run shares out its budget: the final test first, then the steps."""

import math
from collections.abc import Sequence
from statistics import fmean

from envopt.agents.agent import Agent
from envopt.budget.account import Account
from envopt.budget.prices import Prices
from envopt.core.values import Usage
from envopt.optimize.bench import Bench
from envopt.optimize.options import OptimizeOptions
from envopt.store.records import Rollout
from envopt.tasks.splits import Splits

MARGIN = 1.3
"""Test tasks may cost more than the validation tasks that the forecast comes from."""
RESEARCHERS_SHARE = 0.5
"""Of a step's money. The rest measures the candidate."""


class OutOfMoney(Exception):
    """The budget cannot pay for the rest of a step."""


def price_of(agent: Agent, usage: Usage, prices: Prices) -> float:
    """Zero for an agent that is not metered."""
    return prices.cost(agent.model, usage, agent.provider) or 0.0 if agent.model else 0.0


class Allowance:
    def __init__(self, bench: Bench, options: OptimizeOptions, splits: Splits) -> None:
        self.bench, self.options, self.splits = bench, options, splits
        self.account = bench.runtime.account
        self.test = self.account.child("test")
        self.rollout_usd = 0.0
        self.reservation_usd = 0.0
        """A call is refused unless its worst case fits, so this much of any budget cannot be spent."""

    def learn(self, bare: Sequence[Rollout]) -> None:
        """Set the final test's money aside, now that the first rollouts show what it will cost."""
        if paid := [rollout for rollout in bare if rollout.counts]:
            self.rollout_usd = fmean(r.judge_usd + (r.cost if r.cost_unit == "usd" else 0) for r in paid)
            largest = Usage(input=max(r.usage.prompt for r in paid), output=self.options.max_output_tokens)
            self.reservation_usd = price_of(self.bench.target, largest, self.bench.runtime.gateway.prices)
        arms = 3 if self.bench.references else 2
        rollouts = arms * len(self.splits.test) * self.options.test_repeats
        self.test.set_aside(MARGIN * (rollouts * self.rollout_usd + self.reservation_usd))

    def require_step(self) -> None:
        if not self.affords_repeat(arms=1):
            raise OutOfMoney

    def require_paid(self, rollouts: Sequence[Rollout]) -> None:
        if any(rollout.status == "budget" for rollout in rollouts):
            raise OutOfMoney

    def affords_repeat(self, arms: int) -> bool:
        return (
            self.account.left_usd
            >= arms * len(self.splits.validation) * self.rollout_usd + self.reservation_usd
        )

    def for_researchers(self, step: int) -> Account:
        account = self.account.child(f"step-{step}")
        share = RESEARCHERS_SHARE * self.account.left_usd / (self.options.steps - step + 1)
        if self.options.step_budget or math.isfinite(share):
            account.cap = self.options.step_budget or account.spent_usd + share + self.reservation_usd
        return account
