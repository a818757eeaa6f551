"""The saving in a field trial, with an interval that holds under heavy tails and however often it is read.

Suppose that the layer multiplies costs by some ratio. With that divided out, a conversation's cost says
nothing of its coin, whatever the costs' distribution. So the sum of the costs, each signed by its coin, is a
fair random walk, and the interval is every ratio at which that walk is within Robbins' normal-mixture
boundary. Only the coin is taken to be random.

Of n conversations, the dearest √n count as the next one below them, or a few giants would decide the trial.
That share shrinks, so the estimate tends to the saving in mean cost, also where the layer's effect varies.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Costs = Sequence[float] | NDArray[np.float64]

ALPHA = 0.05
TYPICAL_SPREAD = 1.2
"""The standard deviation of log cost that is assumed until there are conversations to show it."""
_ENOUGH_FOR_SPREAD = 20
_MIXTURE = 60
"""Makes the boundary tightest at about nine times this many conversations."""
_POWER = 0.8
_MOST = 1_000_000
_RATIOS = [math.exp(step / 200) for step in range(-800, 801)]
"""From a saving of 98% to 55 times the cost, half a percent apart."""


class Estimate(NamedTuple):
    saving: float | None
    low: float | None
    """None where no bound can be given yet."""
    high: float


def estimate(layer: Costs, control: Costs) -> Estimate:
    """From the cost of each conversation in each arm. The order does not matter."""
    if not (np.any(layer) and np.any(control)):
        return Estimate(None, None, 1.0)
    limit, rising = boundary(len(layer) + len(control)), partial(score, layer, control)
    best = min(bisect_left(_RATIOS, 0.0, key=rising), len(_RATIOS) - 1)
    below = bisect_right(_RATIOS, -limit, hi=best, key=rising) - 1
    above = bisect_left(_RATIOS, limit, lo=best, key=rising)
    return Estimate(
        saving=float(1 - _RATIOS[best]),
        low=float(1 - _RATIOS[above]) if above < len(_RATIOS) else None,
        high=float(1 - _RATIOS[below]) if below >= 0 else 1.0,
    )


def proves_saving(layer: Costs, control: Costs) -> bool:
    """The plain means must agree, since the cap could hide a layer that makes the dearest work dearer."""
    if not (np.any(layer) and np.any(control)) or np.mean(layer) >= np.mean(control):
        return False
    size = len(layer) + len(control)
    return score(layer, control) >= boundary(size) and (estimate(layer, control).low or 0) > 0


def score(layer: Costs, control: Costs, ratio: float = 1.0, size: int | None = None) -> float:
    """In standard deviations, how much cheaper the layer's arm is than `ratio` times the control.

    With a `size`, costs are capped as in a trial of that many conversations.
    """
    costs = np.concatenate([np.divide(layer, ratio), control])
    rank = max(1, len(costs) - 1 - int(len(costs) / math.sqrt(size or len(costs))))
    capped = np.minimum(costs, np.partition(costs, rank)[rank] or np.inf)
    if capped.min() == capped.max():
        return 0.0
    centred = capped - capped.mean()
    return float(-2 * centred[: len(layer)].sum() / np.sqrt(centred @ centred))


def boundary(conversations: int) -> float:
    """What a fair walk's score stays within at every length, in all but `ALPHA` of trials."""
    grown = 1 + conversations / _MIXTURE
    return math.sqrt((1 + _MIXTURE / conversations) * math.log(grown / ALPHA**2))


def conversations_needed(costs: Costs, saving: float) -> int:
    """In both arms together, to prove this saving four times in five, if costs are spread like these."""
    sample = np.asarray(costs, dtype=float)
    if np.count_nonzero(sample) < _ENOUGH_FOR_SPREAD:
        sample = np.exp([NormalDist(0, TYPICAL_SPREAD).inv_cdf((at + 0.5) / 500) for at in range(500)])
    needed, margin = 10, NormalDist().inv_cdf(_POWER)
    while True:
        expected = score(sample * (1 - saving), sample, size=needed) * math.sqrt(needed / 2 / len(sample))
        if expected >= boundary(needed) + margin or needed >= _MOST:
            return needed
        needed += max(10, needed // 500 * 10)
