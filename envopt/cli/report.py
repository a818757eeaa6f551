"""envopt report"""

from pathlib import Path

import click

from envopt.cli.output import json_option, show


@click.command("report")
@click.argument("run", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A folder for all formats (default: RUN/report), or one .html, .md, .json or .csv file.",
)
@click.option("--redact", is_flag=True, help="Leave only figures and the agents' names, for sharing.")
@json_option
def command(run: Path, out: Path | None, redact: bool, as_json: bool) -> None:
    """Summarize a run, and write it as an HTML page, Markdown, JSON and CSV."""
    from envopt import api

    result = api.report(run, out=out, redact=redact)
    show(
        result, as_json, "\n".join([result.summary, "", *(f"Wrote {path}" for path in result.files.values())])
    )
