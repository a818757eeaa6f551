"""A whole rollout on 100,000 files against one on 100. The snapshot, taken once a run, is left out."""

import click

from benchmarks import serial
from benchmarks.network import call_offline


def measure(files: int, rollouts: int, rounds: int) -> None:
    workspaces = {size: serial.make_workspace(size) for size in (100, files)}
    times: dict[int, list[list[float]]] = {size: [] for size in workspaces}
    with serial.open_model() as model:
        for _ in range(rounds):
            for size, workspace in workspaces.items():
                times[size].append(serial.time_envopt(model, workspace, rollouts))
    _, smallest = serial.pace(times[100])
    for size, found in times.items():
        mean, median = serial.pace(found)
        click.echo(f"{size:>9,} files {mean:7.1f} ms mean {median:7.1f} ms median {median / smallest:6.2f} x")


@click.command(help=__doc__)
@click.option("--files", default=100_000, show_default=True)
@click.option("--rollouts", type=click.IntRange(5), default=200, show_default=True, help="In each round.")
@click.option("--rounds", type=click.IntRange(1), default=2, show_default=True)
def main(files: int, rollouts: int, rounds: int) -> None:
    call_offline(measure, files, rollouts, rounds)
