"""How often the 95% intervals hold the truth, in a seeded simulation."""

import itertools
import math

import click

SAVING = 0.3


def saving_coverage(groups: int, sigma: float, shared: float, trials: int) -> float:
    """Lognormal costs. `shared` is the part of their log variance that is the task's, and so in both arms."""
    import numpy as np

    from envopt.analysis.intervals import saving_interval

    random, held = np.random.default_rng([groups, round(100 * sigma), round(100 * shared)]), 0
    for _ in range(trials):
        task, *noise = random.normal(0, sigma, (3, groups))
        before, after = (np.exp(math.sqrt(shared) * task + math.sqrt(1 - shared) * own) for own in noise)
        low, high = saving_interval(before.tolist(), ((1 - SAVING) * after).tolist())
        held += low <= SAVING <= high
    return held / trials


def change_coverage(tasks: int, before: float, after: float, trials: int) -> float:
    import numpy as np

    from envopt.analysis.intervals import change_interval

    random, held = np.random.default_rng(tasks), 0
    for _ in range(trials):
        changes = 1.0 * (random.random(tasks) < after) - (random.random(tasks) < before)
        low, high = change_interval([[change] for change in changes.tolist()])
        held += low <= after - before <= high
    return held / trials


@click.command()
@click.option("--trials", default=2000, help="For each setting.")
def main(trials: int) -> None:
    """Coverage of the intervals for the saving and for the change in pass rate."""
    click.echo(f"{trials} trials a setting: a standard error of {math.sqrt(0.95 * 0.05 / trials):.1%}")
    for tasks, sigma in itertools.product((8, 20, 40, 100), (0.3, 0.6, 1.0)):
        shares = [f"{saving_coverage(tasks, sigma, shared, trials):.1%}" for shared in (0, 0.5, 0.9)]
        click.echo(f"saving, {tasks} tasks, sigma {sigma}, correlation 0, 0.5, 0.9: {', '.join(shares)}")
    for tasks in (20, 40, 100):
        shares = [
            f"{change_coverage(tasks, *rates, trials):.1%}" for rates in ((0.6, 0.6), (0.9, 0.8), (1, 0.95))
        ]
        click.echo(f"pass rate, {tasks} tasks, 60 to 60, 90 to 80, 100 to 95%: {', '.join(shares)}")
