"""envopt refresh"""

import sys
from pathlib import Path

import click

from envopt.cli.build import LISTED, describe_coverage
from envopt.cli.output import json_option, show
from envopt.cli.progress import show_build_progress


@click.command("refresh")
@click.argument("workspace", type=click.Path(path_type=Path), default=".")
@click.option("--check", is_flag=True, help="Change nothing, and exit 1 if the catalog is stale.")
@json_option
def command(workspace: Path, check: bool, as_json: bool) -> None:
    """Rebuild what changed in a workspace that has a layer applied."""
    from envopt import api

    with show_build_progress():
        result = api.refresh(workspace, check=check)
    changes = result.changes
    lines = [
        f"{kind}: {path}"
        for kind in ("new", "edited", "deleted", "reread")
        for path in getattr(changes, kind)
    ]
    if len(lines) > LISTED:
        lines[LISTED:] = [f"... and {len(lines) - LISTED:,} more"]
    if changes.rebuild:
        lines.append("No catalog of the current format was found.")
    lines += result.notes
    lines += [f"Ran: {command}" for command in result.commands]
    if result.coverage:
        lines.append(describe_coverage(result.coverage))
    lines.append("Stale: run `envopt refresh`." if result.stale else "Up to date.")
    show(result, as_json, "\n".join(lines))
    if result.stale:
        sys.exit(1)
