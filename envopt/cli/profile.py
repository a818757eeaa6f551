"""envopt profile"""

from pathlib import Path

import click

from envopt.cli.output import json_option, show
from envopt.core.display import plain


@click.command("profile")
@click.argument("logs", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(["project", "model", "week", "harness"]),
    help="Add a table of groups.",
)
@click.option(
    "--split-at", metavar="YYYY-MM-DD", help="Set spending before this date beside that from it on."
)
@click.option(
    "--price",
    multiple=True,
    metavar="MODEL=IN,OUT[,CACHE_READ[,CACHE_WRITE]]",
    help="Dollars a million tokens.",
)
@click.option("--model", metavar="NAME", help="The model of logs that name none.")
@click.option("--out", type=click.Path(path_type=Path), help="Write the HTML page to this file or folder.")
@click.option("--redact", is_flag=True, help="Leave only figures and public names, for sharing.")
@json_option
def command(
    logs: tuple[Path, ...],
    by: tuple[str, ...],
    split_at: str | None,
    price: tuple[str, ...],
    model: str | None,
    out: Path | None,
    redact: bool,
    as_json: bool,
) -> None:
    """Show where the money went in your agents' logs, and what to fix first.

    With no LOGS, it reads those of Claude Code, Codex, OpenCode and Gemini CLI on this machine. LOGS are
    files or folders from these or mini-swe-agent, ATIF, or lists of chat messages.
    """
    from envopt import api
    from envopt.report.profile import profile_text

    result = api.profile(
        logs or None, by=by, split_at=split_at, price=price, model=model, out=out, redact=redact
    )
    show(result, as_json, "" if as_json else profile_text(result))  # Its tables would load pandas.
    if result.page:
        click.echo(plain(f"Wrote {result.page}"), err=True)
