import re
from pathlib import Path

import pytest

from envopt import api
from envopt.budget.ledger import Ledger
from envopt.store.run import Run
from tests.depot import HELPFUL, PAID, is_researcher, make_depot, target
from tests.model_server import PRICE, Reply
from tests.real_clis import AGENTS, PRICES, use_clis


def researcher(conversation):
    """Writes a guide, and tries it. Codex hands back a command that takes long, to be asked after."""
    if not conversation.outputs:
        return Reply(command=f"{HELPFUL} && /batch/try target")
    running = re.search(r"running with session ID (\d+)", conversation.outputs[-1])
    if running:
        return Reply(tool="write_stdin", arguments={"session_id": int(running[1]), "yield_time_ms": 60_000})
    return "I wrote a guide."


@pytest.mark.clis
@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_a_cli_is_the_researcher_of_a_whole_run(name, server, tmp_path, monkeypatch):
    use_clis(monkeypatch)
    server.script = lambda call: researcher(call) if is_researcher(call) else target(call)
    options = PAID | {"researcher": AGENTS[name], "price": [PRICE, *PRICES], "steps": 1}

    result = api.optimize(*make_depot(tmp_path), out=tmp_path / "run", **options)

    assert [(step.decision, step.notes) for step in result.steps] == [("kept", "I wrote a guide.")]
    assert "In all: -" in [call for call in server.requests if is_researcher(call)][-1].outputs[-1]
    written = {path.name for path in Path(result.layer).rglob("*") if path.is_file()}
    assert written == {"guide.md", "layer.json"}
    with Run.open(tmp_path / "run") as run:
        assert Ledger(run).totals().usage == server.usage
    assert result.spent_usd == pytest.approx(server.cost_usd, abs=1e-9)
