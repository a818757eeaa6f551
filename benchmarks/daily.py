"""What the hook adds to a prompt, against a bare Python; how soon `ws` sees an edit, against `refresh`."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.data import data_option, unpack

ENVOPT = (sys.executable, "-m", "envopt")
TASK = "In the latest survey, what share of customers in each state were satisfied with the price?"


def run(*command: str | Path, given: str = "") -> None:
    said = subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout
    if "STALE" in said:
        raise click.ClickException(f"{command} gave a stale answer")


def report(title: str, action: Callable[[int], None], times: int) -> None:
    walls, cpus = [], []
    for number in range(times):
        start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        action(number)
        walls.append(time.perf_counter() - start)
        cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used)
    wall, cpu = (1000 * statistics.median(values) for values in (walls, cpus))
    click.echo(f"{title}: {wall:.0f} ms ({cpu:.0f} ms of CPU), median of {times}")


def measure(workspace: Path, task: str) -> None:
    """Of a workspace that `init` has set up."""
    suffix = ".py" if (workspace / ".envopt/code.db").exists() else ".csv"
    files = [path for path in workspace.rglob(f"*{suffix}") if ".envopt" not in path.parts]
    edited = min(files, key=lambda path: (abs(path.stat().st_size - 50_000), path))

    def prompt(text: str, number: int) -> None:
        event = {"prompt": text, "session_id": f"{os.getpid()}-{number}", "cwd": str(workspace)}
        run(sys.executable, workspace / ".envopt/hook.py", "claude-code", given=json.dumps(event))

    def after_edit(*command: str | Path) -> None:
        with edited.open("a") as file:
            file.write("\n" + ("# edited" if suffix == ".py" else edited.read_text().splitlines()[-1]) + "\n")
        run(*command)

    query = (sys.executable, workspace / ".envopt/ws", "sql", "SELECT 1")
    report("Python alone", lambda _: run(sys.executable, "-c", "pass"), 5)
    report("The hook, for a new task", lambda number: prompt(task, number), 5)
    report("The hook, for a follow-up", lambda number: prompt("ok, go on", number), 5)
    report("ws after one edit", lambda _: after_edit(*query), 3)
    report("refresh after one edit", lambda _: after_edit(*ENVOPT, "refresh", workspace), 3)


@click.command(help=__doc__)
@data_option
@click.option(
    "--folder", type=click.Path(path_type=Path), help="Copy this, such as a repository, and not newsroom."
)
@click.option("--task", default=TASK, help="The prompt to brief.")
def main(data: Path, folder: Path | None, task: str) -> None:
    os.environ["ENVOPT_UPDATE_SECONDS"] = "600"
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(shutil.copytree(folder or unpack(data, "newsroom"), Path(scratch, "workspace")))
        run(*ENVOPT, "init", workspace, "--harness", "claude-code", "--no-home")
        measure(workspace, task)
