"""`envopt apply`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from envopt.cli.output import json_option, show
from envopt.core.display import counted, shorten

if TYPE_CHECKING:
    from envopt.workspace.apply import Applied


@click.command("apply")
@click.argument("layer", type=click.Path(path_type=Path), required=False)
@click.argument("workspace", type=click.Path(path_type=Path), required=False)
@click.option("--undo", is_flag=True, help="Take the layer out of WORKSPACE or this folder. Edits stay.")
@click.option(
    "--to",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write a copy of the workspace under the layer instead.",
)
@click.option(
    "--hook/--no-hook", default=None, help="Deliver the brief with each task, where the harness has hooks."
)
@click.option(
    "--mcp/--no-mcp", default=None, help="Serve the workspace's services through the layer's tool wrappers."
)
@click.option(
    "--shared/--no-shared",
    default=None,
    help="Make the layer a recipe to commit, with its derived files ignored.",
)
@click.option(
    "--harness",
    "harnesses",
    multiple=True,
    metavar="NAME",
    help="Set up only claude-code, codex, gemini, opencode, cursor or copilot. Repeatable.",
)
@click.option("--ws-mcp/--no-ws-mcp", default=None, help="Serve `ws` over MCP, for clients with no shell.")
@click.option("--home/--no-home", default=None, help="Add to your own settings what subfolders need.")
@json_option
def command(layer: Path | None, workspace: Path | None, undo: bool, as_json: bool, **options: Any) -> None:
    """Install a layer in WORKSPACE for daily use. LAYER may be a run. Earlier choices and edits stay."""
    if workspace is None and not undo:
        raise click.UsageError("name the layer or the run, and then the workspace")
    from envopt import api

    result = api.apply(layer, workspace or layer or Path(), undo=undo, **options)
    lines = _undone(result) if undo else describe_applied(result, options["to"] is not None)
    show(result, as_json, "\n".join(lines))


def describe_applied(result: "Applied", is_copy: bool = False) -> list[str]:
    folder = shlex.quote(result.workspace)
    lines = [f"Applied the layer to {result.workspace}: {counted(len(result.added), 'file')} added."]
    for label, paths in (
        ("Guide in", result.guides),
        ("Brief hook in", result.hooks),
        ("Reading verbs of ws allowed in", result.permissions),
        ("For subfolders and worktrees, this workspace's entries in", result.home),
        ("MCP server in", result.mcp),
        ("Replaced", result.replaced),
        ("Deleted", result.deleted),
    ):
        if paths:
            lines.append(f"{label}: {shorten(', '.join(paths), 300)}")
    lines += [f"Calls of the tool {name} now run: {command}" for name, command in result.wrappers]
    if result.wrappers:
        lines.append("An agent here starts the services outside any sandbox, and its writes are real.")
    lines += result.notes
    if result.shared:
        lines.append("Commit these changes with .envopt/; each checkout then runs `envopt init` once.")
    if not is_copy:
        lines += [f"To do: {step}" for step in result.steps]
        lines.append(f"To restore every original: envopt apply --undo {folder}")
    return lines


def _undone(result: "Applied") -> list[str]:
    if not (result.restored or result.deleted or result.home):
        return [f"No layer is applied to {result.workspace}.", *result.notes]
    counts = f"{counted(len(result.deleted), 'file')} removed, {len(result.restored)} restored"
    home = [f"Took its entries out of {', '.join(result.home)}."] * bool(result.home)
    return [f"Took the layer out of {result.workspace}: {counts}.", *home, *result.notes]
