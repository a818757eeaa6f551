"""Seeded field trials with heavy-tailed costs, read every day, beside a t-test that is read as often."""

from collections.abc import Callable, Iterator

import click
import numpy as np

from envopt.analysis.sequential import boundary, conversations_needed, estimate, proves_saving, score

Draw = Callable[[np.random.Generator, int], np.ndarray]
Effect = Callable[[np.ndarray, np.random.Generator], np.ndarray]

COSTS: dict[str, Draw] = {
    "lognormal 0.8": lambda chance, count: chance.lognormal(0, 0.8, count),
    "lognormal 1.2": lambda chance, count: chance.lognormal(0, 1.2, count),
    "lognormal 1.8": lambda chance, count: chance.lognormal(0, 1.8, count),
    "Pareto 1.3": lambda chance, count: chance.pareto(1.3, count) + 0.1,
    "drifting": lambda chance, count: chance.lognormal(np.sin(np.arange(count) / 150), 1.2),
}
"""Pareto 1.3 has no variance. Drifting costs rise and fall sevenfold over the months."""

UNEVEN: dict[str, Effect] = {
    "saves only on the first $0.50 of each": lambda costs, _: costs - 0.6 * np.minimum(costs, 0.5),
    "saves half of what lies beyond $3": lambda costs, _: costs - 0.5 * np.maximum(costs - 3, 0),
    "saves 20%, but 1 in 40 costs 8.8 times as much,": lambda costs, chance: (
        costs * np.where(chance.random(len(costs)) < 1 / 40, 8.8, 0.8)
    ),
}


def looks(
    chance: np.random.Generator, draw: Draw, effect: Effect, days: int, daily: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each day's costs in both arms. A fifth of conversations spend half their cost up to a week later."""
    count = days * daily
    costs, has_layer = draw(chance, count), chance.random(count) < 0.5
    costs = np.where(has_layer, effect(costs, chance), costs)
    ends = np.arange(count) // daily + chance.integers(1, 8, count) * (chance.random(count) < 0.2)
    for day in range(days):
        known = (day + 1) * daily
        spent = costs[:known] * np.where(ends[:known] > day, 0.5, 1)
        layer, control = spent[has_layer[:known]], spent[~has_layer[:known]]
        if min(len(layer), len(control)) > 1:
            yield layer, control


def times(ratio: float) -> Effect:
    return lambda costs, _: costs * ratio


def t_test_sees_saving(layer: np.ndarray, control: np.ndarray) -> bool:
    error = np.sqrt(layer.var(ddof=1) / len(layer) + control.var(ddof=1) / len(control))
    return bool(control.mean() - layer.mean() > 1.96 * error)


def null_rates(draw: Draw, trials: int, days: int, daily: int, seed: int = 0) -> np.ndarray:
    """Of trials with no effect: how many ever call a saving, ever leave out zero, and ever fool a t-test."""
    chance, found = np.random.default_rng(seed), []
    for _ in range(trials):
        called = missed = fooled = False
        for layer, control in looks(chance, draw, times(1), days, daily):
            if abs(score(layer, control)) >= boundary(len(layer) + len(control)):
                missed, called = True, called or proves_saving(layer, control)
            fooled = fooled or t_test_sees_saving(layer, control)
        found.append((called, missed, fooled))
    return np.mean(found, axis=0)


def conversations_to_prove(
    draw: Draw, effect: Effect, trials: int, days: int, daily: int, seed: int = 0
) -> np.ndarray:
    """How many conversations each trial had when it first called a saving; infinite if it never did."""
    chance = np.random.default_rng(seed)
    runs = (looks(chance, draw, effect, days, daily) for _ in range(trials))
    return np.array([next((len(a) + len(b) for a, b in run if proves_saving(a, b)), np.inf) for run in runs])


@click.command()
@click.option("--trials", default=400, help="With no effect. A quarter as many have one.")
@click.option("--days", default=60)
@click.option("--daily", default=50, help="New conversations a day.")
def main(trials: int, days: int, daily: int) -> None:
    """False savings, and how many conversations a true one needs."""
    chance = np.random.default_rng(1)
    for name, draw in COSTS.items():
        called, missed, fooled = null_rates(draw, trials, days, daily)
        needed = conversations_to_prove(draw, times(0.7), trials // 4, days, daily)
        half, most = np.quantile(needed, [0.5, 0.8], method="higher")
        click.echo(
            f"{name}: with no effect, called a saving in {called:.1%} (t-test {fooled:.1%}), interval ever "
            f"wrong in {missed:.1%}. 30% is proven by {half:,.0f} conversations in half, {most:,.0f} in four "
            f"of five; forecast {conversations_needed(draw(chance, 2000), 0.3):,}."
        )
    draw = COSTS["lognormal 1.2"]
    for name, effect in UNEVEN.items():
        costs = draw(chance, 4_000_000)
        true = 1 - effect(costs, chance).mean() / costs.mean()
        ends = [estimate(*list(looks(chance, draw, effect, 20, daily))[-1]) for _ in range(trials // 4)]
        covered = np.mean([(end.low or -np.inf) <= true <= end.high for end in ends])
        called = np.isfinite(conversations_to_prove(draw, effect, trials // 4, days, daily)).mean()
        click.echo(
            f"A layer that {name} saves {true:z.0%}. After {20 * daily:,} conversations: median estimate "
            f"{np.median([end.saving for end in ends]):z.0%}, true in {covered:.0%} of intervals. "
            f"Ever called a saving in {called:.0%}."
        )
