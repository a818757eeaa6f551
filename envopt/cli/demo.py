"""envopt demo"""

import click

from envopt.cli.optimize import describe_outcome
from envopt.cli.options import out_option
from envopt.cli.output import json_option, show, what_next
from envopt.cli.progress import show_progress


@click.command("demo")
@out_option
@json_option
def command(out: str | None, as_json: bool) -> None:
    """Optimize the bundled company drive and report on it, with no key and no model."""
    from envopt import api

    with show_progress() as progress:
        result = api.demo(out=out, progress=progress)
    commands = [
        ("envopt optimize FOLDER --tasks FILE", "the same for your own folder; the tasks are optional"),
        ("envopt doctor", "see what this machine needs to measure a real agent"),
    ]
    page = f"Open the report: {result.run}/report/report.html"
    show(result, as_json, "\n\n".join([describe_outcome(result), page, what_next(commands)]))
