"""envopt tasks"""

import click

from envopt.cli.output import json_option, show, table
from envopt.core.display import counted, shorten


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
