"""envopt profile"""

from pathlib import Path

import click

from envopt.cli.output import json_option, show


@click.command("profile")
@click.argument("logs", nargs=-1, required=True, type=click.Path(path_type=Path))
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
@json_option
def command(
    logs: tuple[Path, ...],
    by: tuple[str, ...],
    split_at: str | None,
    price: tuple[str, ...],
    model: str | None,
    as_json: bool,
) -> None:
    """Show where the money went in logs that you already have.

    LOGS are files or folders from Claude Code (~/.claude/projects), Codex (~/.codex/sessions), OpenCode
    (~/.local/share/opencode), Gemini CLI (~/.gemini/tmp) or mini-swe-agent, ATIF, or lists of chat messages.
    """
    from envopt import api
    from envopt.report.profile import profile_text

    result = api.profile(logs, by=by, split_at=split_at, price=price, model=model)
    show(result, as_json, profile_text(result))
