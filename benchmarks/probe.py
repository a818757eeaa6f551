"""The probe's estimate of a layer's saving over the advice, beside what a real model saved.

Each line of evidence/probe.jsonl is one trial of a frontier model through the external agent, tokens
estimated, with a 15,000-token harness: its mean cost in two arms, and the commit that built its layer.
Where a trial's tasks are not on record, the probe takes the first train tasks.
Today's layer is compared with the trial in evidence/trials/test.csv.
"""

import json
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import click

from benchmarks import real_model
from benchmarks.data import data_option, unpack
from benchmarks.trial import QUESTIONS
from envopt.cli.output import table
from envopt.core.files import cache_folder

PROJECT = Path(__file__).parents[1]
TRIALS = PROJECT / "benchmarks/evidence/probe.jsonl"
TASKS = 8
DJANGO = "Django==3.0"


def layer_at(commit: str, workspace: Path) -> Path:
    """The layer that envopt built at that commit. It is kept in the cache."""
    layer = cache_folder() / "benchmarks/layers" / f"{workspace.name}-{commit}"
    if not (layer / ".envopt/layer.json").exists():
        with tempfile.TemporaryDirectory() as source:
            archive = subprocess.check_output(["git", "-C", PROJECT, "archive", commit, "envopt"])
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            build = [sys.executable, "-P", "-m", "envopt", "build", workspace, "--out", layer]
            subprocess.run(build, env=os.environ | {"PYTHONPATH": source}, capture_output=True, check=True)
    return layer


def trials() -> list[dict]:
    return [*map(json.loads, TRIALS.read_text().splitlines())]


def todays_trials() -> list[dict]:
    rows = real_model.load(real_model.TRIALS / "test.csv")

    def trial(name: str) -> dict:
        own = [row for row in rows if row.suite == name]
        control, layer = (fmean(row.cost for row in own if row.arm == arm) for arm in ("advice", "layer"))
        tasks = {row.task for row in own}
        return {"workspace": name, "commit": None, "control": control, "layer": layer, "tasks": tasks}

    return [*map(trial, QUESTIONS)]


def workspace_and_tasks(data: Path, trial: dict) -> tuple[Path, list[dict]]:
    if (name := trial["workspace"]) == "django":
        workspace, every = django(data)
    else:
        lines = (data / f"{name}.tasks.jsonl").read_text().splitlines()
        workspace, every = unpack(data, name), [*map(json.loads, lines)]
    if trial["tasks"]:
        return workspace, [task for task in every if task["id"] in trial["tasks"]]
    return workspace, [task for task in every if task["split"] == "train"][:TASKS]


def django(data: Path) -> tuple[Path, list[dict]]:
    """The release is fetched with pip."""
    if not (target := cache_folder() / "benchmarks/django").exists():
        install = ["install", "-q", "--no-deps", "--no-compile", "--target", target, DJANGO]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    with lzma.open(data / "issues.jsonl.xz") as file:
        issues = [*map(json.loads, file)]
    return target, [{key: issue[key] for key in ("id", "prompt", "evidence")} for issue in issues]


def figures(data: Path, trial: dict) -> list[str]:
    from envopt import api

    workspace, tasks = workspace_and_tasks(data, trial)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "tasks.json")
        file.write_text(json.dumps(tasks))
        commit = trial["commit"]
        built = layer_at(commit, workspace) if commit else api.build(workspace, Path(folder, "built")).layer
        control, layered = (
            api.evaluate(workspace, file, layer=layer, out=Path(folder, arm))
            for arm, layer in (("control", None), ("layer", built))
        )
    real, estimate = 1 - trial["layer"] / trial["control"], 1 - layered.cost / control.cost
    return [
        workspace.name,
        commit or "today's",
        f"{trial['control']:,.0f} > {trial['layer']:,.0f}",
        f"{control.cost:,.0f} > {layered.cost:,.0f}",
        f"{real:.0%}",
        f"{estimate:.0%}",
        "right" if real * estimate > 0 else "WRONG",
        f"{control.pass_rate:.0%} > {layered.pass_rate:.0%}",
    ]


@click.command(help=__doc__)
@data_option
@click.argument("workspaces", nargs=-1)
def main(data: Path, workspaces: tuple[str, ...]) -> None:
    header = ["workspace", "layer", "model", "probe", "model saves", "probe saves", "sign", "evidence found"]
    every = todays_trials() + trials()
    chosen = (trial for trial in every if not workspaces or trial["workspace"] in workspaces)
    click.echo(table(header, (figures(data, trial) for trial in chosen)))
