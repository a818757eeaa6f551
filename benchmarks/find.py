"""How often `ws find`, given a task's prompt as it stands, has an evidence file among its first sources."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.data import data_option, unpack


def with_layer(workspace: Path, folder: Path) -> Path:
    """A copy of the workspace with its compiled layer laid over it."""
    import shutil

    from envopt import api

    copy = shutil.copytree(workspace, folder / "workspace")
    api.build(copy, folder / "layer")
    (folder / "layer/.envopt").rename(copy / ".envopt")
    return copy


def ws(workspace: Path, *arguments: str) -> str:
    command = [sys.executable, str(workspace / ".envopt/ws"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def measure(workspace: Path, tasks: list[dict]) -> str:
    from envopt.compiler.programs.ws.words import tokens

    places, briefs = [], []
    for task in tasks:
        sources = [
            result["source"]
            for result in json.loads(ws(workspace, "find", task["prompt"], "--json"))["results"]
        ]
        places.append(next((at for at, source in enumerate(sources, 1) if source in task["evidence"]), 99))
        briefs.append(tokens(ws(workspace, "brief", task["prompt"])))
    first, top = (sum(place <= most for place in places) for most in (1, 3))
    return (
        f"top 3: {top}/{len(tasks)} ({top / len(tasks):.0%}), first: {first}/{len(tasks)}, "
        f"brief: {statistics.mean(briefs):.0f} tokens on average, {max(briefs)} at most (estimated)"
    )


@click.command(help=__doc__)
@data_option
@click.option(
    "--split", type=click.Choice(["train", "validation", "test", "all"]), default="train", show_default=True
)
def main(data: Path, split: str) -> None:
    for name in ("newsroom", "office"):
        tasks = map(json.loads, (data / f"{name}.tasks.jsonl").read_text().splitlines())
        chosen = [task for task in tasks if split in ("all", task["split"])]
        with tempfile.TemporaryDirectory() as folder:
            click.echo(f"{name} ({split}): {measure(with_layer(unpack(data, name), Path(folder)), chosen)}")
