"""`build` against markitdown on the same files; its memory and growth; `refresh`; and `ws` calls."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.data import data_option, unpack

PEER = "markitdown[docx,pdf,pptx,xlsx,xls]"
CONVERT = """
import pathlib, sys
from markitdown import MarkItDown
converter, failed = MarkItDown(), 0
for path in sorted(pathlib.Path(sys.argv[1]).rglob("*")):
    try:
        path.is_file() and converter.convert(path).markdown
    except Exception:
        failed += 1
print(f"markitdown failed on {failed} files")
"""
ENVOPT = (sys.executable, "-m", "envopt")


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of the largest single process."""

    def __str__(self) -> str:
        return (
            f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), largest process {self.megabytes:.0f} MB"
        )


def measure(*command: str | Path, quiet: bool = True) -> Measured:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL if quiet else None) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{command} failed")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Measured(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)


def peer_python() -> Path:
    from envopt.core.files import cache_folder

    folder = cache_folder() / "benchmarks" / "markitdown"
    python = folder / "bin" / "python"
    if not (folder / "bin" / "markitdown").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PEER], check=True)
    return python


def median_ms(*arguments: str | Path) -> float:
    return 1000 * statistics.median(measure(sys.executable, *arguments).seconds for _ in range(9))


def time_daily_use(workspace: Path) -> None:
    edited = min(workspace.rglob("*.csv"), key=lambda path: (abs(path.stat().st_size - 50_000), path))
    with edited.open("a") as file:
        file.write("\n" + edited.read_text(errors="replace").splitlines()[-1] + "\n")
    click.echo(f"refresh after one edit: {measure(*ENVOPT, 'refresh', workspace)}")
    calls = {
        "find": "In the latest survey, what share of customers in each state were satisfied with the price?",
        "sql": "SELECT count(*) FROM sqlite_master",
        "read": str(edited.relative_to(workspace)),
        "tables": "--json",
    }
    ws = workspace / ".envopt/ws"
    for verb, argument in calls.items():
        click.echo(f"ws {verb}: {median_ms(ws, verb, argument):.0f} ms, median of 9")
    shutil.rmtree(workspace / ".envopt/wslib/__pycache__")
    click.echo(f"ws find with no bytecode, as in a sandbox: {median_ms(ws, 'find', calls['find']):.0f} ms")
    click.echo(f"Python alone: {median_ms('-c', 'pass'):.0f} ms")


@click.command(help=__doc__)
@data_option
@click.option("--workspace", "name", type=click.Choice(["newsroom", "office"]), default="newsroom")
@click.option(
    "--peer/--no-peer", default=True, help="Install markitdown in a cached virtualenv, and time it."
)
@click.option(
    "--times", default=10, show_default=True, help="Copies of the files for the growth test; 1 skips it."
)
def main(data: Path, name: str, peer: bool, times: int) -> None:
    original = unpack(data, name)
    with tempfile.TemporaryDirectory() as scratch:
        workspace, layer, many = (Path(scratch, part) for part in ("workspace", "layer", "many"))
        shutil.copytree(original, workspace)
        once = measure(*ENVOPT, "build", workspace, "--out", layer)
        click.echo(f"build: {once}")
        measure(*ENVOPT, "apply", layer, workspace)
        time_daily_use(workspace)
        if peer:
            theirs = measure(peer_python(), "-W", "ignore", "-c", CONVERT, original, quiet=False)
            click.echo(f"markitdown: {theirs}; build takes {once.seconds / theirs.seconds:.2f} of its time")
        if times > 1:
            for copy in range(times):
                # No digits in the names, or the copies would be merged as dated ones.
                shutil.copytree(original, many / f"{'x' * (copy + 1)}_copy")
            grown = measure(*ENVOPT, "build", many, "--out", layer)
            longer, larger = grown.seconds / once.seconds, grown.megabytes / once.megabytes
            click.echo(f"{times}x the files: {grown}; {longer:.1f}x the time, {larger:.1f}x the memory")
