"""What a rollout costs the coordinator's process: on its own machine, and with two workers of a cluster."""

import os
import time
from pathlib import Path
from tempfile import mkdtemp

import click

from benchmarks import serial
from benchmarks.network import call_offline


def coordinate(model: serial.Model, workspace: Path, rollouts: int, cluster: str) -> None:
    import psutil

    process = serial.start_evaluate(model, workspace, rollouts, jobs=4, cluster=cluster)
    marks = []
    for share in (0.1, 0.9):
        while len(model.times) < share * rollouts and process.poll() is None:
            time.sleep(0.01)
        marks.append(
            (len(model.times), time.perf_counter(), sum(psutil.Process(process.pid).cpu_times()[:2]))
        )
    serial.require_passes(process.communicate()[0], rollouts)
    model.take_times()
    done, seconds, cpu = (last - first for first, last in zip(*marks, strict=True))
    name = "local" if cluster == "local" else "two workers"
    click.echo(
        f"{name:12}{1000 * cpu / done:6.1f} ms of CPU a rollout {done / seconds:6.0f} rollouts a second"
    )


def measure(rollouts: int) -> None:
    from tests.rollout.clusters import Cluster

    workspace = serial.make_workspace()
    with serial.open_model() as model, Cluster(os.path.abspath(mkdtemp(dir="."))) as cluster:
        cluster.add_workers(2)
        for address in ("local", cluster.address):
            coordinate(model, workspace, rollouts, address)


@click.command(help=__doc__)
@click.option("--rollouts", type=click.IntRange(100), default=500, show_default=True)
def main(rollouts: int) -> None:
    call_offline(measure, rollouts)
