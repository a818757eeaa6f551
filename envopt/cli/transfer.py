"""envopt transfer"""

import shlex
from typing import TYPE_CHECKING, Any

import click

from envopt.agents.flags import SettingsFlags
from envopt.cli.options import options_of, out_option
from envopt.cli.output import json_option, show, table, what_next
from envopt.cli.progress import show_progress
from envopt.core.display import counted
from envopt.optimize.flags import TransferFlags

if TYPE_CHECKING:
    from envopt.optimize.results import TransferResult


@click.command("transfer")
@click.argument("run")
@options_of(
    TransferFlags, "to", "ablate", "surface", "repeats", "judge", "control", "max_pass_drop", "cluster"
)
@options_of(SettingsFlags)
@out_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Measure the layer of RUN with other agents, on its test split."""
    from envopt import api

    with show_progress() as progress:
        result = api.transfer(progress=progress, **options)
    show(result, as_json, summary(result))


def summary(result: "TransferResult") -> str:
    from envopt.optimize.page.verdict import (
        cost_name,
        describe_comparison,
        describe_spend,
        saving_cells,
        short_claim,
    )
    from envopt.report.figures import money, percent

    rows = [
        [
            row.agent,
            row.variant,
            " → ".join(
                money(arm.cost, row.test.cost_unit) for arm in (row.test.baseline, row.test.optimized)
            ),
            *saving_cells(row.test),
            f"{percent(row.test.baseline.pass_rate)} → {percent(row.test.optimized.pass_rate)}",
            short_claim(row.test),
            cost_name(row.agent, row.test.cost_unit) if row.estimated else "metered",
        ]
        for row in result.rows
    ]
    header = ["agent", "layer", "cost a task", "over advice", "over bare", "passed", "proven", "figure"]
    verdicts = [
        "\n".join([f"{row.agent}, with the full layer:", *describe_comparison(row.test, row.agent)])
        for row in result.rows
        if row.variant == "full"
    ]
    spend = describe_spend(result, "external" if any(row.agent == "external" for row in result.rows) else "")
    run = shlex.quote(result.run)
    commands = [(f"envopt report {run}", "see the chart")]
    if dropped := sum(row.test.dropped for row in result.rows):
        commands.append((f"envopt resume {run} --budget USD", f"retry {counted(dropped, 'dropped pair')}"))
    elif any(row.test.control_left_out for row in result.rows):
        commands.append((f"envopt resume {run} --budget USD", "measure the advice alone too"))
    return "\n\n".join([table(header, rows), *verdicts, "\n".join(spend), what_next(commands)])
