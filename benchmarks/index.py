"""Indexing Django's source release, and updating after one edit, beside CodeGraph and ctags.

Each is a whole command, run without a network. Processor time counts every process, and holds on a busy
machine. CodeGraph is left out unless `--codegraph` names its program, from npm's @colbymchenry/codegraph.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.data import release
from benchmarks.network import LOOPBACK_ONLY
from envopt.core.files import cache_folder

RELEASE = "Django==3.0"
EDITED = "django/db/models/query.py"
UPDATES = 3
ENVOPT = (sys.executable, "-m", "envopt")


def timed(command: list[str | Path], folder: Path) -> tuple[float, float]:
    """Seconds of the processor, and of the clock."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder.parent), "DO_NOT_TRACK": "1"}
    env["XDG_CACHE_HOME"] = str(cache_folder().parent)
    # The shell inside counts the time, since bubblewrap need not wait for its child.
    timing = ["bash", "-c", 'TIMEFORMAT="%U %S"; time "$@" >/dev/null 2>&1', "bash"]
    started = time.monotonic()
    done = subprocess.run(
        [*LOOPBACK_ONLY, *timing, *command], cwd=folder, env=env, input="", capture_output=True, text=True
    )
    if done.returncode:
        raise click.ClickException(f"{command} ended with {done.returncode}")
    return sum(map(float, done.stderr.split()[-2:])), time.monotonic() - started


@click.command(help=__doc__)
@click.option("--codegraph", type=click.Path(exists=True, resolve_path=True), help="CodeGraph's program.")
def main(codegraph: str | None) -> None:
    tools: dict[str, tuple[list, list]] = {
        "envopt": ([*ENVOPT, "build", ".", "--out", "../layer"], [*ENVOPT, "refresh", "."])
    }
    if codegraph:
        tools["CodeGraph"] = ([codegraph, "init"], [codegraph, "sync"])
    if shutil.which("ctags"):
        tools["ctags"] = (["ctags", "-R", "-f", "../tags"],) * 2
    for name, (build, update) in tools.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = shutil.copytree(release(RELEASE), Path(scratch, "django"))
            built, updates = timed(build, folder), []
            if name == "envopt":
                Path(scratch, "layer/.envopt").rename(folder / ".envopt")
            for number in range(UPDATES):
                with (folder / EDITED).open("a") as file:
                    file.write(f"\n\ndef added_{number}():\n    return {number}\n")
                updates.append(timed(update, folder))
        shown = ("{:6.2f} s CPU {:7.2f} s".format(*seconds) for seconds in (built, min(updates)))
        click.echo("{:10} index {}   update {}".format(name, *shown))
