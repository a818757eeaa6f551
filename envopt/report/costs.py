"""Breakdowns as tables and charts."""

from collections.abc import Mapping, Sequence
from functools import partial

from envopt.analysis.breakdown import CATEGORIES, WASTE, Breakdown, Carried, Shares
from envopt.core.display import counted, shorten
from envopt.core.values import CostUnit
from envopt.report.charts import bars_chart
from envopt.report.content import Aliases
from envopt.report.document import Block, Chart, Column, Fold, Table, Text
from envopt.report.figures import money, percent, whole

TITLE = "Where the cost goes"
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


def method_note(breakdown: Breakdown, notes: Sequence[str] = ()) -> Text:
    how = "The provider's totals are shared out by token counts, so the parts add up to the bill."
    if breakdown.cost_unit == "reference":
        how = "Estimated from transcripts: a token costs 0.1 in context, 1.25 as new input and 5 as output."
    return Text(" ".join([how, f"Token counter: {breakdown.counter}.", *notes]), aside=True)


def breakdown_blocks(
    arms: Mapping[str, Breakdown], cost_name: str, each: str = "rollout", *, mean: bool = True
) -> list[Block]:
    """The categories of the arms side by side, and then what each arm read. `each` names a trajectory."""
    first_name, first = next(iter(arms.items()))
    among = {name: arm.trajectories if mean else 1 for name, arm in arms.items()}
    bars = {name: [part.cost / among[name] for part in arm.categories.values()] for name, arm in arms.items()}
    draw = partial(bars_chart, list(CATEGORIES.values()), bars, first.cost_unit)
    figure = f"Mean {cost_name} per {each}" if mean else f"Total {cost_name}"
    blocks: list[Block] = [
        Chart(f"{figure}, by category.", draw),
        _categories(arms, among, f"Mean per {each}" if mean else "In all"),
    ]
    if first.files:
        dearest = first.files[0]
        blocks.append(
            Text(f"{first_name}: reading {dearest.name} is {percent(dearest.share)} of the {cost_name}.")
        )
    for name, arm in arms.items():
        tables = carried_tables(arm, _NAMED) + ([waste_table(arm)] if arm.waste else [])
        if tables:
            note = Text(f"{CARRIED_NOTE} These are sums over {counted(arm.trajectories, each)}.", aside=True)
            blocks.append(Fold(f"{name}: by file, command and tool, and what was wasted", [note, *tables]))
    return blocks


def redact_breakdown(breakdown: Breakdown, alias: Aliases) -> Breakdown:
    def renamed(kind: str, rows: Sequence[Carried]) -> tuple[Carried, ...]:
        return tuple(row.model_copy(update={"name": alias(kind, row.name)}) for row in rows)

    return breakdown.model_copy(
        update={
            "files": renamed("file", breakdown.files),
            "commands": renamed("command", breakdown.commands),
            "tools": renamed("tool", breakdown.tools),
            "waste": tuple(waste.model_copy(update={"examples": ()}) for waste in breakdown.waste),
        }
    )


def _categories(arms: Mapping[str, Breakdown], among: Mapping[str, int], heading: str) -> Table:
    import pandas as pd

    frame = pd.DataFrame({"title": [*CATEGORIES.values(), "Total"]})
    columns: list[Column] = [(heading, "title", str)]
    for name, arm in arms.items():
        parts = arm.to_frame()
        means = parts[["tokens", "cost"]] / among[name]
        means.loc[len(means)] = means.sum()
        frame = frame.join(means.join(parts["share"]).add_prefix(name))
        columns += [
            (f"{name}: tokens", f"{name}tokens", whole),
            ("Cost", f"{name}cost", partial(money, unit=arm.cost_unit)),
            ("Share", f"{name}share", lambda share: "" if share is None else percent(share)),
        ]
    return Table.of(frame, *columns)
