"""The `shell` harness against the providers' rules, and against the request types of their own clients."""

import json
import threading
from collections.abc import Iterator

import pytest
from pydantic import ConfigDict, TypeAdapter, ValidationError

from envopt import api
from envopt.core.errors import BadInput, EnvoptError
from envopt.gateway.output_limit import scaled_limit
from envopt.optimize.page.verdict import describe_evaluate
from tests.model_rules import OUT_OF_MONEY, TOO_LONG
from tests.model_server import ModelServer, Reply, in_turn, price

pytestmark = pytest.mark.isolation

LOOK = Reply("Looking.", command="echo 17", reasoning="It must be printed.")


@pytest.fixture
def server(monkeypatch):
    with ModelServer(in_turn(LOOK, LOOK, "17")) as server:
        server.install(monkeypatch)
        yield server


@pytest.fixture
def evaluate(server, tmp_path):
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/a.txt").write_text("17\n")

    def run(model, tasks=1, **options):
        (tmp_path / "tasks.json").write_text(
            json.dumps([{"prompt": f"Job {n}.", "answer": 17} for n in range(tasks)])
        )
        options = {"budget": 20, "price": [price(model.partition("/")[2].partition("@")[0])]} | options
        return api.evaluate(
            tmp_path / "workspace",
            tmp_path / "tasks.json",
            target=f"shell:{model}",
            out=tmp_path / "run",
            **options,
        )

    return run


def request_type(protocol):
    if protocol == "messages":
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Request
    elif protocol == "responses":
        from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming as Request
    else:
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as Request
    return TypeAdapter(list[Request], config=ConfigDict(extra="forbid", arbitrary_types_allowed=True))


def consume(value):
    """Pydantic checks an Iterable's items only as they are read."""
    if isinstance(value, dict | list | Iterator):
        for item in value.values() if isinstance(value, dict) else value:
            consume(item)


@pytest.mark.parametrize(
    ("model", "protocol"),
    [
        ("azure/gpt-5.6@low", "responses"),
        ("anthropic/claude-sonnet-4-6@low", "messages"),
        ("openai/qwen@low", "chat"),
    ],
)
def test_its_requests_have_the_providers_own_types(evaluate, server, model, protocol):
    if protocol == "chat":  # Its `reasoning_content` is not OpenAI's.
        server.script = in_turn(Reply(command="echo 17"), "17")
    result = evaluate(model)
    assert result.pass_rate == 1 and result.spent_usd == pytest.approx(server.cost_usd) and not server.refused
    assert {request.protocol for request in server.requests} == {protocol}
    bodies, types = [request.body for request in server.requests], request_type(protocol)
    consume(types.validate_python(bodies))
    with pytest.raises(ValidationError):
        consume(types.validate_python([bodies[0] | {"tools": [bodies[0]["tools"][0] | {"unknown": 1}]}]))


def test_reasoning_is_passed_back(evaluate, server):
    evaluate("azure/gpt-5.5@high")
    body = server.requests[-1].body
    assert [item["encrypted_content"] for item in body["input"] if item.get("type") == "reasoning"] == [
        "c2ln"
    ] * 2
    assert (body["reasoning"], body["store"]) == ({"effort": "high"}, False)


def test_a_model_that_does_not_reason_is_asked_for_no_reasoning(evaluate, server):
    server.script = in_turn("17")
    assert evaluate("azure/gpt-4.1").pass_rate == 1


def test_a_proxy_that_asks_for_responses_gets_them(evaluate, server):
    assert evaluate("openai/gpt-5.6", tasks=2).pass_rate == 1
    assert "/v1/responses" in server.refused[0] and {one.protocol for one in server.requests} == {"responses"}


def test_an_effort_that_the_model_refuses_is_bad_input(evaluate, server):
    with pytest.raises(BadInput, match="does not support the effort parameter"):
        evaluate("anthropic/claude-haiku-4-5@low")
    assert len(server.refused) == 1


@pytest.mark.parametrize(
    ("model", "effort", "limit"),
    [
        ("gpt-4.1", None, 8192),
        ("gpt-5.6", None, 16_000),
        ("gpt-5.6", "low", 8192),
        ("us.anthropic.claude-sonnet-4-6", None, 32_000),
        ("claude-opus-5-5", "max", 64_000),
    ],
)
def test_the_output_limit_grows_with_model_and_effort(model, effort, limit):
    assert scaled_limit(model, effort) == limit


@pytest.mark.parametrize("model", ["azure/gpt-5.5@high", "anthropic/claude-sonnet-4-6", "openai/qwen@high"])
def test_long_thinking_fits_by_default(evaluate, server, model):
    server.script = in_turn(Reply("17", output_tokens=20_000))
    result = evaluate(model)
    assert (result.pass_rate, result.cut_replies) == (1, 0)


@pytest.mark.parametrize("model", ["azure/gpt-5.5@high", "anthropic/claude-sonnet-4-6", "openai/qwen@high"])
def test_our_own_cut_is_paid_once_and_is_not_the_agents_failure(evaluate, server, model):
    server.script = lambda asked: Reply(output_tokens=20_000) if "Job 1" in asked.prompt else "17"
    result = evaluate(model, tasks=2, max_output_tokens=8192)
    assert [(one.status, one.passed) for one in result.rollouts] == [("done", True), ("error", None)]
    assert "outages" not in " ".join(describe_evaluate(result))
    api.resume(result.run)
    assert (result.pass_rate, result.cut_replies, len(server.requests)) == (1, 1, 2)


@pytest.mark.parametrize(
    ("model", "reply"),
    [("azure/gpt-5.5", Reply(error=TOO_LONG)), ("anthropic/claude-opus-5", Reply(refusal="cyber"))],
)
def test_a_full_context_and_a_refusal_are_limits_that_run_once(evaluate, server, model, reply):
    server.script = in_turn(reply)
    result = evaluate(model)
    assert (result.rollouts[0].status, result.spent_usd, len(server.requests)) == ("limit", 0, 1)


def test_a_spend_limit_stops_the_run_and_resume_finishes_it(evaluate, server, tmp_path):
    server.script = lambda _: "17" if len(server.requests) != 3 else Reply(error=OUT_OF_MONEY["tier limit"])
    with pytest.raises(EnvoptError, match="Paused"):
        evaluate("anthropic/claude-sonnet-4-6", tasks=5, jobs=1)
    assert len(server.requests) == 3
    assert api.resume(tmp_path / "run").pass_rate == 1 and len(server.bills) == 5


def test_the_first_rollout_runs_alone_and_the_others_together(evaluate, server):
    others = threading.Barrier(3)

    def script(conversation):
        if "Job 0" in conversation.prompt:
            return "17" if conversation.outputs else Reply(command="sleep 0.5")
        others.wait(30)
        return "17"

    server.script = script
    assert evaluate("openai/qwen", tasks=4, jobs=4).pass_rate == 1
    assert ["Job 0" in request.prompt for request in server.requests] == [True, True, False, False, False]


def test_a_wrong_key_is_tried_once_however_many_jobs(evaluate, server):
    server.script = in_turn(Reply(status=401))
    with pytest.raises(EnvoptError, match="401"):
        evaluate("openai/qwen", tasks=8, jobs=8)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("rates", "warned"), [("3,15", True), ("3,15,0.3,3.75", False)])
def test_the_verdict_warns_of_cache_traffic_at_a_default_price(evaluate, rates, warned):
    verdict = " ".join(describe_evaluate(evaluate("anthropic/own", price=[f"own={rates}"])))
    assert ("--price own=IN,OUT,CACHE_READ,CACHE_WRITE" in verdict) is warned
