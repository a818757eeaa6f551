"""envopt tasks"""

from typing import TYPE_CHECKING, Any

import click

from envopt.cli.options import selection_options, settings_options
from envopt.cli.output import json_option, show, table
from envopt.cli.progress import show_progress
from envopt.core.display import counted, shorten

if TYPE_CHECKING:
    from envopt.tasks.write import Written


@click.group("tasks")
def command() -> None:
    """Check, make and import tasks."""


@command.command()
@click.argument("file")
@json_option
def check(file: str, as_json: bool) -> None:
    """Show the tasks of FILE as they are understood."""
    from envopt import api

    found = api.check_tasks(file)
    rows = [
        [task.id, shorten(task.prompt, 70), "-" if task.answer is None else shorten(str(task.answer), 30)]
        for task in found.tasks
    ]
    lines = [table(["id", "prompt", "answer"], rows), counted(len(rows), "task")]
    show(found, as_json, "\n".join(lines + [f"Note: {warning}" for warning in found.warnings]))


@command.command()
@click.argument("workspace")
@click.option("--out", required=True, metavar="FILE", help="A new .jsonl file.")
@click.option("--count", type=int, help="[default: 48]")
@click.option(
    "--agent", metavar="AGENT", help="Who writes them.  [default: no model; questions about tables]"
)
@click.option("--examples", metavar="FILE", help="Tasks to imitate. Their held-out ones are kept clear of.")
@click.option("--seed", type=int, help="[default: 0]")
@selection_options
@settings_options
@json_option
def synth(as_json: bool, **options: Any) -> None:
    """Write synthetic tasks from WORKSPACE."""
    from envopt import api

    with show_progress() as progress:
        written = api.synth_tasks(progress=progress, **options)
    _show_written(written, as_json)


@command.command("import")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--out", required=True, metavar="FILE", help="A new .jsonl file.")
@click.option("--project", metavar="TEXT", help="Only sessions in a folder with this in its path.")
@json_option
def import_(logs: tuple[str, ...], out: str, project: str | None, as_json: bool) -> None:
    """Turn the self-contained prompts in agents' logs into tasks."""
    from envopt import api

    _show_written(api.import_tasks(logs, out, project=project), as_json)


def _show_written(written: "Written", as_json: bool) -> None:
    lines = [f"Left out: {why}" for why in written.left_out]
    spent = f", for ${written.spent_usd:.2f}" if written.spent_usd else ""
    show(
        written,
        as_json,
        "\n".join([*lines, f"Wrote {counted(len(written.tasks), 'task')} to {written.file}{spent}."]),
    )
