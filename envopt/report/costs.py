"""Breakdowns as tables and charts."""

from collections.abc import Mapping, Sequence
from functools import partial

from envopt.analysis.breakdown import CATEGORIES, WASTE, Breakdown, Carried, Waste
from envopt.core.display import shorten
from envopt.core.values import CostUnit
from envopt.report.charts import bars_chart
from envopt.report.document import Block, Chart, Fold, Table, Text
from envopt.report.figures import money, percent

CARRIED_NOTE = (
    "Each tool result is charged for the call that first read it and every later call that carried it."
)
_NAMED = 10


def carried_table(title: str, rows: Sequence[Carried], unit: CostUnit) -> Table:
    cells = [(r.name, f"{r.calls:,}", f"{r.tokens:,}", money(r.cost, unit), percent(r.share)) for r in rows]
    return Table((title, "Calls", "Tokens", "Cost", "Share"), cells)


def waste_table(waste: Sequence[Waste], unit: CostUnit) -> Table:
    rows = [
        (
            WASTE[found.kind],
            shorten(found.examples[0].name, 100) if found.examples else "",
            f"{found.calls:,}",
            money(found.cost, unit),
            percent(found.share),
        )
        for found in waste
    ]
    return Table(("Waste", "The dearest", "Calls", "Cost", "Share"), rows, labels=2)


def breakdown_blocks(arms: Mapping[str, Breakdown], cost_name: str) -> list[Block]:
    """The categories of one arm, or of two side by side, and then what each arm read."""
    first_name, first = next(iter(arms.items()))
    means = {
        name: [part.cost / arm.trajectories for part in arm.categories.values()] for name, arm in arms.items()
    }
    draw = partial(bars_chart, list(CATEGORIES.values()), means, first.cost_unit)
    blocks: list[Block] = [Chart(f"Mean {cost_name} of a rollout, by category.", draw), _categories(arms)]
    if first.files:
        dearest = first.files[0]
        blocks.append(
            Text(f"{first_name}: reading {dearest.name} is {percent(dearest.share)} of the {cost_name}.")
        )
    for name, arm in arms.items():
        lists = {"File": arm.files, "Command": arm.commands, "Tool": arm.tools}
        tables = [carried_table(title, rows[:_NAMED], arm.cost_unit) for title, rows in lists.items() if rows]
        tables += [waste_table(arm.waste, arm.cost_unit)] if arm.waste else []
        if tables:
            note = Text(f"{CARRIED_NOTE} These are sums over {arm.trajectories:,} rollouts.", aside=True)
            blocks.append(Fold(f"{name}: by file, command and tool, and what was wasted", [note, *tables]))
    return blocks


def _categories(arms: Mapping[str, Breakdown]) -> Table:
    header = ["A rollout's mean"]
    columns = [[*CATEGORIES.values(), "Total"]]
    for name, arm in arms.items():
        tokens = [part.tokens for part in arm.categories.values()]
        costs = [part.cost for part in arm.categories.values()]
        header += [f"{name}: tokens", "Cost", "Share"]
        columns += [
            [f"{count / arm.trajectories:,.0f}" for count in (*tokens, sum(tokens))],
            [money(cost / arm.trajectories, arm.cost_unit) for cost in (*costs, arm.cost)],
            [*(percent(part.share) for part in arm.categories.values()), ""],
        ]
    return Table(header, list(zip(*columns, strict=True)))
