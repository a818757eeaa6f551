"""Breakdowns as tables and charts."""

from collections.abc import Mapping
from functools import partial

from envopt.analysis.breakdown import CATEGORIES, WASTE, Breakdown, Shares
from envopt.core.display import shorten
from envopt.core.values import CostUnit
from envopt.report.charts import bars_chart
from envopt.report.document import Block, Chart, Column, Fold, Table, Text
from envopt.report.figures import money, percent, whole

CARRIED_NOTE = (
    "Each tool result is charged for the call that first read it and every later call that carried it."
)
_NAMED = 10


def cost_columns(unit: CostUnit) -> list[Column]:
    return [("Cost", "cost", partial(money, unit=unit)), ("Share", "share", percent)]


def carried_tables(shares: Shares, rows: int) -> list[Table]:
    """The files, commands and tools whose results cost most."""
    figures = [("Calls", "calls", whole), ("Tokens", "tokens", whole), *cost_columns(shares.cost_unit)]
    frames = {title: shares.to_frame(f"{title.lower()}s").head(rows) for title in ("File", "Command", "Tool")}
    return [Table.of(frame, (title, "name", str), *figures) for title, frame in frames.items() if len(frame)]


def waste_table(shares: Shares) -> Table:
    return Table.of(
        shares.to_frame("waste"),
        ("Waste", "kind", WASTE.__getitem__),
        ("The dearest", "examples", lambda examples: shorten(examples[0]["name"], 100) if examples else ""),
        ("Calls", "calls", whole),
        *cost_columns(shares.cost_unit),
        labels=2,
    )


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
        tables = carried_tables(arm, _NAMED) + ([waste_table(arm)] if arm.waste else [])
        if tables:
            note = Text(f"{CARRIED_NOTE} These are sums over {arm.trajectories:,} rollouts.", aside=True)
            blocks.append(Fold(f"{name}: by file, command and tool, and what was wasted", [note, *tables]))
    return blocks


def _categories(arms: Mapping[str, Breakdown]) -> Table:
    import pandas as pd

    frame = pd.DataFrame({"title": [*CATEGORIES.values(), "Total"]})
    columns: list[Column] = [("A rollout's mean", "title", str)]
    for name, arm in arms.items():
        parts = arm.to_frame()
        means = parts[["tokens", "cost"]] / arm.trajectories
        means.loc[len(means)] = means.sum()
        frame = frame.join(means.join(parts["share"]).add_prefix(name))
        columns += [
            (f"{name}: tokens", f"{name}tokens", whole),
            ("Cost", f"{name}cost", partial(money, unit=arm.cost_unit)),
            ("Share", f"{name}share", lambda share: "" if share is None else percent(share)),
        ]
    return Table.of(frame, *columns)
