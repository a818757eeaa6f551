"""envopt resume"""

import importlib
from functools import partial
from typing import Any

import click

from envopt.cli.optimize import ask_to_keep
from envopt.cli.options import options_of
from envopt.cli.output import json_option, show
from envopt.cli.progress import show_progress
from envopt.research.flags import GradeFlags, LimitFlags
from envopt.rollout.flags import RolloutFlags


@click.command("resume")
@click.argument("run")
@click.option(
    "--budget", type=float, metavar="USD", help="A new cap on the whole run, with what it has spent."
)
@options_of(RolloutFlags, "cluster", "jobs", defaults=False)
@options_of(LimitFlags, defaults=False)
@options_of(GradeFlags, "grade_time", defaults=False)
@json_option
def command(run: str, as_json: bool, **changes: Any) -> None:
    """Carry on with RUN, paying for nothing that it has finished. Options after --jobs are for research."""
    from envopt import api

    with show_progress() as progress:
        result = api.resume(run, progress=progress, reviewer=partial(ask_to_keep, progress), **changes)
    summary = importlib.import_module(f"envopt.cli.{api.pipeline_of(run)}").summary
    show(result, as_json, summary(result))
