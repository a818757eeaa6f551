import asyncio
import json
import threading

import pytest

from envopt.budget.prices import Prices
from envopt.core.values import Usage
from tests.gateway.callers import PROVIDERS, request
from tests.model_server import MODEL, Reply, in_turn, usd

every_protocol = pytest.mark.parametrize("protocol", PROVIDERS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@every_protocol
@streamed_or_not
async def test_ledger_and_trajectory_match_the_server(caller, server, protocol, stream):
    answer = "There are two files, a.txt and ü.txt."
    server.script = in_turn(Reply(command="ls", reasoning="Look first."), answer)
    async with caller.admit(protocol) as grant:
        for result in (None, "a.txt ü.txt"):
            status, _ = await caller.post(grant, *request(protocol, stream=stream, result=result))
            assert status == 200

    assert grant.failure is None
    assert grant.usage == server.usage == caller.ledger.totals().usage
    assert grant.usage.cache_read and grant.usage.reasoning
    assert grant.spent_usd == caller.ledger.spent_usd == pytest.approx(server.cost_usd, rel=1e-12)
    assert caller.ledger.unsettled_usd == 0
    trajectory = grant.trajectory("shell")
    system, user, first, last = trajectory.turns
    assert (system.message, user.message, last.message) == ("Be brief", "Count the files", answer)
    [call] = first.tool_calls
    assert (call.name, call.arguments, call.result) == ("bash", {"command": "ls"}, "a.txt ü.txt")
    assert first.reasoning == "Look first."
    assert [turn.usage for turn in trajectory.calls()] == server.bills
    assert trajectory.tool_definitions[0]["function"]["name"] == "bash"


@every_protocol
@streamed_or_not
async def test_output_is_limited_and_cut_replies_are_counted(caller, server, protocol, stream):
    server.script = lambda _: "word " * 1000
    grant = caller.admit(protocol, max_output_tokens=50)
    await caller.post(grant, *request(protocol, stream=stream))
    assert (grant.usage.output, grant.cut_replies) == (50, 1)


@streamed_or_not
async def test_one_hour_cache_writes_have_their_own_price(caller, server, stream):
    usage = Usage(input=3, cache_write=1000, cache_write_1h=600, output=10)
    server.script = lambda _: Reply("Done", usage=usage)
    grant = caller.admit("messages")
    await caller.post(grant, *request("messages", stream=stream))
    assert grant.usage == usage
    assert grant.spent_usd == pytest.approx((3 * 3 + 400 * 3.75 + 600 * 6 + 10 * 15) / 1e6)


async def test_a_dearer_service_tier_is_charged(caller, server):
    grant = caller.admit(models=("gpt-5.5",))
    path, body = request("chat", model="gpt-5.5")
    await caller.post(grant, path, body | {"service_tier": "priority"})
    assert grant.spent_usd > 1.5 * Prices().cost("gpt-5.5", server.usage)


@every_protocol
async def test_a_stream_is_not_buffered_and_is_billed_after_its_caller_left(caller, server, protocol):
    hold = threading.Event()
    server.script = lambda _: Reply("word " * 100, hold=hold)
    async with caller.admit(protocol) as grant:
        async with caller.open(grant, *request(protocol, stream=True)) as response:
            assert b"data:" in await response.content.readuntil(b"\n\n")
            response.close()
        assert caller.ledger.spent_usd == 0 < caller.ledger.unsettled_usd
        asyncio.get_running_loop().call_later(0.05, hold.set)
    assert caller.ledger.totals().usage == server.usage
    assert caller.ledger.unsettled_usd == 0


async def test_closing_gives_up_on_a_silent_provider(caller, server, monkeypatch):
    monkeypatch.setattr("envopt.gateway.grant.SILENCE_SECONDS", 0.05)
    server.script = lambda _: Reply("Done", hold=threading.Event())
    async with caller.admit() as grant, caller.open(grant, *request("chat", stream=True)):
        pass
    assert grant.spent_usd == 0 < grant.unsettled_usd == caller.account.unsettled_usd


@pytest.mark.parametrize("asked", [False, True])
async def test_only_a_caller_that_asked_gets_the_usage_event(caller, asked):
    grant = caller.admit()
    path, body = request("chat", stream=True)
    _, text = await caller.post(grant, path, body | {"stream_options": {"include_usage": asked}})
    assert ("prompt_tokens" in text) is asked
    assert text.endswith("data: [DONE]\n\n") and grant.spent_usd > 0


@streamed_or_not
async def test_a_reply_without_usage_is_never_taken_as_free(caller, server, stream):
    server.script = lambda _: Reply("Done", without_usage=True)
    grant = caller.admit()
    status, text = await caller.post(grant, *request("chat", stream=stream))
    assert status == 200 and "Done" in text
    assert grant.stopped.is_set() and grant.failure.status == "error"
    assert caller.ledger.spent_usd == 0 < caller.ledger.unsettled_usd
    assert grant.trajectory().calls()[0].cost_usd is None


async def test_a_reply_that_cannot_be_parsed_is_billed(caller, server):
    server.script = lambda _: Reply("odd \ud800 text", tool="bash", arguments='{"command": "ls')
    grant = caller.admit()
    await caller.post(grant, *request("chat", "odd \udc00 prompt"))
    assert grant.usage == server.usage
    assert server.requests[0].prompt == "odd \udc00 prompt"
    assert grant.trajectory().calls()[0].tool_calls[0].arguments == {"input": '{"command": "ls'}


async def test_spend_never_passes_the_cap_however_many_call(caller, server):
    def dearest(conversation):
        size = len(json.dumps(conversation.body, separators=(",", ":")))
        return Reply("Done", usage=Usage(cache_write=size, output=conversation.max_output_tokens), delay=0.01)

    async def work(protocol):
        async with caller.admit(protocol, max_output_tokens=1000) as grant:
            while not grant.stopped.is_set():
                await caller.post(grant, *request(protocol, "x" * 3000, stream=True))
        return grant.failure.status

    server.script, caller.account.cap = dearest, 0.3
    assert set(await asyncio.gather(*(work(protocol) for protocol in ["chat", "messages"] * 8))) == {"budget"}
    assert 0.26 < caller.ledger.spent_usd == pytest.approx(server.cost_usd)
    assert server.cost_usd <= 0.3


async def test_a_bill_above_its_worst_case_raises_later_reservations(caller, server):
    usage = Usage(input=100_000, output=10)
    server.script, caller.account.cap = lambda _: Reply("Done", usage=usage), 1.5 * usd(usage)
    assert (await caller.post(caller.admit(), *request("chat")))[0] == 200
    assert (await caller.post(caller.admit(), *request("chat")))[0] == 403


async def test_a_waiting_call_learns_of_an_overrun_too(caller, server):
    usage = Usage(input=10_000, output=1000)
    server.script, caller.account.cap = lambda _: Reply("Done", usage=usage, delay=0.05), 0.07
    grants = [caller.admit(max_output_tokens=100, cap=1) for _ in range(2)]
    held = await caller.account.reserve(0.06, MODEL)  # Leaves room for one call at a time.
    calls = [asyncio.create_task(caller.post(grant, *request("chat"))) for grant in grants]
    while not caller.account.spent_usd:
        await asyncio.sleep(0.01)
    held.release()
    assert sorted(status for status, _ in await asyncio.gather(*calls)) == [200, 403]


@pytest.mark.parametrize("protocol", ["messages", "responses", "gemini"])
async def test_the_provider_is_asked_for_the_size_of_a_document(caller, protocol):
    path, body = request(protocol)
    documents = {
        "messages": {"type": "document", "source": {"type": "base64", "data": "JVBERg=="}},
        "responses": {"type": "input_file", "file_data": "data:application/pdf;base64,JVBERg=="},
    }
    if protocol == "gemini":
        body["contents"][0]["parts"].append(
            {"inlineData": {"mimeType": "application/pdf", "data": "JVBERg=="}}
        )
    else:
        (body.get("messages") or body["input"])[0]["content"] = [documents[protocol]]
    assert (await caller.post(caller.admit(protocol, cap=0.2), path, body))[0] == 200


async def test_a_document_that_nobody_counts_reserves_the_whole_window(caller):
    message = {"role": "user", "content": [{"type": "file", "file": {"file_id": "file-1"}}]}
    body = {"model": MODEL, "messages": [message]}
    assert (await caller.post(caller.admit(cap=3), "/v1/chat/completions", body))[0] == 403
    assert (await caller.post(caller.admit(cap=5), "/v1/chat/completions", body))[0] == 200


async def test_counting_tokens_is_free(caller):
    grant = caller.admit("messages", cap=0)
    status, text = await caller.post(grant, "/v1/messages/count_tokens", request("messages")[1])
    assert status == 200 and json.loads(text)["input_tokens"] > 0
    assert grant.turns == caller.ledger.totals().calls == 0


@pytest.mark.parametrize(
    ("fields", "dollars"),
    [
        ({}, 3.75 + 15),
        ({"prompt_cache_options": {"ttl": "12h"}}, 2.5 * 3 + 15),
        ({"service_tier": "ultrafast"}, 6 * (3.75 + 15)),
    ],
)
async def test_dearer_service_is_reserved_and_billed(caller, server, fields, dollars):
    server.script = lambda _: Reply("Done", usage=Usage(cache_write=5000, output=5000))
    grant, (path, body) = caller.admit(max_output_tokens=5000), request("responses", "x" * 5000)
    await caller.post(grant, path, body | fields)
    assert grant.spent_usd == pytest.approx(dollars / 200)
    assert caller.ledger._db.execute("select reserved_usd >= cost_usd from ledger").fetchone()[0]


async def test_a_tier_without_a_price_is_never_billed_as_standard(caller, server):
    server.script, (path, body) = lambda _: Reply("Done", service_tier="scale"), request("responses")
    status, text = await caller.post(caller.admit(), path, body | {"service_tier": "scale"})
    assert status == 403 and f"--price {MODEL}@scale=" in text and not server.requests
    await caller.post(grant := caller.admit(), path, body)
    assert grant.failure.bad_input and caller.ledger.spent_usd == 0 < caller.ledger.unsettled_usd


@pytest.mark.parametrize(("cap", "limit"), [(100, 32_000), (0.6, 16_000), (0.2, 8192)])
async def test_a_scaled_limit_gives_way_to_a_small_budget(caller, server, cap, limit):
    caller.account.cap = cap
    await caller.post(caller.admit("messages", scaled_output_tokens=32_000), *request("messages"))
    assert server.requests[0].max_output_tokens == limit


@pytest.mark.parametrize(("asked", "ours"), [(32_000, True), (40, False)])
async def test_a_cut_at_the_callers_own_limit_is_not_ours(caller, server, asked, ours):
    server.script, (path, body) = lambda _: Reply("word " * 99), request("messages")
    grant = caller.admit("messages", max_output_tokens=50, stop_at_cut=True)
    await caller.post(grant, path, body | {"max_tokens": asked})
    assert grant.stopped.is_set() is ours
