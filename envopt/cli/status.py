"""`envopt status`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from envopt.cli.output import json_option, show, table
from envopt.core.display import counted

if TYPE_CHECKING:
    from envopt.runs.status import Status


@click.command("status")
@click.argument("workspace", type=click.Path(path_type=Path), default=".")
@click.option(
    "--export", type=click.Path(path_type=Path), help="Write the field trial's figures to this file."
)
@click.option(
    "--pool",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Add teammates' figures: a file or a folder.",
)
@json_option
def command(workspace: Path, export: Path | None, pool: tuple[Path, ...], as_json: bool) -> None:
    """Say what is installed for which agent, whether it is fresh and used, and what to fix."""
    from envopt import api

    result = api.status(workspace, export=export, pool=pool)
    lines = _installed(result) if result.installed else [f"No layer is applied to {result.workspace}."]
    if result.trial:
        from envopt.cli.field_trial import describe_trial

        lines += describe_trial(result.trial)
    lines += [f"Wrote {export}, which holds only costs."] if export else []
    show(result, as_json, "\n".join([*lines, *(f"To do: {fix}" for fix in result.fixes)]))


def _installed(result: "Status") -> list[str]:
    states = {None: "has no catalog", True: "is up to date", False: "is stale"}
    state = "is being updated" if result.updating else states[result.fresh]
    rows = [
        [
            one.harness,
            one.guide or "-",
            one.hook or "-",
            one.permissions or "-",
            one.mcp or "-",
            _when(one.last_fired) if one.hook else "-",
        ]
        for one in result.agents
    ]
    use = result.use
    took = f", in a median of {use.hook_ms:.0f} ms" if use.hook_ms is not None else ""
    verbs = ", ".join(f"{verb} {count:,}" for verb, count in (use.ws_verbs or {}).items())
    return [
        f"The layer in {result.workspace} {state}.",
        "",
        table(["agent", "guide", "hook", "allow rule", "MCP", "hook last fired"], rows),
        "",
        f"The hook gave {counted(use.briefs, 'brief')} for {counted(use.prompts, 'prompt')} "
        f"in {counted(use.conversations, 'conversation')}{took}.",
        f"`ws` had {counted(use.ws_calls, 'call')}" + (f": {verbs}." if verbs else "."),
    ]


def _when(time: datetime | None) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}" if time else "never"
