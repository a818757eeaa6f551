import json
import re

import pytest

from envopt.core.errors import BadInput
from tests.gateway.callers import PROVIDERS, request
from tests.model_server import KEY, MODEL


@pytest.mark.parametrize("protocol", PROVIDERS)
async def test_another_model_is_refused_and_the_session_goes_on(desk, server, protocol):
    ticket = desk.admit(protocol)
    status, text = await desk.post(ticket, *request(protocol, model="dearer"))
    assert status == 403 and "'dearer' is not allowed" in text and not server.requests
    assert (await desk.post(ticket, *request(protocol)))[0] == 200
    assert ticket.failure is None
    await desk.post(ticket, *request(protocol, model="dearer"))
    assert not ticket.failure.lasting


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
async def test_provider_side_tools_need_leave(desk, server, protocol, fields):
    path, body = request(protocol)
    assert (await desk.post(desk.admit(protocol), path, body | fields))[0] == 403
    assert not server.requests
    assert (await desk.post(desk.admit(protocol, provider_tools=True), path, body | fields))[0] == 200


@pytest.mark.parametrize(
    ("protocol", "fields"), [("chat", {"models": ["dearer"]}), ("responses", {"background": True})]
)
async def test_calls_that_escape_the_meter_are_refused(desk, server, protocol, fields):
    path, body = request(protocol)
    assert (await desk.post(desk.admit(protocol), path, body | fields))[0] == 403
    assert not server.requests


async def test_a_protocol_that_the_provider_lacks_is_named(desk):
    status, text = await desk.post(desk.admit("messages"), *request("chat"))
    assert status == 403 and "speaks the messages protocol" in text


@pytest.mark.parametrize(("own_cap", "run_cap", "reason"), [(0.001, 100, "limit"), (100, 0.001, "budget")])
async def test_each_cli_gets_the_refusal_that_stops_it(desk, server, own_cap, run_cap, reason):
    desk.account.cap = run_cap
    ticket = desk.admit("responses", cap=own_cap)
    async with desk.open(ticket, *request("responses")) as response:
        assert (response.status, response.headers["x-should-retry"]) == (403, "false")
    status, text = await desk.post(ticket, *request("responses"), {"originator": "codex_exec"})
    assert (status, json.loads(text)["error"]["code"]) == (429, "insufficient_quota")
    assert ticket.stopped.is_set() and ticket.failure.status == reason and not server.requests


async def test_the_turn_limit(desk):
    ticket = desk.admit(max_turns=2)
    assert [(await desk.post(ticket, *request("chat")))[0] for _ in range(3)] == [200, 200, 403]
    assert (ticket.turns, ticket.failure.status) == (2, "limit")


async def test_a_closed_ticket_and_one_without_access_call_no_model(desk, server):
    async with desk.admit() as closed:
        pass
    assert (await desk.post(closed, *request("chat")))[0] == 401
    assert (await desk.post(desk.gateway.admit(desk.account), *request("chat")))[0] == 403
    assert not server.requests


async def test_a_model_without_a_price_is_not_admitted(desk):
    with pytest.raises(BadInput, match="no known price"):
        desk.admit(models=("unheard-of",))


@pytest.mark.parametrize("body", [[], "text"])
async def test_a_body_that_is_no_object_is_a_bad_request(desk, body):
    assert (await desk.post(desk.admit(), "/v1/chat/completions", body))[0] == 400


async def test_unknown_fields_and_betas_pass_and_the_token_does_not(desk, server):
    ticket = desk.admit("messages")
    path, body = request("messages")
    headers = {"anthropic-beta": "new-1,new-2", "x-api-key": ticket.token}
    await desk.post(ticket, f"{path}?beta=true", body | {"novelty": {"a": [1]}}, headers)
    [seen] = server.requests
    assert seen.body == body | {"novelty": {"a": [1]}, "max_tokens": 8192}
    assert (seen.path, seen.headers["anthropic-beta"]) == ("/v1/messages?beta=true", "new-1,new-2")
    assert seen.headers["x-api-key"] == KEY and ticket.token not in str(seen.headers)


async def test_the_recorded_requests_of_real_clis_are_let_through(desk, server, shared_data):
    files = shared_data.glob("transcripts/clis/*/*/request_shapes.jsonl")
    shapes = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert shapes
    for shape in (shape for shape in shapes if shape["method"] == "POST"):
        protocol = next(name for name in PROVIDERS if name in shape["path"])
        ticket, body = desk.admit(protocol), shape["body"] | {"model": MODEL}
        status, text = await desk.post(ticket, re.sub("models/[^:]+", f"models/{MODEL}", shape["path"]), body)
        assert status == 200, text
        assert any(turn.source == "user" for turn in ticket.trajectory().turns)
    assert desk.ledger.totals().usage == server.usage
