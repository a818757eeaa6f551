"""The work that the rollout benchmarks repeat: one command, one model call, one verdict.

The model is scripted and answers at once, so all that is timed is the harness.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp

ANSWER = "4711"
COMMAND = "cat note.txt"
PROMPT = "What does the note say?"


class Model:
    """Repeats the prompt's last line, and notes when it was asked."""

    def __init__(self, server) -> None:
        self.server, self.times = server, []
        server.script = self._answer

    def _answer(self, conversation) -> str:
        self.times.append(time.perf_counter())
        self.server.requests.clear()
        return conversation.prompt.strip().splitlines()[-1]

    def take_times(self) -> list[float]:
        times, self.times = self.times, []
        return times


@contextmanager
def open_model() -> Iterator[Model]:
    from tests.model_server import ModelServer

    with ModelServer() as server:
        yield Model(server)


def make_workspace(files: int = 1) -> Path:
    from benchmarks.sandbox import make_workspace

    workspace = make_workspace(Path(mkdtemp(dir=".")), files - 1)
    (workspace / "note.txt").write_text(f"{ANSWER}\n")
    return workspace


def start_evaluate(
    model: Model, workspace: Path, rollouts: int, jobs: int = 1, cluster: str = "local"
) -> subprocess.Popen[bytes]:
    """The real command. The layer's brief is the one command: its output goes to the model."""
    from envopt.workspace.layer import LayerConfig, write_config
    from tests.model_server import MODEL, PRICE

    folder = Path(mkdtemp(dir="."))
    write_config(folder / "layer", LayerConfig(brief=COMMAND))
    (folder / "tasks.json").write_text(json.dumps([{"prompt": PROMPT, "answer": ANSWER}]))
    options = {
        "tasks": folder / "tasks.json",
        "layer": folder / "layer",
        "target": f"shell:openai/{MODEL}",
        "price": PRICE,
        "budget": 1000,
        "sandbox": "bubblewrap",
        "repeats": rollouts,
        "jobs": jobs,
        "cluster": cluster,
        "out": folder / "run",
    }
    command = [sys.executable, "-m", "envopt", "evaluate", workspace, "--json"]
    command += [f"--{name}={value}" for name, value in options.items()]
    with (folder / "progress").open("w") as progress:
        return subprocess.Popen(
            command, env=os.environ | model.server.env, stdout=subprocess.PIPE, stderr=progress
        )


def require_passes(output: bytes, rollouts: int) -> None:
    passed = sum(rollout["passed"] is True for rollout in json.loads(output)["rollouts"])
    assert passed == rollouts, f"{passed} of {rollouts} rollouts passed"


def time_envopt(model: Model, workspace: Path, rollouts: int) -> list[float]:
    """When each rollout called the model."""
    require_passes(start_evaluate(model, workspace, rollouts).communicate()[0], rollouts)
    return model.take_times()


def pace(rounds: Sequence[Sequence[float]]) -> tuple[float, float]:
    """The mean and median milliseconds from one model call to the next, without each round's warm-up."""
    gaps = [1000 * (later - earlier) for times in rounds for earlier, later in pairwise(times[2:])]
    return statistics.mean(gaps), statistics.median(gaps)
