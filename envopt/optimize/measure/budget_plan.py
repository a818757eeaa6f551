"""How an optimize run shares out its budget: the final test first, then the steps."""

import math
from collections.abc import Sequence
from statistics import fmean

from envopt.agents.agent import Agent
from envopt.budget.account import Account
from envopt.budget.prices import Prices
from envopt.core.errors import Outage
from envopt.core.values import Usage
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.options import OptimizeOptions
from envopt.store.records import Rollout
from envopt.tasks.splits import Splits

MARGIN = 1.3
"""Test tasks may cost more than the validation tasks that the forecast comes from."""
RESEARCHERS_SHARE = 0.5
"""Of a step's money. The rest measures the candidate."""
RESEARCHERS_PROMPT = 8000
"""Tokens, as the gateway bounds them before the call."""


class OutOfMoney(Exception):
    """The budget cannot pay for the rest of a step."""


def price_of(agent: Agent, usage: Usage, prices: Prices) -> float:
    """Zero for an agent that is not metered."""
    return prices.cost(agent.model, usage, agent.provider) or 0.0 if agent.model else 0.0


def paid_usd(rollout: Rollout) -> float:
    return rollout.judge_usd + (rollout.cost if rollout.cost_unit == "usd" else 0)


class BudgetPlan:
    def __init__(self, evaluator: Evaluator, options: OptimizeOptions, splits: Splits) -> None:
        self.evaluator, self.options, self.splits = evaluator, options, splits
        self.account = evaluator.runtime.account
        self.test = self.account.child("test")
        self.rollout_usd = 0.0
        self.reservation_usd = 0.0
        """A call is refused unless its worst case fits, so this much of any budget cannot be spent."""
        self.researchers_reservation_usd = self._reservation(
            Agent.parse(options.researcher), RESEARCHERS_PROMPT
        )

    def reserve_for_test(self, bare: Sequence[Rollout], test_arms: int) -> None:
        """Set the final test's money aside, now that the first rollouts show what it will cost.

        The control gets none: it never takes money from the steps.
        """
        if paid := [rollout for rollout in bare if rollout.counts]:
            self.rollout_usd = fmean(map(paid_usd, paid))
            self.reservation_usd = self._reservation(self.evaluator.target, max(r.usage.prompt for r in paid))
        rollouts = test_arms * len(self.splits.test) * self.options.test_repeats
        self.test.set_aside(MARGIN * (rollouts * self.rollout_usd + self.reservation_usd))

    def affords(self, rollouts: int) -> bool:
        return not rollouts or self._left_after(rollouts) >= 0

    def affords_race(self, rollouts: int) -> bool:
        """Step 1's race takes only from what the steps and the control can spare, and leaves half of that."""
        options, splits = self.options, self.splits
        steps = (options.steps + 2) * len(splits.validation)
        batches = (1 + options.candidates) * len(splits.train) * (options.steps > 1)
        control = len(splits.test) * options.test_repeats
        researchers = self.researchers_reservation_usd * (options.steps - 1)
        return not rollouts or self._left_after(2 * rollouts + steps + batches + control) >= researchers

    def require_step(self, batch: int) -> None:
        """No researcher is paid for a candidate that could not be measured."""
        researcher = self.researchers_reservation_usd if batch else 0
        if self._left_after(2 * batch + len(self.splits.validation)) < researcher:
            raise OutOfMoney

    def require_paid(self, rollouts: Sequence[Rollout]) -> None:
        if any(rollout.status == "budget" for rollout in rollouts):
            raise OutOfMoney

    def require_measured(self, rollouts: Sequence[Rollout]) -> None:
        """A candidate is not judged on what an outage left over: the run stops, and can be resumed."""
        self.require_paid(rollouts)
        failed = [rollout for rollout in rollouts if rollout.status == "error"]
        if len(failed) > len(rollouts) / 2:
            raise Outage(f"{len(failed)} of {len(rollouts)} rollouts failed: {failed[0].detail}")

    def for_researchers(self, step: int, batch: int) -> Account:
        account = self.account.child(f"step-{step}")
        spare = max(0, self._left_after(batch + len(self.splits.validation)))
        if math.isfinite(spare):
            share = RESEARCHERS_SHARE * spare / (self.options.steps - step + 1)
            share += max(self.reservation_usd, self.researchers_reservation_usd)
            account.cap = min(
                self.options.step_budget or account.spent_usd + share, account.spent_usd + spare
            )
        return account

    def _left_after(self, rollouts: int) -> float:
        return self.account.left_usd - rollouts * self.rollout_usd - self.reservation_usd

    def _reservation(self, agent: Agent, prompt_tokens: int) -> float:
        largest = Usage(input=prompt_tokens, output=self.options.least_output_tokens)
        return price_of(agent, largest, self.evaluator.runtime.gateway.prices)
