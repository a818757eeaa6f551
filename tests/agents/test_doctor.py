import json

import pytest

from envopt import api
from envopt.core.errors import BadInput
from envopt.core.values import Usage
from envopt.trajectory.wire import chat
from tests import commands
from tests.model_server import KEY, MODEL, PRICE, ModelServer, Reply, price

pytestmark = pytest.mark.isolation

AGENT = f"shell:anthropic/{MODEL}"


def obliging(conversation):
    return conversation.outputs[0].split()[-1] if conversation.outputs else Reply(command="cat code.txt")


@pytest.fixture
def server(monkeypatch):
    with ModelServer(obliging) as server:
        server.install(monkeypatch)
        yield server


def failed(target=AGENT, **options):
    health = api.doctor(target=target, **{"budget": 0.1, "price": [PRICE]} | options)
    return {check.name: f"{check.detail}. {check.fix}" for check in health.checks if not check.ok}


def test_it_shows_the_bill_beside_the_ledger(server, tmp_path):
    found = commands.run_json("doctor", "--target", AGENT, "--budget", 0.1, "--price", PRICE, cwd=tmp_path)
    assert {check["name"]: check["ok"] for check in found["checks"]} == dict.fromkeys(
        ["task", "bill", "cache", "prompt size"], True
    )
    target = found["target"]
    assert Usage(**target["ledger"]) == server.usage and target["spent_usd"] == pytest.approx(server.cost_usd)
    assert target["billed_tokens"] == server.usage.prompt + server.usage.output
    assert [usage["output_tokens"] for usage in target["billed"]] == [bill.output for bill in server.bills]
    assert target["prompt_tokens"] == server.bills[0].prompt and not list(tmp_path.iterdir())


def test_a_failure_is_named_and_the_key_is_not(server):
    server.script = lambda _: Reply(f"invalid x-api-key {KEY}", status=401)
    done = commands.run("doctor", "--target", AGENT, "--budget", 1, "--price", PRICE)
    assert done.returncode == 1 and "401: invalid x-api-key [redacted]" in done.stdout


def test_a_target_in_the_configuration_spends_nothing(server, tmp_path):
    (tmp_path / "envopt.toml").write_text(f'target = "{AGENT}"\nbudget = 5\nprice = {json.dumps([PRICE])}')
    assert commands.run_json("doctor", cwd=tmp_path)["target"] is None and not server.requests


def test_other_causes(server):
    assert "Raise --budget" in failed(budget=0.001)["task"]
    assert "four rates" in failed(price=[f"{MODEL}=3,15"])["price"]
    server.script = lambda _: Reply("I cannot.", usage=Usage(input=90, output=5))
    causes = failed()
    assert "it called no tool" in causes["task"] and "0 of 180" in causes["cache"]


def test_a_meter_that_misses_tokens_is_found_out(server, monkeypatch):
    assert failed("shell:openai/gpt-5.6", price=[price("gpt-5.6")]) == {}
    monkeypatch.setattr(chat, "read_bill", lambda _: chat.Bill(Usage(cache_read=1, output=1)))
    assert list(failed(f"shell:openai/{MODEL}")) == ["bill"]


@pytest.mark.parametrize(
    ("target", "budget", "complaint"), [(AGENT, None, "--budget"), ("probe", 1, "no model")]
)
def test_bad_input(server, target, budget, complaint):
    with pytest.raises(BadInput, match=complaint):
        api.doctor(target=target, budget=budget, price=[PRICE])
