"""envopt tasks"""

from typing import TYPE_CHECKING, Any

import click

from envopt.cli.options import options_of
from envopt.cli.output import json_option, show, table
from envopt.cli.progress import show_progress
from envopt.core.display import counted, shorten
from envopt.optimize.flags import GitFlags, SynthFlags
from envopt.rollout.flags import RolloutFlags

if TYPE_CHECKING:
    from envopt.tasks.write import Written

RUN_OPTIONS = ("jobs", "sandbox", "tool", "image", "memory", "allow_host", "allow_unisolated",
               "include", "exclude", "scope", "ref")  # fmt: skip


@click.group("tasks")
def command() -> None:
    """Check, make and import tasks."""


@command.command()
@click.argument("file")
@click.argument("workspace", default=".")
@click.option("--run", is_flag=True, help="Confirm that each check fails untouched and passes its solution.")
@click.option("--keep", metavar="FILE", help="With --run: a new .jsonl file for the tasks with no fault.")
@options_of(RolloutFlags, *RUN_OPTIONS)
@json_option
def check(file: str, workspace: str, run: bool, as_json: bool, **options: Any) -> None:
    """Show the tasks of FILE, or of a folder, as they are understood. --run tries them on WORKSPACE."""
    from envopt import api

    if options["keep"] and not run:
        raise click.UsageError("--keep needs --run")
    with show_progress() as progress:
        tried = api.confirm_tasks(file, workspace, progress=progress, **options) if run else None
    found = tried or api.check_tasks(file)
    rows = [
        [task.id, shorten(task.prompt, 70), "-" if task.answer is None else shorten(str(task.answer), 30)]
        for task in found.tasks
    ]
    lines = [table(["id", "prompt", "answer"], rows), counted(len(rows), "task")]
    lines += [f"Note: {warning}" for warning in found.warnings]
    if tried:
        lines += [f"{fault.task}: {fault.problem}" for fault in tried.faults] or ["No check has a fault."]
    show(found, as_json, "\n".join(lines))
    if tried and tried.faults:
        raise click.ClickException(f"the check cannot be trusted in {counted(len(tried.faults), 'task')}")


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
    if not git and (
        not paths or any(options[name] for name in ("count", "max_lines", "show_tests", "check"))
    ):
        raise click.UsageError("name the logs to read, or give --git for a repository's past fixes")
    if git:
        with show_progress() as progress:
            written = api.import_fixes(paths[0] if paths else ".", out, progress=progress.say, **options)
        _show_written(written, as_json)
    else:
        _show_written(api.import_tasks(paths, out, project=project), as_json)


def _show_written(written: "Written", as_json: bool) -> None:
    lines = [f"Left out: {why}" for why in written.left_out]
    spent = f", for ${written.spent_usd:.2f}" if written.spent_usd else ""
    lines.append(f"Wrote {counted(len(written.tasks), 'task')} to {written.file}{spent}.")
    if written.ref:
        lines.append(f"Their patches apply to one commit: run them with --ref {written.ref[:12]}")
    show(written, as_json, "\n".join(lines))
