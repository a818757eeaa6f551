"""How much a saving owes to the prompt cache and the harness: the same rollouts, priced otherwise."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import Literal, NamedTuple

from envopt.analysis.intervals import Interval
from envopt.analysis.meter import Meter
from envopt.analysis.statistics import pair_up, saving_of
from envopt.core.choices import CLI_HARNESS, SMALL_HARNESS
from envopt.core.values import Value
from envopt.store.records import Rollout
from envopt.trajectory.model import Trajectory
from envopt.trajectory.reference import CACHED, NEW

Pricing = Literal["billed", "no_cache", "cold_cache_adjusted", "warm_cache", "cold_cache"]


class Scenario(Value):
    pricing: Pricing
    baseline_cost: float
    optimized_cost: float
    saving: float | None
    interval: Interval | None
    control_cost: float | None = None
    saving_over_control: float | None = None
    interval_over_control: Interval | None = None
    harness_tokens: int | None = None
    """Of an estimate."""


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
    baseline: Sequence[Rollout],
    other: Sequence[Rollout],
    uses: Mapping[str, CacheUse],
    control: Sequence[Rollout] = (),
) -> list[Scenario]:
    """For metered arms. `uses` is by rollout id, and must cover them all."""
    repriced = [_reprice(arm, uses) for arm in (baseline, other, control)]
    scenarios = (_scenario(pricing, *(arm[pricing] for arm in repriced)) for pricing in repriced[0])
    return list(filter(None, scenarios))


def harness_scenarios(
    arms: Sequence[Sequence[Rollout]], calls: Mapping[str, int], measured: int
) -> list[Scenario]:
    """For the estimated arms bare, layer and control, whose harness had `measured` tokens.

    `calls` has each rollout's number of model calls. With a cold cache, the first call writes the harness.
    """

    def priced(pricing: Pricing, tokens: int) -> Scenario | None:
        cold = (NEW - CACHED) * tokens if pricing == "cold_cache" else 0
        each_call = CACHED * (tokens - measured)
        repriced = (
            [r.model_copy(update={"cost": r.cost + cold + each_call * calls[r.id]}) for r in arm]
            for arm in arms
        )
        scenario = _scenario(pricing, *repriced)
        return scenario and scenario.model_copy(update={"harness_tokens": tokens})

    warm = [priced("warm_cache", tokens) for tokens in dict.fromkeys([measured, CLI_HARNESS, SMALL_HARNESS])]
    return list(filter(None, [*warm, priced("cold_cache", measured)]))


def _scenario(
    pricing: Pricing, baseline: Sequence[Rollout], other: Sequence[Rollout], control: Sequence[Rollout]
) -> Scenario | None:
    if not (pairs := pair_up(baseline, other)):
        return None
    advised = pair_up(control, other)
    saving, interval = saving_of(pairs)
    saving_over_control, interval_over_control = saving_of(advised)
    return Scenario(
        pricing=pricing,
        baseline_cost=fmean(pair.baseline.cost for pair in pairs),
        optimized_cost=fmean(pair.optimized.cost for pair in pairs),
        saving=saving,
        interval=interval,
        control_cost=fmean(pair.baseline.cost for pair in advised) if advised else None,
        saving_over_control=saving_over_control,
        interval_over_control=interval_over_control,
    )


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
