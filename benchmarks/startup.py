"""`envopt --help`, beside a Python that only imports click."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

import click

CASES = {
    "python -c 'import click'": [sys.executable, "-c", "import click"],
    "envopt --help": [sys.executable, "-m", "envopt", "--help"],
    "envopt optimize --help": [sys.executable, "-m", "envopt", "optimize", "--help"],
}


def run_once(command: list[str], bytecode: str) -> tuple[float, float]:
    """Wall and CPU seconds."""
    env = {"PATH": os.environ["PATH"], "PYTHONPYCACHEPREFIX": bytecode}
    started, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(1), default=15, show_default=True)
def main(rounds: int) -> None:
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in CASES}
    with tempfile.TemporaryDirectory() as bytecode:
        for _ in range(rounds + 1):
            for name, command in CASES.items():
                times[name].append(run_once(command, bytecode))
    for name, found in times.items():
        # The first round compiles bytecode, as an installer would have.
        wall, cpu = (1000 * statistics.median(column) for column in zip(*found[1:], strict=True))
        click.echo(f"{name:28}{wall:7.0f} ms {cpu:7.0f} ms CPU")
