"""Intervals and tests on plain numbers, one (or one list) for each independent group of tasks."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Array = NDArray[np.float64]

Interval = tuple[float, float]

ANYTHING: Interval = (-99.0, 1.0)
"""From a hundred times dearer to free: the interval of a saving that the data do not bound."""

RESAMPLES = 2000
_FEWEST_TO_RESAMPLE = 6
"""With fewer groups, many resamples hold one group alone and have no spread. Student's t stands in."""
_CELLS_AT_ONCE = 200_000
_MOST_FOR_EXACT_TEST = 50


def saving_interval(before: Sequence[float], after: Sequence[float], confidence: float = 0.95) -> Interval:
    """For 1 - sum(after) / sum(before): a symmetric studentized bootstrap of the log ratio of means.

    Percentile and BCa intervals are too narrow on a few dozen skewed costs. This one is never narrower
    than Student's t.
    """
    import numpy as np
    from scipy.special import stdtrit

    if len(before) < 2:
        return ANYTHING
    if not sum(after):
        return (1.0, 1.0)
    costs = np.array([before, after], dtype=float)
    log_ratio, error = map(float, _log_ratio(costs))
    if error < 1e-12:
        return (1 - sum(after) / sum(before),) * 2
    critical = float(stdtrit(len(before) - 1, (1 + confidence) / 2))
    if len(before) >= _FEWEST_TO_RESAMPLE:
        critical = max(critical, _resampled_critical(costs, log_ratio, confidence))
    dearest = min(log_ratio + critical * error, max(log_ratio, math.log(1 - ANYTHING[0])))
    return (1 - math.exp(dearest), 1 - math.exp(log_ratio - critical * error))


def _log_ratio(costs: "Array") -> tuple["Array", "Array"]:
    """The log ratio of means along the last axis, and its standard error by the delta method."""
    import numpy as np

    means = costs.mean(axis=-1, keepdims=True)
    influence = costs[1] / means[1] - costs[0] / means[0]
    return np.log(means[1] / means[0])[..., 0], influence.std(axis=-1, ddof=1) / math.sqrt(costs.shape[-1])


def _resampled_critical(costs: "Array", log_ratio: float, confidence: float) -> float:
    """How many standard errors a resample strays. Resamples without spread cannot be studentized."""
    import numpy as np

    groups = costs.shape[1]
    random = np.random.default_rng(0)
    rows = max(1, min(RESAMPLES, _CELLS_AT_ONCE // groups))
    strays = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(RESAMPLES // rows):
            ratios, errors = _log_ratio(costs.take(random.integers(groups, size=(rows, groups)), axis=1))
            strays.append((np.abs(ratios - log_ratio) / errors)[errors > 1e-12])
    return float(np.quantile(np.concatenate(strays), confidence))


def change_interval(changes: Sequence[Sequence[float]], confidence: float = 0.95) -> Interval:
    """For the mean of per-task changes in pass rate, with the variance that resampling groups would give.

    One imagined group that went from fail to pass and one that went the other way are added (Bonett and
    Price's adjustment), because twenty pairs that agree do not show that the next one will.
    """
    tasks = sum(map(len, changes))
    size = tasks / len(changes)
    groups = [*((sum(group), len(group)) for group in changes), (size, size), (-size, size)]
    observed = sum(map(sum, changes)) / tasks
    centre = observed * tasks / (tasks + 2 * size)
    error = math.sqrt(sum((total - centre * count) ** 2 for total, count in groups)) / (tasks + 2 * size)
    margin = NormalDist().inv_cdf((1 + confidence) / 2) * error
    return (max(-1.0, min(observed, centre - margin)), min(1.0, max(observed, centre + margin)))


def wilcoxon_p(differences: Sequence[float]) -> float | None:
    """The two-sided signed-rank test, as in `scipy.stats`, which takes most of a second to import."""
    import numpy as np

    if not differences:
        return None
    moved = np.array([difference for difference in differences if difference])
    _, size, ties = np.unique(abs(moved), return_inverse=True, return_counts=True)
    ranks, count = (ties.cumsum() - (ties - 1) / 2)[size], len(moved)
    smaller = min(ranks[moved > 0].sum(), ranks[moved < 0].sum())
    if count > _MOST_FOR_EXACT_TEST:
        return math.erfc((ranks.sum() / 2 - smaller) / math.sqrt((ranks**2).sum() / 2))
    chances = np.ones(1)  # Of each sum of ranks, when every rank's sign is a coin toss.
    for rank in range(1, count + 1):
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return min(1.0, 2 * float(chances[: math.ceil(smaller) + 1].sum()))
