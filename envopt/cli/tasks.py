"""envopt tasks"""

from typing import TYPE_CHECKING, Any

import click

from envopt.cli.options import options_of
from envopt.cli.output import json_option, show, table
from envopt.cli.progress import show_progress
from envopt.core.display import counted, shorten
from envopt.optimize.flags import GitFlags, SynthFlags

if TYPE_CHECKING:
    from envopt.tasks.write import Written


@click.group("tasks")
def command() -> None:
    """Check, make and import tasks."""


@command.command()
@click.argument("file")
@json_option
def check(file: str, as_json: bool) -> None:
    """Show the tasks of FILE, or of a folder of Harbor tasks, as they are understood."""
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
@click.option("--examples", metavar="FILE", help="Tasks to imitate. Their held-out ones are kept clear of.")
@options_of(SynthFlags)
@json_option
def synth(as_json: bool, **options: Any) -> None:
    """Write synthetic tasks from WORKSPACE."""
    from envopt import api

    with show_progress() as progress:
        written = api.synth_tasks(progress=progress, **options)
    _show_written(written, as_json)


@command.command("import")
@click.argument("paths", metavar="LOG... | --git REPOSITORY", nargs=-1)
@click.option("--out", required=True, metavar="FILE", help="A new .jsonl file.")
@click.option("--project", metavar="TEXT", help="Of logs: only sessions in a folder with this in its path.")
@click.option("--git", is_flag=True, help="Make tasks from a repository's past fixes.")
@options_of(GitFlags)
@json_option
def import_(
    paths: tuple[str, ...], out: str, project: str | None, git: bool, as_json: bool, **options: Any
) -> None:
    """Turn the self-contained prompts in agents' logs, or a repository's past fixes, into tasks."""
    from envopt import api

    if git and (len(paths) > 1 or project):
        raise click.UsageError("--git takes one repository, and no --project")
    if not git and (not paths or any(options[name] for name in ("count", "check"))):
        raise click.UsageError("name the logs to read, or give --git for a repository's past fixes")
    if git:
        _show_written(api.import_fixes(paths[0] if paths else ".", out, **options), as_json)
    else:
        _show_written(api.import_tasks(paths, out, project=project), as_json)


def _show_written(written: "Written", as_json: bool) -> None:
    lines = [f"Left out: {why}" for why in written.left_out]
    spent = f", for ${written.spent_usd:.2f}" if written.spent_usd else ""
    lines.append(f"Wrote {counted(len(written.tasks), 'task')} to {written.file}{spent}.")
    if written.ref:
        lines.append(f"Their patches apply to one commit: run them with --ref {written.ref[:12]}")
    show(written, as_json, "\n".join(lines))
