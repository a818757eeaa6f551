"""envopt evaluate"""

from typing import TYPE_CHECKING, Any

import click

from envopt.cli.options import comparison_options, out_option, rollout_options, settings_options
from envopt.cli.output import json_option, show, table
from envopt.cli.progress import show_progress
from envopt.core.display import shorten

if TYPE_CHECKING:
    from envopt.optimize.results import EvaluateResult


def _fraction(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise click.BadParameter("write it as 0.2 or 20%") from None


@click.command("evaluate")
@click.argument("workspace")
@click.option("--tasks", metavar="FILE", required=True, help="The tasks.")
@click.option("--layer", metavar="LAYER", help="A layer, or a run.  [default: the bare workspace]")
@click.option("--split", type=click.Choice(["train", "validation", "test"]), help="Only these tasks.")
@click.option("--repeats", type=int, help="Of each task.  [default: 1]")
@click.option("--compare", is_flag=True, help="Measure the bare workspace too, interleaved.")
@click.option(
    "--fail-under-saving",
    metavar="SHARE",
    callback=_fraction,
    help="Compare, and exit 1 below this (0.2 or 20%).",
)
@comparison_options(control=False)
@rollout_options
@settings_options
@out_option
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Measure an agent's cost and pass rate in WORKSPACE."""
    from envopt import api

    with show_progress() as progress:
        result = api.evaluate(progress=progress, **options)
    show(result, as_json, summary(result))
    if result.shortfall:
        raise click.ClickException(result.shortfall)


def summary(result: "EvaluateResult") -> str:
    from envopt.optimize.page import verdict
    from envopt.report import figures

    marks = {True: "yes", False: "no", None: "-"}
    rows = [
        [
            r.task,
            r.status,
            marks[r.passed],
            figures.money(r.cost, result.cost_unit),
            "" if r.passed else shorten(r.detail, 90),
        ]
        for r in result.rollouts
    ]
    lines = [*verdict.describe_evaluate(result), f"Run: {result.run}"]
    return "\n".join([table(["task", "status", "passed", "cost", ""], rows), "", *lines])
