import threading
from collections import Counter
from pathlib import Path

import pytest

from envopt.store.run import Run
from tests import commands
from tests.depot import AGENT, HELPFUL, is_researcher, target
from tests.model_server import PRICE, Reply

pytestmark = pytest.mark.isolation

# Two calls a rollout, and two for the researcher.
STAGES = {"baseline": 5, "batch": 13, "researcher": 20, "candidate": 25, "validation": 33, "test": 47}


@pytest.mark.parametrize("stage", STAGES)
def test_a_killed_run_resumes_and_pays_for_no_finished_rollout_twice(stage, depot, server, tmp_path):
    reached, killed = threading.Event(), threading.Event()

    def play(conversation):
        if len(server.requests) == STAGES[stage]:
            reached.set()
            killed.wait(60)
            return Reply("too late", status=500)
        if is_researcher(conversation):
            return "Done." if conversation.outputs else Reply(command=HELPFUL)
        return target(conversation)

    server.script = play
    agents = ["--target", AGENT, "--researcher", AGENT, "--price", PRICE, "--budget", 9, "--no-compile"]
    out = tmp_path / "run"
    process = commands.start(
        "optimize", depot[0], "--tasks", depot[1], *agents, "--steps", 1, "--jobs", 1, "--out", out
    )
    assert reached.wait(200)
    assert "another envopt process" in commands.run("resume", out).stderr
    process.kill()
    process.communicate()
    killed.set()

    result = commands.run_json("resume", out)

    assert result["kept_step"] == 1 and result["test"]["proven"]
    assert result["spent_usd"] == pytest.approx(server.cost_usd) and result["unsettled_usd"] > 0
    with Run.open(Path(out)) as run:
        finished = Counter(rollout.prompt for rollout in run.rollouts())
    answered = Counter(
        r.prompt.splitlines()[0] for r in server.requests if r.outputs and not is_researcher(r)
    )
    assert answered == finished
    calls = len(server.requests)
    assert commands.run_json("resume", out) == result and len(server.requests) == calls
