"""The errors that real providers send, outside a stream and inside one."""

import asyncio
import json
import random
import threading
from contextlib import suppress
from dataclasses import replace

import aiohttp
import pytest

from envopt.core.values import Usage
from envopt.gateway import retries, streams
from tests.gateway.callers import PROVIDERS, one_after_another, request
from tests.model_rules import OUT_OF_MONEY, OVERLOADED, RATE_LIMIT, TOO_LONG
from tests.model_server import Reply

anywhere = pytest.mark.parametrize(
    ("stream", "after"), [(False, None), (True, 1), (False, 1)], ids=["status", "in a stream", "in a 200"]
)


@anywhere
@pytest.mark.parametrize("protocol", PROVIDERS)
async def test_a_rate_limit_is_retried_and_holds_no_money(caller, server, protocol, stream, after):
    after = 0 if protocol == "gemini" and after else after  # Its first event is output.
    server.script = one_after_another(*[Reply(error=RATE_LIMIT, error_after=after)] * 8, "Done")
    grant, caller.account.cap = caller.admit(protocol), 0.2
    status, text = await caller.post(grant, *request(protocol, stream=stream))
    assert status == 200 and "Done" in text and "Rate limit" not in text
    assert (grant.failure, caller.ledger.unsettled_usd, grant.usage) == (None, 0, server.usage)


async def test_an_error_after_the_opening_was_passed_on_is_free_too(caller, server, monkeypatch):
    monkeypatch.setattr(streams, "HOLD_SECONDS", 0)
    release = threading.Event()
    server.script = lambda _: Reply(error=RATE_LIMIT, error_after=1, hold=release)
    async with caller.open(caller.admit(), *request("responses", stream=True)) as response:
        release.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()
    assert caller.ledger.unsettled_usd == caller.ledger.spent_usd == 0


@pytest.mark.parametrize("protocol", PROVIDERS)
async def test_an_error_after_output_may_have_been_billed(caller, server, protocol):
    server.script = lambda _: Reply("word " * 50, error=OVERLOADED, error_after=4)
    with suppress(aiohttp.ClientPayloadError):
        await caller.post(caller.admit(protocol), *request(protocol, stream=True))
    assert caller.ledger.unsettled_usd > 0


@anywhere
@pytest.mark.parametrize("name", OUT_OF_MONEY)
async def test_a_spend_limit_stops_at_once(caller, server, name, stream, after):
    server.script = lambda _: Reply(error=OUT_OF_MONEY[name], error_after=after)
    grant = caller.admit("messages")
    await caller.post(grant, *request("messages", stream=stream))
    assert grant.failure.permanent and OUT_OF_MONEY[name].body["message"] in grant.failure.detail
    assert (len(server.requests), caller.ledger.unsettled_usd) == (1, 0)


@anywhere
async def test_a_full_context_is_a_limit_and_reaches_the_caller(caller, server, stream, after):
    server.script, grant = lambda _: Reply(error=TOO_LONG, error_after=after), caller.admit()
    _, text = await caller.post(grant, *request("responses", stream=stream))
    assert "context_length_exceeded" in text
    assert (grant.failure.status, len(server.requests), caller.ledger.unsettled_usd) == ("limit", 1, 0)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("category", "text", "free"), [("cyber", "", True), ("cyber", "I", False), ("bio", "", False)]
)
async def test_a_refusal_before_any_output_is_free(caller, server, stream, category, text, free):
    server.script, grant = lambda _: Reply(text, refusal=category), caller.admit("messages")
    await caller.post(grant, *request("messages", stream=stream))
    assert grant.stopped.is_set() and grant.failure.status == "limit" and category in grant.failure.detail
    assert grant.spent_usd == pytest.approx(server.cost_usd) and (grant.spent_usd == 0) is free
    assert caller.ledger.unsettled_usd == 0


def test_a_rate_limit_without_retry_after_is_waited_out_for_minutes():
    backoff, fault = retries.Backoff(), retries.Transient("429", rate_limited=True)
    delays = list(iter(lambda: backoff.next_delay(fault), None))
    assert 180 < sum(delays) <= 300 and delays[0] < 1


async def test_a_rate_limit_lowers_the_concurrency_of_every_session(caller, server):
    limited, active, seen = threading.Barrier(8), [], []

    def script(conversation):
        if len(server.requests) <= 8:
            limited.wait(20)
            return Reply(error=RATE_LIMIT)
        active.append(1)
        seen.append(len(active))
        threading.Event().wait(0.1)
        active.pop()
        return "Done"

    server.script = script
    replies = await asyncio.gather(*(caller.post(caller.admit(), *request("chat")) for _ in range(8)))
    assert {status for status, _ in replies} == {200} and max(seen) <= 4


async def test_waiting_for_money_is_not_the_agents_time(caller, server):
    grant, held = caller.admit(), await caller.account.reserve(99.99, "other")
    call = asyncio.create_task(caller.post(grant, *request("chat")))
    async with asyncio.timeout(20):
        while grant.waited_seconds < 0.2:
            await asyncio.sleep(0.05)
    assert not server.requests
    held.release()
    assert (await call)[0] == 200


async def test_the_cap_holds_for_16_sessions_under_every_fault(caller, server):
    chance = random.Random(1)

    def script(conversation):
        size = len(json.dumps(conversation.body, separators=(",", ":")))
        dearest = Reply("word " * 50, usage=Usage(cache_write=size, output=conversation.max_output_tokens))
        faults = [Reply(error=RATE_LIMIT, error_after=1), Reply(error=RATE_LIMIT), Reply(error=OVERLOADED)]
        return chance.choice([*faults, *[dearest] * 4, *(replace(dearest, break_after=n) for n in (1, 5))])

    async def work(protocol):
        async with caller.admit(protocol, max_output_tokens=1000) as grant:
            while not grant.stopped.is_set():
                with suppress(aiohttp.ClientPayloadError):
                    await caller.post(grant, *request(protocol, "x" * 3000, stream=True))

    server.script, caller.account.cap = script, 1.5
    await asyncio.gather(*(work(protocol) for protocol in ["responses", "messages"] * 8))
    ledger = caller.ledger
    assert 0.5 < ledger.spent_usd < server.cost_usd <= ledger.spent_usd + ledger.unsettled_usd <= 1.5
