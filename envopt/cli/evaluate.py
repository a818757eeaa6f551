"""envopt evaluate"""

from typing import TYPE_CHECKING, Any

import click

from envopt.cli.options import options_of, out_option
from envopt.cli.output import json_option, show, table
from envopt.cli.progress import show_progress
from envopt.core.display import shorten
from envopt.optimize.flags import EvaluateFlags

if TYPE_CHECKING:
    from envopt.optimize.results import EvaluateResult


@click.command("evaluate")
@click.argument("workspace")
@click.option("--tasks", metavar="FILE", required=True, help="The tasks.")
@click.option("--layer", metavar="LAYER", help="A layer, or a run.  [default: the bare workspace]")
@options_of(EvaluateFlags)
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
