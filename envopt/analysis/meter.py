"""What one metered call cost, and how that divides among cached input, other input and output."""

import math

from envopt.analysis.charges import Bill, reference_bill
from envopt.budget.prices import Prices, Rates
from envopt.core.values import CostUnit, Usage
from envopt.trajectory.model import Turn

UNNAMED = "(unnamed model)"
_TIER_STEP = 1000
"""Price tiers start at multiples of this many prompt tokens, so one look-up serves many calls."""


class Meter:
    def __init__(self, prices: Prices | None) -> None:
        """Without prices, the provider's usage is weighed as reference cost."""
        self.unit: CostUnit = "usd" if prices else "reference"
        self.unpriced: set[str] = set()
        self._prices = prices
        self._rates: dict[tuple[str, int], Rates | None] = {}

    def rates(self, turn: Turn) -> Rates | None:
        if not (self._prices and turn.model and turn.usage):
            return None
        key = (turn.model, math.ceil(turn.usage.prompt / _TIER_STEP) * _TIER_STEP)
        if key not in self._rates:
            self._rates[key] = self._prices.rates(turn.model, prompt_tokens=key[1])
        return self._rates[key]

    def cost(self, turn: Turn) -> float | None:
        """The cost recorded with the call, else the listed price of its usage, else None."""
        if turn.cost_usd is not None:
            return turn.cost_usd
        rates = self.rates(turn)
        return rates.cost(turn.usage) if rates and turn.usage else None

    def bill(self, turn: Turn) -> Bill:
        usage = turn.usage
        if usage is None or not (usage.prompt or usage.output):
            return Bill(Usage(), 0.0, 0.0, 0.0)
        weights = reference_bill(usage)
        if not self._prices:
            return weights
        total = self.cost(turn)
        if total is None:
            self.unpriced.add(turn.model or UNNAMED)
            return Bill(usage, 0.0, 0.0, 0.0)
        rates = self.rates(turn)
        if rates and (listed := rates.cost(usage) - rates.request_usd) > 0:
            cached, output = usage.cache_read * rates.cache_read / 1e6, usage.output * rates.output / 1e6
            fresh = listed - cached - output if weights.fresh else 0.0
            weights = Bill(usage, cached, fresh, output)
        scale = total / weights.cost
        return Bill(usage, weights.cached * scale, weights.fresh * scale, weights.output * scale)
