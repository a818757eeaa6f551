"""An isolated rollout against Inspect AI's unisolated sample and Harbor's trial, on the same serial work.

The first run installs both peers in envopt's cache, about 600 MB. Harbor needs Python 3.12 or later.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

import click

from benchmarks import serial
from benchmarks.network import call_offline

INSPECT, HARBOR = "inspect-ai==0.3.298", "harbor==0.26.0"
PEERS = Path(__file__).with_name("peers")
TARGETS = {INSPECT: 1 / 2, HARBOR: 1 / 3}


def find_python() -> str:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [sys.executable, *map(shutil.which, ("python3.12", "python3.13"))]
    candidates += sorted(pyenv.glob("versions/3.1[2-9]*/bin/python"))
    for python in filter(None, candidates):
        is_new = [python, "-c", "import sys; sys.exit(sys.version_info < (3, 12))"]
        if subprocess.run(is_new, capture_output=True).returncode == 0:
            return str(python)
    raise click.ClickException("the peers need Python 3.12 or later: name one with --python")


def install(requirement: str, python: str | None) -> str:
    """The Python of a virtualenv that has it. Both installers compile bytecode, as a fair start needs."""
    from envopt.core.files import cache_folder

    folder = cache_folder() / "benchmarks" / requirement.replace("==", "-")
    own = folder / "bin/python"
    if not (folder / "installed").exists():
        click.echo(f"Installing {requirement} in {folder}", err=True)
        subprocess.run([python or find_python(), "-m", "venv", folder], check=True)
        with_uv = ["uv", "pip", "install", "--python", own, "--compile-bytecode"]
        installer = with_uv if shutil.which("uv") else [own, "-m", "pip", "install"]
        subprocess.run([*installer, "--quiet", requirement], check=True)
        (folder / "installed").touch()
    return str(own)


def run_peer(command: list[object], **env: str) -> str:
    done = subprocess.run(list(map(str, command)), env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def time_inspect(python: str, rollouts: int) -> list[float]:
    work = [serial.PROMPT, serial.COMMAND, serial.ANSWER]
    return json.loads(run_peer([python, PEERS / "inspect_samples.py", rollouts, *work]).splitlines()[-1])


def time_harbor(python: str, model: serial.Model, rollouts: int) -> list[float]:
    task, jobs = Path(mkdtemp(dir="."), "task").resolve(), Path(mkdtemp(dir="."))
    files = {
        "task.toml": 'schema_version = "1.4"\n',
        "instruction.md": serial.PROMPT,
        "environment/note.txt": f"{serial.ANSWER}\n",
        "tests/test.sh": f"#!/bin/sh\ngrep -cx {serial.ANSWER} /logs/agent/answer >/logs/verifier/reward.txt",
    }
    for name, text in files.items():
        (task / name).parent.mkdir(parents=True, exist_ok=True)
        (task / name).write_text(text)
    options = ["--path", task, "--n-attempts", rollouts, "--n-concurrent", 1, "--jobs-dir", jobs, "--quiet"]
    parts = ["--agent", "harbor_parts:OneCall", "--env", "harbor_parts:Bubblewrap"]
    run_peer(
        [Path(python).with_name("harbor"), "run", *options, *parts],
        HARBOR_TELEMETRY="off",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        PYTHONPATH=str(PEERS),
        MODEL_URL=model.server.url,
        WORK_COMMAND=serial.COMMAND,
    )
    rewards = [path.read_text() for path in jobs.glob("*/*/verifier/reward.txt")]
    assert rewards == ["1\n"] * rollouts, f"Harbor's rewards were {rewards}"
    return model.take_times()


def measure(inspect: str, harbor: str, rollouts: int, rounds: int) -> None:
    workspace = serial.make_workspace()
    times: dict[str, list[list[float]]] = {"envopt": [], INSPECT: [], HARBOR: []}
    with serial.open_model() as model:
        for _ in range(rounds):  # In turns, so that load falls on all alike.
            times["envopt"].append(serial.time_envopt(model, workspace, rollouts))
            times[INSPECT].append(time_inspect(inspect, rollouts))
            times[HARBOR].append(time_harbor(harbor, model, rollouts))
    paces = {name: serial.pace(found) for name, found in times.items()}
    for name, (mean, median) in paces.items():
        line = f"{name:22}{mean:7.1f} ms mean {median:7.1f} ms median"
        if name in TARGETS:
            line += f"   envopt takes {paces['envopt'][0] / mean:.2f} of it (target {TARGETS[name]:.2f})"
        click.echo(line)


@click.command(help=__doc__)
@click.option("--rollouts", type=click.IntRange(5), default=100, show_default=True, help="In each round.")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--python", help="For the peers.  [default: a new enough one on PATH or in pyenv]")
def main(rollouts: int, rounds: int, python: str | None) -> None:
    call_offline(measure, install(INSPECT, python), install(HARBOR, python), rollouts, rounds)
