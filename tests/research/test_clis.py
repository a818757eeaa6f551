"""Real agent CLIs in every role. Only their model is scripted."""

import json

import pytest

from envopt import api
from tests.model_server import Reply
from tests.real_clis import AGENTS, PRICES, use_clis
from tests.research.scripted import submit

PROPOSAL = json.dumps({"approaches": [{"name": "a", "description": "b"}]})


def script(conversation):
    """The implementer submits only once it has been reminded."""
    if not conversation.outputs and "planning round" in conversation.prompt:
        return Reply(command=f"echo '{PROPOSAL}' > p; research propose p")
    if not conversation.outputs and "Nothing valid has come" in conversation.prompt:
        return Reply(command=submit(12))
    is_mini = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" in conversation.text
    return Reply("Done.", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" if is_mini else None)


@pytest.mark.clis
@pytest.mark.parametrize(("proposer", "implementer"), [("codex", "claude-code"), ("claude-code", "mini")])
def test_clis_propose_and_implement(proposer, implementer, server, problem, out, monkeypatch):
    use_clis(monkeypatch)
    server.script = script
    agents = {"proposer": AGENTS[proposer], "agent": AGENTS[implementer]}
    result = api.research(problem, out=out, **agents, price=PRICES, budget=20, rounds=1, prepare=False)
    assert (result.stop_reason, result.best.score) == ("rounds", 12)
    assert result.spent_usd == pytest.approx(server.cost_usd)
