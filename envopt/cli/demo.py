"""envopt demo"""

import click

from envopt.cli.optimize import summary
from envopt.cli.options import out_option
from envopt.cli.output import json_option, show
from envopt.cli.progress import show_progress


@click.command("demo")
@out_option
@json_option
def command(out: str | None, as_json: bool) -> None:
    """Optimize the bundled company drive and report on it, with no key and no model."""
    from envopt import api

    with show_progress() as progress:
        result = api.demo(out=out, progress=progress)
    show(result, as_json, f"{summary(result)}\n\nOpen the report: {result.run}/report/report.html")
