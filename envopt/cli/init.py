"""`envopt init`."""

from pathlib import Path
from typing import Any

import click

from envopt.cli.apply import describe_applied
from envopt.cli.build import describe_coverage
from envopt.cli.options import options_of
from envopt.cli.output import json_option, show
from envopt.cli.progress import show_build_progress
from envopt.rollout.flags import RolloutFlags


@click.command("init")
@click.argument("workspace", type=click.Path(path_type=Path), default=".")
@click.option(
    "--harness",
    "harnesses",
    multiple=True,
    metavar="NAME",
    help="claude-code, codex, gemini, opencode, cursor or copilot. Repeatable.  [default: those installed]",
)
@click.option("--recipe", metavar="RECIPE", help="As in `envopt build`. By default it suits the files.")
@options_of(RolloutFlags, "include", "exclude")
@click.option("--shared/--no-shared", default=None, help="Let Git see the layer, less its derived files.")
@click.option("--mcp/--no-mcp", default=None, help="Serve `ws` over MCP, for clients with no shell.")
@click.option(
    "--home/--no-home", default=None, help="Add to your own settings what subfolders need.  [default: home]"
)
@click.option(
    "--trial/--no-trial",
    default=None,
    help="Start or end a field trial, which measures the layer in your work.",
)
@json_option
def command(workspace: Path, as_json: bool, **options: Any) -> None:
    """Build a layer, apply it and wire up your agents. Needs no tasks and no key."""
    from envopt import api

    with show_build_progress():
        result = api.init(workspace, **options)
    lines = [describe_coverage(result.coverage)] if result.coverage and result.coverage.files else []
    show(result, as_json, "\n".join([*lines, *describe_applied(result)]))
