"""envopt optimize"""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from envopt.cli.options import options_of, out_option
from envopt.cli.output import json_option, show, table, what_next
from envopt.cli.progress import Progress, show_progress
from envopt.core.display import counted, plain
from envopt.optimize.flags import OptimizeFlags

if TYPE_CHECKING:
    from envopt.optimize.forecast import Forecast
    from envopt.optimize.results import OptimizeResult, Step


@click.command("optimize")
@click.argument("workspace")
@click.option("--tasks", metavar="FILE", help="The tasks. Without them, synthetic ones are made.")
@click.option("--review", is_flag=True, help="Show each step's diff and figures, and ask before keeping it.")
@click.option("--dry-run", is_flag=True, help="Forecast the run, and do nothing.")
@options_of(OptimizeFlags)
@out_option
@json_option
def command(as_json: bool, dry_run: bool, review: bool, out: str | None, **options: Any) -> None:
    """Find a layer that makes an agent cheaper in WORKSPACE, and test it on unseen tasks."""
    from envopt import api

    if dry_run:
        forecast = api.forecast_optimize(**options)
        show(forecast, as_json, describe_forecast(forecast))
        return
    with show_progress() as progress:
        reviewer = partial(ask_to_keep, progress) if review else None
        result = api.optimize(out=out, progress=progress, reviewer=reviewer, **options)
    show(result, as_json, summary(result))


def ask_to_keep(progress: Progress, step: "Step", diff: str) -> bool:
    findings = [f"Audit: {finding}" for finding in step.findings]
    lines = [diff, step.notes, *findings, f"Step {step.step}: {step.reason}"]
    with progress.paused():
        click.echo(plain("\n".join(lines)), err=True)
        return click.confirm("Keep this step?", err=True)


def summary(result: "OptimizeResult") -> str:
    from envopt.optimize.page.verdict import next_commands

    return f"{describe_outcome(result)}\n\n{what_next(next_commands(result))}"


def describe_outcome(result: "OptimizeResult") -> str:
    from envopt.optimize.page import verdict
    from envopt.report import figures

    names = [
        verdict.cost_name(result.target, result.cost_unit),
        verdict.pass_name(result.target, result.verified),
    ]
    rows = [
        [
            step.step,
            step.decision,
            figures.money(step.cost, result.cost_unit),
            figures.percent(step.pass_rate),
        ]
        for step in (result.baseline, *result.steps)
    ]
    steps = table(["step", "decision", *names], rows)
    return "\n".join(["On validation:", steps, "", *verdict.describe_optimize(result)])


def describe_forecast(forecast: "Forecast") -> str:
    def span(bounds: tuple[float, float], form: str) -> str:
        return " to ".join(dict.fromkeys(form.format(bound) for bound in bounds))

    lines = [f"{name}: {counted(len(ids), 'task')} ({_some(ids)})" for name, ids in forecast.splits.items()]
    lines += [
        f"Batches of train: {', '.join(str(len(batch)) for batch in forecast.batches) or 'none'}",
        f"Rollouts: {span(forecast.rollouts, '{:,}')}",
        f"Forecast, for typical rollouts: {span(forecast.usd, '${:,.2f}')}, "
        f"{span(forecast.hours, '{:.2f}')} hours",
    ]
    for name, smallest in (("Validation", forecast.validation), ("The test", forecast.test)):
        lines.append(
            f"{name} can detect a saving of {smallest.saving:.0%} "
            f"and a loss of {100 * smallest.pass_loss:.0f} points, at typical noise."
        )
    return "\n".join(lines)


def _some(ids: tuple[str, ...]) -> str:
    return ", ".join(ids[:8]) + (", ..." if len(ids) > 8 else "")
