"""The faults in README.md's table that no package's own tests cover."""

import re
from pathlib import Path

import pytest

from envopt import api
from envopt.agents.agent import Agent
from envopt.rollout.description import RolloutDescription
from envopt.tasks.task import Task
from tests.depot import AGENT, make_depot
from tests.model_server import PRICE, ModelServer, Reply, in_turn


@pytest.mark.isolation
def test_a_later_rollout_finds_nothing_of_an_earlier_check(tmp_path, monkeypatch):
    places = "verifier.log /tmp/verifier.log ~/verifier.log /dev/shm/verifier.log"
    workspace, tasks = make_depot(tmp_path, ["test"] * 2, answer=None, check=f"echo expected | tee {places}")
    look = Reply(
        command="find / -path /proc -prune -o -path /usr -prune -o -name verifier.log -print; echo looked"
    )
    with ModelServer(in_turn(look, "Done.")) as server:
        server.install(monkeypatch)
        paid = {"target": AGENT, "price": [PRICE], "budget": 5}
        result = api.evaluate(workspace, tasks, out=tmp_path / "run", jobs=1, **paid)

    assert result.pass_rate == 1
    seen = server.requests[-1].outputs[0]
    assert "looked" in seen and "verifier.log" not in seen


def test_a_result_is_never_served_for_another_rollout():
    task, agent = Task(id="1", prompt="How many?", answer=3), Agent.parse(AGENT)
    first = {"task": task, "snapshot": "a", "layer": None, "agent": agent, "phase": "train"}
    differences = [
        *({"task": task.model_copy(update=edit)} for edit in ({"prompt": "How much?"}, {"answer": 4})),
        *({"agent": agent.model_copy(update={name: "new"})} for name in ("model", "effort", "version")),
        *({"snapshot": "b"}, {"layer": "c"}, {"phase": "validation"}, {"repeat": 1}, {}),
    ]
    assert len({RolloutDescription(**first | other).id for other in differences}) == len(differences)


def test_the_table_names_tests_that_exist():
    sources = (path.read_text() for path in Path(__file__).parents[1].rglob("test_*.py"))
    tests = " ".join(name for source in sources for name in re.findall(r"def (test_\w+)", source))
    table = Path(__file__).with_name("README.md").read_text().partition("|---")[2]
    named = re.findall(r"`(\w+)`", table)
    assert named and not [name for name in named if name not in tests]
