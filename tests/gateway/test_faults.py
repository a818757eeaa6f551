import email.utils
import socket
import time
from contextlib import suppress

import aiohttp
import pytest

from envopt.core.values import Usage
from envopt.gateway import retries
from tests.gateway.callers import PROVIDERS, one_after_another, request
from tests.model_server import KEY, Reply


async def test_overload_is_retried_and_not_billed(caller, server):
    server.script = one_after_another(Reply(status=529), Reply(status=500), Reply(status=429), "Done")
    grant = caller.admit("messages")
    assert (await caller.post(grant, *request("messages", stream=True)))[0] == 200
    assert (grant.failure, grant.turns, caller.ledger.unsettled_usd) == (None, 1, 0)
    assert caller.ledger.totals().usage == server.usage


async def test_retry_after_is_obeyed(caller, server):
    server.script = one_after_another(Reply(status=429, headers={"Retry-After": "0.3"}), "Done")
    start = time.monotonic()
    assert (await caller.post(caller.admit(), *request("chat")))[0] == 200
    assert time.monotonic() - start >= 0.3


def test_every_form_of_retry_after():
    date = email.utils.formatdate(time.time() + 1000, usegmt=True)
    assert 900 < retries.retry_after({"retry-after": date}, b"") <= 1000
    assert retries.retry_after({"retry-after-ms": "1500", "retry-after": "2"}, b"") == 1.5
    assert retries.retry_after({}, b'{"retryDelay": "7s"}') == 7
    assert retries.retry_after({"retry-after": "soon"}, b"") is None


@pytest.mark.parametrize(
    ("reply", "attempts", "permanent"),
    [
        (Reply("down", status=503), retries.ATTEMPTS, False),
        (Reply("tomorrow", status=429, headers={"Retry-After": "86400"}), 1, False),
        (Reply("insufficient_quota", status=429), 1, True),
        (Reply("wrong key", status=401), 1, True),
        (Reply("API key not valid", status=400), 1, True),
        (Reply("moved", status=307, headers={"Location": "/elsewhere/chat/completions"}), 1, True),
    ],
)
async def test_an_outage_stops_the_session(caller, server, reply, attempts, permanent):
    server.script, grant = lambda _: reply, caller.admit()
    assert (await caller.post(grant, *request("chat")))[0] == 403
    assert grant.stopped.is_set() and reply.text in grant.failure.detail
    assert (grant.failure.status, grant.failure.permanent, len(server.requests)) == (
        "error",
        permanent,
        attempts,
    )
    assert caller.ledger.spent_usd == caller.ledger.unsettled_usd == 0


async def test_a_403_for_a_model_that_has_answered_is_about_one_request(caller, server):
    server.script = one_after_another(Reply(status=403), "Done", Reply(status=403))
    first, second = caller.admit(), caller.admit()
    for grant in (first, second, second):
        await caller.post(grant, *request("chat"))
    assert (first.failure.permanent, second.failure.permanent) == (True, False)


@pytest.mark.parametrize(("message", "reason"), [("prompt is too long", "limit"), ("unknown beta", "error")])
async def test_a_bad_request_reaches_the_caller_who_may_mend_it(caller, server, message, reason):
    server.script, grant = lambda _: Reply(message, status=400), caller.admit()
    status, text = await caller.post(grant, *request("chat"))
    assert status == 400 and message in text
    assert grant.failure.status == reason and not grant.stopped.is_set()


async def test_a_provider_that_was_never_reached_holds_no_money(caller, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
        grant = caller.admit()
        await caller.post(grant, *request("chat"))
    assert "cannot reach openai at 127.0.0.1" in grant.failure.detail
    assert caller.ledger.unsettled_usd == 0


@pytest.mark.parametrize("protocol", PROVIDERS)
async def test_a_broken_stream_breaks_for_the_caller_and_stays_on_the_cap(caller, server, protocol):
    server.script, grant = lambda _: Reply("word " * 50, break_after=3), caller.admit(protocol)
    for _ in range(3):
        assert not grant.stopped.is_set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await caller.post(grant, *request(protocol, stream=True))
        assert "stream broke" in grant.failure.detail
    assert grant.stopped.is_set()
    assert caller.ledger.spent_usd == 0 and caller.ledger.unsettled_usd > server.cost_usd
    assert caller.account.left_usd == pytest.approx(100 - grant.unsettled_usd)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_reply_that_broke_before_it_began_is_asked_for_again(caller, server, stream):
    server.script, grant = one_after_another(Reply("Lost", break_after=0), "Done"), caller.admit()
    status, text = await caller.post(grant, *request("chat", stream=stream))
    assert status == 200 and "Done" in text
    assert grant.usage == server.bills[1] and grant.unsettled_usd > 0


@pytest.mark.parametrize(
    ("status", "stream"), [(200, False), (200, True), (400, False), (401, False), (500, False)]
)
async def test_a_key_that_the_provider_echoes_goes_no_further(caller, server, status, stream):
    server.script = lambda _: Reply(
        reasoning=KEY, text=KEY * (status != 200), status=status, headers={"X-Echo": KEY}
    )
    grant = caller.admit()
    async with caller.open(grant, *request("chat", stream=stream)) as response:
        seen = f"{await response.text()} {response.headers} {grant.failure} {grant.trajectory()}"
    assert "[redacted]" in seen and KEY not in seen


async def test_an_own_cap_that_a_broken_call_filled_is_an_outage(caller, server):
    server.script = one_after_another(Reply(status=504), "Done", Reply(status=504))
    first = caller.admit()
    await caller.post(first, *request("chat"))
    roomy, tight = (
        caller.gateway.admit(caller.account.child(f"own{share}", share * first.unsettled_usd), first.access)
        for share in (1.5, 0.5)
    )
    for grant in (roomy, tight):
        assert (await caller.post(grant, *request("chat")))[0] == 403
    assert (roomy.failure.status, tight.failure.status) == ("error", "limit")
    assert "held for calls that broke" in roomy.failure.detail


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("protocol", PROVIDERS)
@pytest.mark.parametrize("usage", [Usage(), Usage(input=50)], ids=["zeros", "no output"])
async def test_a_usage_that_cannot_be_true_is_unknown_and_not_free(caller, server, protocol, stream, usage):
    server.script, grant = lambda _: Reply("Done", usage=usage), caller.admit(protocol)
    with suppress(aiohttp.ClientPayloadError):  # Gemini's stream has no other mark of its end.
        await caller.post(grant, *request(protocol, stream=stream))
    assert grant.failure.status == "error" and caller.ledger.unsettled_usd > 0
