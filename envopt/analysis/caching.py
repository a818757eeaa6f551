"""How much a saving owes to the prompt cache: the same rollouts, priced as if caching had gone otherwise."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Literal, NamedTuple

from envopt.analysis.intervals import Interval
from envopt.analysis.meter import Meter
from envopt.analysis.statistics import pair_up, saving_of
from envopt.core.values import Value
from envopt.store.records import Rollout
from envopt.trajectory.model import Trajectory

Pricing = Literal["billed", "no_cache", "cold_cache_adjusted"]


class Scenario(Value):
    pricing: Pricing
    baseline_cost: float
    optimized_cost: float
    saving: float | None
    interval: Interval | None


class CacheUse(NamedTuple):
    """One rollout's."""

    discount: float
    """What it would have cost more with no cache. Below zero where writes were never read."""
    first_prompt: int
    first_read: int
    first_gain: float
    """What the first call would have saved on each further token found in the cache."""


def cache_use(trajectory: Trajectory, meter: Meter) -> CacheUse | None:
    """None unless every metered call has a price."""
    discount, first = 0.0, None
    for call in trajectory.calls():
        if call.usage is None:
            continue
        rates, usage = meter.rates(call), call.usage
        if rates is None:
            return None
        uncached = usage.model_copy(
            update={"input": usage.prompt, "cache_read": 0, "cache_write": 0, "cache_write_1h": 0}
        )
        discount += rates.cost(uncached) - rates.cost(usage)
        first = first or (usage.prompt, usage.cache_read, (rates.input - rates.cache_read) / 1e6)
    return CacheUse(discount, *(first or (0, 0, 0.0)))


def cache_scenarios(
    baseline: Sequence[Rollout], other: Sequence[Rollout], uses: Mapping[str, CacheUse]
) -> list[Scenario]:
    """`uses` is by rollout id, and must cover both arms."""
    scenarios = []
    repriced = [_reprice(arm, uses) for arm in (baseline, other)]
    for pricing in repriced[0]:
        if pairs := pair_up(repriced[0][pricing], repriced[1][pricing]):
            saving, interval = saving_of(pairs)
            before, after = fmean(p.baseline.cost for p in pairs), fmean(p.optimized.cost for p in pairs)
            scenarios.append(
                Scenario(
                    pricing=pricing,
                    baseline_cost=before,
                    optimized_cost=after,
                    saving=saving,
                    interval=interval,
                )
            )
    return scenarios


def _reprice(arm: Sequence[Rollout], uses: Mapping[str, CacheUse]) -> dict[Pricing, Sequence[Rollout]]:
    """To take luck out of cache warmth, each first call is credited with its repeat's median warm read."""
    warm_reads = defaultdict(list)
    for rollout in arm:
        if read := uses[rollout.id].first_read:
            warm_reads[rollout.repeat].append(read)
    usual = {repeat: median(reads) for repeat, reads in warm_reads.items()}
    uncached, adjusted = [], []
    for rollout in arm:
        use = uses[rollout.id]
        moved = max(0, min(usual.get(rollout.repeat, 0), use.first_prompt) - use.first_read)
        uncached.append(rollout.model_copy(update={"cost": max(0.0, rollout.cost + use.discount)}))
        adjusted.append(rollout.model_copy(update={"cost": max(0.0, rollout.cost - moved * use.first_gain)}))
    return {"billed": arm, "no_cache": uncached, "cold_cache_adjusted": adjusted}
