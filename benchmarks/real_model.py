"""The figures of a real model through the external agent, from what `trial` kept of each task."""

import csv
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import click

from envopt.cli.output import table

TRIALS = Path(__file__).parent / "evidence" / "trials"
BARE_ARM, ADVICE_ARM = "bare", "advice"
SMALL_HARNESS = 1000


class Figures(NamedTuple):
    """One task in one arm. Costs are reference costs, and tokens are estimated."""

    suite: str
    split: str
    task: str
    arm: str
    recipe: str | None
    cost: int
    small_cost: int
    """With a harness of SMALL_HARNESS tokens."""
    tool_calls: int
    guide_tokens: int
    brief_tokens: int
    passed: bool | None
    commit: str
    judged: bool = False
    """Whether a model gave the verdict."""


def keep(name: str, rows: Sequence[Figures], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    with (folder / f"{name}.csv").open("w", newline="") as file:
        ordered = sorted(rows, key=lambda row: (row.suite, row.split, row.task, row.arm))
        csv.writer(file, lineterminator="\n").writerows([Figures._fields, *ordered])


def load(path: Path) -> list[Figures]:
    from pydantic import TypeAdapter

    with path.open(newline="") as file:
        return TypeAdapter(list[Figures]).validate_python(list(csv.DictReader(file)))


def summary(rows: Sequence[Figures], *, pooled: bool = True) -> str:
    """A line for each suite and arm. A saving is over the tasks that both arms have."""
    arms: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    for row in rows:
        for suite in (row.suite, *["(all)"] * pooled, *["(both files)"] * row.suite.endswith("-files")):
            arms[suite, row.arm].append(row)
    order = sorted(arms, key=lambda key: (key[0], key[1] != BARE_ARM, key[1] != ADVICE_ARM, key[1]))
    header = ["suite", "arm", "passed", "cost", "calls", "guide", "brief"]
    header += ["saving over advice", "with a small harness", "over bare"]
    lines = []
    for suite, name in order:
        arm, advice, bare = (arms.get((suite, one), []) for one in (name, ADVICE_ARM, BARE_ARM))
        lines.append(
            [
                suite,
                name,
                f"{sum(bool(row.passed) for row in arm)} of {len(arm)}",
                f"{fmean(row.cost for row in arm):,.0f}",
                f"{fmean(row.tool_calls for row in arm):.2f}",
                f"{fmean(row.guide_tokens for row in arm):.0f}",
                f"{fmean(row.brief_tokens for row in arm):.0f}",
                saving(advice, arm, "cost"),
                saving(advice, arm, "small_cost"),
                saving(bare, arm, "cost"),
            ]
        )
    return table(header, lines)


def saving(before: Sequence[Figures], after: Sequence[Figures], cost: str) -> str:
    """With the 95% interval that a run's own verdict would give."""
    from envopt.analysis.statistics import compare
    from envopt.store.records import Rollout

    def rollout(row: Figures) -> Rollout:
        task = f"{row.suite}/{row.task}"
        names = {"id": task, "task": task, "group": task, "agent": "external", "phase": row.split}
        return Rollout(
            **names, prompt="", layer=None, status="done", cost=getattr(row, cost), cost_unit="reference"
        )

    found = compare(map(rollout, before), map(rollout, after))
    if before is after or found.saving is None or found.interval is None:
        return ""
    return f"{found.saving:.0%} ({found.interval[0]:.0%} to {found.interval[1]:.0%})"


@click.command(help=__doc__)
def main() -> None:
    for path in sorted(TRIALS.glob("*.csv")):
        rows = load(path)
        click.echo(f"{path.stem}\n{summary(rows)}\n")
        counts, arms = Counter((row.suite, row.task) for row in rows), {row.arm for row in rows}
        if len(shared := [row for row in rows if counts[row.suite, row.task] == len(arms)]) < len(rows):
            click.echo(f"{path.stem}, only the tasks that every arm did\n{summary(shared)}\n")
