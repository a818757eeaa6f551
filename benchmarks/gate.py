"""Error rates of the gates in seeded simulation. The real gate judges made-up rollouts."""

import math
import random
from collections import Counter
from statistics import fmean
from types import SimpleNamespace

import click

from envopt.cli.output import table

TASKS, PASS_RATE, COST_NOISE, MOST_REPEATS = 40, 0.7, 0.4, 8
LAYERS = {"no effect": (0.0, 0.0), "saves 30%, loses 15 points": (0.3, 0.15), "saves 30%": (0.3, 0.0)}


class Arm:
    """A layer's validation rollouts, drawn as they are asked for and then reused, as in a run."""

    def __init__(self, rng, tasks, saving=0.0, loss=0.0):
        self.rng, self.tasks, self.saving, self.loss = rng, tasks, saving, loss
        self.drawn = []

    def rollouts(self, repeats):
        sigma = math.sqrt(math.log(1 + COST_NOISE**2))
        while len(self.drawn) < repeats * TASKS:
            task = len(self.drawn) % TASKS
            cost, chance = self.tasks[task]
            cost *= (1 - self.saving) * self.rng.lognormvariate(0, sigma)
            passed = self.rng.random() < chance * (1 - self.loss / PASS_RATE)
            self.drawn.append(SimpleNamespace(task=task, group=task, cost=cost, passed=passed, counts=True))
        return self.drawn[: repeats * TASKS]


def draw_tasks(rng, uneven):
    """Tasks differ in cost. Each passes 70% of the time (the noisiest case); if uneven, on average."""
    return [
        (rng.lognormvariate(0, 0.6), rng.betavariate(1.4, 0.6) if uneven else PASS_RATE) for _ in range(TASKS)
    ]


def decide(gate, candidate, kept, bare, fixed=None):
    """The outcome, and the repeats that it took."""
    for repeats in [fixed] if fixed else range(1, gate.repeats + 1):
        arms = (arm.rollouts(repeats) for arm in (candidate, kept, bare))
        outcome = gate.judge(*arms, last=bool(fixed) or repeats == gate.repeats).outcome
        if outcome != "measure_more":
            return outcome, repeats
    raise AssertionError("the last look must decide")


def simulate(gate, runs, seed, uneven=False, fixed=None):
    """For each kind of layer: the share kept, the share rolled back, and the mean repeats."""
    results = {}
    for name, effect in LAYERS.items():
        rng, trials = random.Random(seed), []
        for _ in range(runs):
            tasks = draw_tasks(rng, uneven)
            bare = Arm(rng, tasks)
            trials.append(decide(gate, Arm(rng, tasks, *effect), bare, bare, fixed))
        outcomes = Counter(outcome for outcome, _ in trials)
        results[name] = outcomes["kept"] / runs, outcomes["rolled_back"] / runs, fmean(n for _, n in trials)
    return results


def meets_targets(results):
    useless, harmful, good = (kept for kept, _, _ in results.values())
    return useless <= 0.05 and harmful <= 0.05 and good >= 0.90


def smallest_fixed_design(runs, seed, uneven):
    """One look after a set number of repeats, given its best threshold for the pass rate."""
    from envopt.optimize.gate import Gate

    for fixed in range(3, MOST_REPEATS + 1):
        for allowance in (0.02, 0.025, 0.03, 0.035):
            results = simulate(Gate(max_pass_drop=allowance, repeats=1), runs, seed, uneven, fixed)
            if meets_targets(results):
                return fixed, results
    raise click.ClickException("no fixed design meets the targets")


def whole_runs(gate, runs, seed):
    """Three steps, one of each kind in random order, stopping at a rollback."""
    rng, ends = random.Random(seed), Counter()
    for _ in range(runs):
        tasks, names = draw_tasks(rng, uneven=False), []
        kept = bare = Arm(rng, tasks)
        for name, (saving, loss) in rng.sample(list(LAYERS.items()), len(LAYERS)):
            candidate = Arm(rng, tasks, 1 - (1 - kept.saving) * (1 - saving), kept.loss + loss)
            outcome, _ = decide(gate, candidate, kept, bare)
            if outcome == "rolled_back":
                break
            if outcome == "kept":
                kept = candidate
                names.append(name)
        ends.update(names)
    return [f"{ends[name] / runs:.1%}" for name in LAYERS]


@click.command(help=__doc__)
@click.option("--runs", default=2000)
@click.option("--seed", default=1)
def main(runs, seed):
    from envopt.optimize.gate import Gate

    gates = {
        "default": Gate(repeats=MOST_REPEATS),
        "default, --repeats 3": Gate(repeats=3),
        "default, --repeats 1": Gate(repeats=1),
        "paper": Gate("paper", repeats=1),
    }
    for uneven in (False, True):
        rows = {name: simulate(gate, runs, seed, uneven) for name, gate in gates.items()}
        fixed, rows["smallest fixed design"] = smallest_fixed_design(runs, seed, uneven)
        click.echo(
            f"\nKept / rolled back / mean repeats; tasks of {'uneven' if uneven else 'equal'} difficulty"
        )
        cells = [
            [name, *("{:.1%} / {:.1%} / {:.2f}".format(*r) for r in row.values())]
            for name, row in rows.items()
        ]
        click.echo(table(["gate", *LAYERS], cells))
        used = fmean(repeats for _, _, repeats in rows["default"].values())
        click.echo(f"The default gate uses {used / fixed:.0%} of the rollouts of {fixed} fixed repeats.")
    click.echo("\nShare of whole runs that keep each kind")
    click.echo(
        table(["gate", *LAYERS], [[name, *whole_runs(gate, runs, seed)] for name, gate in gates.items()])
    )
