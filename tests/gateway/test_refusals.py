import json
import re

import pytest

from envopt.core.errors import BadInput
from tests.gateway.callers import PROVIDERS, request
from tests.model_server import KEY, MODEL


@pytest.mark.parametrize("protocol", PROVIDERS)
async def test_another_model_is_refused_and_the_session_goes_on(caller, server, protocol):
    grant = caller.admit(protocol)
    status, text = await caller.post(grant, *request(protocol, model="dearer"))
    assert status == 403 and "'dearer' is not allowed" in text and not server.requests
    assert (await caller.post(grant, *request(protocol)))[0] == 200
    assert grant.failure is None
    await caller.post(grant, *request(protocol, model="dearer"))
    assert not grant.failure.permanent


IMAGE = {
    "role": "user",
    "content": [{"type": "image_url", "image_url": {"url": "https://pictures.invalid/a"}}],
}
PROVIDER_SIDE = [
    ("chat", {"web_search_options": {}}),
    ("chat", {"messages": [IMAGE]}),
    ("messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    ("messages", {"mcp_servers": [{"type": "url", "url": "https://tools.invalid"}]}),
    ("responses", {"tools": [{"type": "code_interpreter"}]}),
    ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]}),
    ("gemini", {"tools": [{"googleSearch": {}}]}),
]


@pytest.mark.parametrize(("protocol", "fields"), PROVIDER_SIDE)
async def test_provider_side_tools_need_leave(caller, server, protocol, fields):
    path, body = request(protocol)
    assert (await caller.post(caller.admit(protocol), path, body | fields))[0] == 403
    assert not server.requests
    assert (await caller.post(caller.admit(protocol, provider_tools=True), path, body | fields))[0] == 200


@pytest.mark.parametrize(
    ("protocol", "fields"), [("chat", {"models": ["dearer"]}), ("responses", {"background": True})]
)
async def test_calls_that_escape_the_meter_are_refused(caller, server, protocol, fields):
    path, body = request(protocol)
    assert (await caller.post(caller.admit(protocol), path, body | fields))[0] == 403
    assert not server.requests


async def test_a_protocol_that_the_provider_lacks_is_named(caller):
    status, text = await caller.post(caller.admit("messages"), *request("chat"))
    assert status == 403 and "speaks the messages protocol" in text


@pytest.mark.parametrize(("own_cap", "run_cap", "reason"), [(0.001, 100, "limit"), (100, 0.001, "budget")])
async def test_each_cli_gets_the_refusal_that_stops_it(caller, server, own_cap, run_cap, reason):
    caller.account.cap = run_cap
    grant = caller.admit("responses", cap=own_cap)
    async with caller.open(grant, *request("responses")) as response:
        assert (response.status, response.headers["x-should-retry"]) == (403, "false")
    status, text = await caller.post(grant, *request("responses"), {"originator": "codex_exec"})
    assert (status, json.loads(text)["error"]["code"]) == (429, "insufficient_quota")
    assert grant.stopped.is_set() and grant.failure.status == reason and not server.requests


async def test_the_turn_limit(caller):
    grant = caller.admit(max_turns=2)
    assert [(await caller.post(grant, *request("chat")))[0] for _ in range(3)] == [200, 200, 403]
    assert (grant.turns, grant.failure.status) == (2, "limit")


async def test_a_closed_grant_and_one_without_access_call_no_model(caller, server):
    async with caller.admit() as closed:
        pass
    assert (await caller.post(closed, *request("chat")))[0] == 401
    assert (await caller.post(caller.gateway.admit(caller.account), *request("chat")))[0] == 403
    assert not server.requests


async def test_a_model_without_a_price_is_not_admitted(caller):
    with pytest.raises(BadInput, match="no known price"):
        caller.admit(models=("unheard-of",))


@pytest.mark.parametrize("body", [[], "text"])
async def test_a_body_that_is_no_object_is_a_bad_request(caller, body):
    assert (await caller.post(caller.admit(), "/v1/chat/completions", body))[0] == 400


async def test_unknown_fields_and_betas_pass_and_the_token_does_not(caller, server):
    grant = caller.admit("messages")
    path, body = request("messages")
    headers = {"anthropic-beta": "new-1,new-2", "x-api-key": grant.token}
    await caller.post(grant, f"{path}?beta=true", body | {"novelty": {"a": [1]}}, headers)
    [seen] = server.requests
    assert seen.body == body | {"novelty": {"a": [1]}, "max_tokens": 8192}
    assert (seen.path, seen.headers["anthropic-beta"]) == ("/v1/messages?beta=true", "new-1,new-2")
    assert seen.headers["x-api-key"] == KEY and grant.token not in str(seen.headers)


async def test_the_recorded_requests_of_real_clis_are_let_through(caller, server, shared_data):
    files = shared_data.glob("transcripts/clis/*/*/request_shapes.jsonl")
    shapes = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert shapes
    for shape in (shape for shape in shapes if shape["method"] == "POST"):
        protocol = next(name for name in PROVIDERS if name in shape["path"])
        grant, body = caller.admit(protocol), shape["body"] | {"model": MODEL}
        status, text = await caller.post(
            grant, re.sub("models/[^:]+", f"models/{MODEL}", shape["path"]), body
        )
        assert status == 200, text
        assert any(turn.source == "user" for turn in grant.trajectory().turns)
    assert caller.ledger.totals().usage == server.usage
