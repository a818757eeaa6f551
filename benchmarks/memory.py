"""The memory and open files of one `envopt evaluate`, over 10,000 rollouts. Linux only."""

import os
import time
from pathlib import Path

import click

from benchmarks import serial
from benchmarks.network import call_offline

SHARES = (0.1, 0.25, 0.5, 0.75, 0.99)


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) * 1024 / 1e6


def measure(rollouts: int, jobs: int) -> None:
    samples: dict[int, float] = {}
    with serial.open_model() as model:
        process = serial.start_evaluate(model, serial.make_workspace(), rollouts, jobs)
        for share in SHARES:
            while len(model.times) < share * rollouts and process.poll() is None:
                time.sleep(0.02)
            done, descriptors = len(model.times), len(os.listdir(f"/proc/{process.pid}/fd"))
            samples[done] = resident_megabytes(process.pid)
            click.echo(f"after {done:>7,} rollouts {samples[done]:7.1f} MB {descriptors:5} open files")
        serial.require_passes(process.stdout.read(), rollouts)
        usage, times = os.wait4(process.pid, 0)[2], model.take_times()
    first, last = min(samples), max(samples)
    growth = (samples[last] - samples[first]) / (last - first)
    click.echo(f"growth {growth * 1000:.2f} kB a rollout; peak {usage.ru_maxrss * 1024 / 1e6:.1f} MB")
    click.echo(f"{rollouts / (times[-1] - times[0]):.0f} rollouts a second with --jobs {jobs}")
    [run] = Path().glob("*/run")
    stored = sum(path.stat().st_size for path in run.rglob("*") if path.is_file())
    click.echo(f"the run folder holds {stored / rollouts / 1000:.1f} kB a rollout")


@click.command(help=__doc__)
@click.option("--rollouts", type=click.IntRange(500), default=10_000, show_default=True)
@click.option("--jobs", default=4, show_default=True)
def main(rollouts: int, jobs: int) -> None:
    call_offline(measure, rollouts, jobs)
