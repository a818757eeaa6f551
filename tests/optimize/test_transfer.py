import shutil
from pathlib import Path

import pytest

from envopt import api
from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.core.errors import BadInput
from tests import commands
from tests.depot import AGENT, HELPFUL, script
from tests.model_server import MODEL, PRICE

pytestmark = pytest.mark.isolation

OTHER = f"shell:anthropic/{MODEL}"


def test_the_layer_and_its_ablations_are_measured_on_the_test_split(optimize, server, depot, tmp_path):
    source = optimize(HELPFUL)
    shutil.rmtree(depot[0])
    server.requests.clear()
    server.bills.clear()
    ablations = ["no-guide", "no-brief", "tools-only", "data-only"]

    result = api.transfer(source.run, [OTHER], ablate=ablations, budget=5, out=tmp_path / "transfer")

    assert {row.variant: row.test.proven for row in result.rows} == {
        "full": True, "no-guide": False, "no-brief": True, "tools-only": True, "data-only": False,
    }  # fmt: skip
    assert result.rows[0].layer_hash == source.layer_hash
    assert {request.prompt.splitlines()[0] for request in server.requests} == {
        f"What is the code of part-{n}?" for n in range(9, 13)
    }
    assert result.spent_usd == pytest.approx(server.cost_usd)


def test_a_transfer_that_ran_out_of_money_resumes(optimize, server, tmp_path):
    source, out = optimize(HELPFUL), tmp_path / "transfer"
    server.bills.clear()
    agents = ["--to", AGENT, "--to", OTHER, "--max-output-tokens", 100]
    short = commands.run_json("transfer", source.run, *agents, "--budget", 0.04, "--out", out)
    assert server.cost_usd <= 0.04 and not short["rows"][1]["test"]["proven"]
    assert [row["test"]["proven"] for row in commands.run_json("resume", out, "--budget", 5)["rows"]] == [
        True,
        True,
    ]


def test_a_transfer_needs_its_own_budget_and_a_layer(optimize):
    with pytest.raises(BadInput, match="give --budget"):
        api.transfer(optimize(HELPFUL).run, [OTHER])
    with pytest.raises(BadInput, match="kept a layer"):
        api.transfer(optimize("true", out="nothing").run, ["probe"])


@pytest.mark.parametrize(("least", "exit_code"), [("30%", 0), ("0.99", 1)])
def test_fail_under_saving(optimize, server, depot, tmp_path, least, exit_code):
    layer = optimize(HELPFUL).layer
    server.script = script()
    paid = ["--target", AGENT, "--price", PRICE, "--budget", 5, "--split", "test", "--out", tmp_path / "ci"]
    done = commands.run(
        "evaluate", depot[0], "--tasks", depot[1], "--layer", layer, "--fail-under-saving", least, *paid
    )
    assert done.returncode == exit_code and ("which is under 99.0%" in done.stderr) == bool(exit_code)


def test_a_tool_surface_has_arms_of_its_own(optimize, tmp_path, monkeypatch):
    monkeypatch.setattr(harness_of(Agent.parse(AGENT)), "surfaces", ("default", "shell"))
    result = api.transfer(optimize(HELPFUL).run, [AGENT], surface=["shell"], budget=5, out=tmp_path / "t")
    assert [row.variant for row in result.rows] == ["full", "shell-only"]
    rows = Path(api.report(result.run).files["csv"]).read_text()
    assert rows.count(",test,") == rows.count(",shell-only,") == 12
