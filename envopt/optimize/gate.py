"""The rule that turns paired validation results into keep, reject or measure more."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from envopt.analysis.statistics import paired_repeats
from envopt.store.records import Rollout

Arm = Sequence[Rollout]
Pair = tuple[list[Rollout], list[Rollout]]
Outcome = Literal["kept", "discarded", "rolled_back", "measure_more"]

FALSE_ALARMS = 0.03
"""The chance, over all looks at one candidate, of taking noise for a change in one direction."""
HARMFUL_LOSS = 0.15
"""The gate weighs two readings of the pass rate: that it held, and that it fell by this much."""
ODDS = 18
"""How much likelier one reading must be than the other to stop measuring."""
LAST_LOOK_SLACK = 0.04
"""With no repeats left, a fall this far beyond the allowance is still put down to noise."""
SMALLEST_SAVING = 0.10
"""More repeats are not bought for a saving that is very likely below this."""


@dataclass(frozen=True)
class Ruling:
    outcome: Outcome
    reason: str


@dataclass(frozen=True)
class Change:
    """A difference between two arms, with its standard error."""

    size: float
    error: float
    degrees: float = math.inf

    def bounds(self, risk: float) -> tuple[float, float]:
        """Each is wrong with probability `risk`."""
        from scipy.special import stdtrit

        reach = self.error * float(stdtrit(self.degrees, 1 - risk))
        return self.size - reach, self.size + reach


@dataclass(frozen=True)
class Gate:
    rule: Literal["default", "paper"] = "default"
    max_pass_drop: float = 0.02
    repeats: int = 8
    """The most that a close call gets."""
    tried: int = 1
    """The candidate was picked as the cheapest of so many on these tasks, so its saving must be clearer."""

    @property
    def risk(self) -> float:
        """Each look is another chance to be fooled, so each must be stricter (close to Pocock's bound)."""
        return FALSE_ALARMS / math.sqrt(self.repeats)

    def judge(self, candidate: Arm, kept: Arm, bare: Arm, *, last: bool) -> Ruling:
        """`last` says that no more repeats can be had."""
        pairs = paired_repeats(kept, candidate)
        if not pairs:
            return Ruling("discarded", "no validation task finished in both arms")
        cost = cost_change(pairs)
        against_bare = pass_change(paired_repeats(bare, candidate))
        passes = min(pass_change(pairs), against_bare, key=lambda change: change.size)
        figures = f"cost {math.expm1(cost.size):+.0%}"
        if any(rollout.passed is not None for rollout in candidate):
            figures += f", passes {passes.size * 100:+.1f} points"
        if self.rule == "paper":
            outcome, why = self._literally(cost, passes)
        elif _is_noiseless(pairs):
            outcome, why = self._allowing_for_noise(cost, Change(passes.size, 0), last=True)
        else:
            outcome, why = self._allowing_for_noise(cost, passes, last)
        return Ruling(outcome, f"{why} ({figures})")

    def _literally(self, cost: Change, passes: Change) -> tuple[Outcome, str]:
        if passes.size < -self.max_pass_drop - 1e-9:
            return "rolled_back", "passes fell"
        if cost.size > 0:
            return "rolled_back", "cost rose"
        return "kept", "cost did not rise"

    def _allowing_for_noise(self, cost: Change, passes: Change, last: bool) -> tuple[Outcome, str]:
        lowest, highest = cost.bounds(self.risk)[0], cost.bounds(self.risk / self.tried)[1]
        log_odds = self._log_odds_of_safety(passes)
        if passes.bounds(self.risk)[1] < -self.max_pass_drop - 1e-9 or log_odds < -math.log(ODDS):
            return "rolled_back", "passes fell by more than noise explains"
        if lowest > 0:
            return "rolled_back", "cost rose by more than noise explains"
        if last and passes.size < -self.max_pass_drop - LAST_LOOK_SLACK:
            return "discarded", "passes may have fallen"
        if highest < 0:
            if last or log_odds > math.log(ODDS):
                return "kept", "cheaper by more than noise explains"
        elif last or cost.bounds(0.1)[0] > math.log(1 - SMALLEST_SAVING):
            return "discarded", "not clearly cheaper"
        return "measure_more", "a close call"

    def _log_odds_of_safety(self, passes: Change) -> float:
        """Wald's sequential test. With the default allowance, the two readings are 0 and -15 points."""
        midway = self.max_pass_drop - 0.02 + HARMFUL_LOSS / 2
        return HARMFUL_LOSS * (passes.size + midway) / max(passes.error**2, 1e-12)


def cost_change(pairs: list[Pair]) -> Change:
    """The log ratio of mean costs, with its error across groups of tasks by the delta method."""
    groups: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for sides in pairs:
        for side, repeats in enumerate(sides):
            groups[repeats[0].group][side] += fmean(rollout.cost for rollout in repeats)
    before, after = (max(sum(side), 1e-12) for side in zip(*groups.values(), strict=True))
    size, count = math.log(after / before), len(groups)
    if count < 2:
        return Change(size, math.inf)
    spread = sum((new / after - old / before) ** 2 for old, new in groups.values())
    # The floor keeps rounding errors in identical arms from passing as a significant change.
    return Change(size, max(math.sqrt(spread * count / (count - 1)), 1e-9), count - 1)


def pass_change(pairs: list[Pair]) -> Change:
    """The change in pass rate, with the error that shuffling each task's verdicts between arms gives."""
    changes, variance = [], 0.0
    for sides in pairs:
        before, after = ([r.passed for r in repeats if r.passed is not None] for repeats in sides)
        if before and after:
            total, passed = len(before) + len(after), sum(before) + sum(after)
            changes.append(fmean(after) - fmean(before))
            variance += passed * (total - passed) / (len(before) * len(after) * (total - 1))
    return Change(fmean(changes), math.sqrt(variance) / len(changes)) if changes else Change(0, 0)


def _is_noiseless(pairs: list[Pair]) -> bool:
    """Every task was repeated and came out the same each time, so further repeats would add nothing."""
    return all(
        len(repeats) > 1 and len({(rollout.cost, rollout.passed) for rollout in repeats}) == 1
        for sides in pairs
        for repeats in sides
    )
