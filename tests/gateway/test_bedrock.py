import base64
import hashlib
import hmac
import json
import re
import struct
import zlib
from urllib.parse import quote

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.core.values import Usage
from envopt.gateway.discovery import find_upstream
from tests.gateway.callers import request
from tests.model_replies import WRITERS, Answer
from tests.model_requests import read_conversation
from tests.model_rules import refusal

MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
SECRET = "scripted-secret-access-key"
USAGE = Usage(input=3, cache_read=900, cache_write=200, output=40)


@pytest.fixture(autouse=True)
def no_instance_metadata(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def frame(headers, payload):
    """One message of AWS's event stream encoding."""
    packed = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name, 7, len(value), value)
        for name, value in headers.items()
    )
    prelude = struct.pack(">II", 16 + len(packed) + len(payload), len(packed))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + packed + payload
    return message + struct.pack(">I", zlib.crc32(message))


def chunk(event):
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    return frame({b":message-type": b"event", b":event-type": b"chunk"}, payload)


def is_signed(request, data):
    """Signature Version 4, worked out from the request as it arrived."""
    scope, names, signature = re.search(
        r"=AKIDSCRIPTED/(\S+), SignedHeaders=(\S+), Signature=(\w+)", request.headers["Authorization"]
    ).groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(
        ["POST", quote(request.raw_path), "", headers, names, hashlib.sha256(data).hexdigest()]
    )
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{SECRET}".encode()
    for part in [
        *scope.split("/"),
        "\n".join(["AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], scope, digest]),
    ]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature and "/eu-west-1/bedrock/" in scope


@pytest.fixture
async def bedrock(monkeypatch):
    async def invoke(request):
        server.seen.append((request, await request.read()))
        conversation = read_conversation("/messages", {}, await request.json())
        if error := refusal(conversation):
            return web.json_response({"message": error.body["message"]}, status=error.status)
        body, events = WRITERS["messages"](Answer(conversation, 1, "Two files", "", None, {}, USAGE, False))
        if request.path.endswith("/invoke"):
            return web.json_response(body)
        data = server.faults.pop() if server.faults else b"".join(map(chunk, events))
        response = web.StreamResponse(headers={"Content-Type": "application/vnd.amazon.eventstream"})
        await response.prepare(request)
        for start in range(0, len(data), 100):
            await response.write(data[start : start + 100])
        return response

    async with RawTestServer(invoke) as server:
        server.seen, server.faults = [], []
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", str(server.make_url("")))
        monkeypatch.setenv("AWS_REGION", "eu-west-1")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDSCRIPTED")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        yield server


@pytest.mark.parametrize(("stream", "action"), [(False, "invoke"), (True, "invoke-with-response-stream")])
async def test_a_signed_call_is_metered_at_bedrocks_price(caller, bedrock, stream, action):
    grant = caller.admit(provider="bedrock", models=(MODEL,))
    path, body = request("messages", stream=stream, model=MODEL)
    status, text = await caller.post(grant, f"{path}?beta=true", body, {"anthropic-beta": "a-1, b-2"})
    assert status == 200 and "Two files" in text and ("event: message_stop" in text) is stream
    [(seen, data)] = bedrock.seen
    assert seen.path == f"/model/{MODEL}/{action}" and is_signed(seen, data)
    sent = json.loads(data)
    assert (sent["anthropic_version"], sent["anthropic_beta"]) == ("bedrock-2023-05-31", ["a-1", "b-2"])
    assert not {"model", "stream"} & sent.keys()
    assert grant.spent_usd == Prices().cost(MODEL, USAGE, "bedrock") > 0


async def test_betas_go_by_bedrocks_own_names(caller, bedrock):
    grant = caller.admit(provider="bedrock", models=(MODEL,))
    betas = {"anthropic-beta": "advanced-tool-use-2025-11-20,prompt-caching-scope-2026-01-05,a-1"}
    assert (await caller.post(grant, *request("messages", model=MODEL), betas))[0] == 200
    assert json.loads(bedrock.seen[0][1])["anthropic_beta"] == ["tool-search-tool-2025-10-19", "a-1"]


async def test_an_api_key_and_throttling_inside_the_stream(caller, bedrock, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "scripted-api-key")
    headers = {b":message-type": b"exception", b":exception-type": b"throttlingException"}
    bedrock.faults.append(frame(headers, b'{"message": "Slow down"}'))
    grant = caller.admit(provider="bedrock", models=(MODEL,))
    assert (await caller.post(grant, *request("messages", stream=True, model=MODEL)))[0] == 200
    assert [seen.headers["Authorization"] for seen, _ in bedrock.seen] == ["Bearer scripted-api-key"] * 2
    assert (grant.usage, grant.unsettled_usd) == (USAGE, 0)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({}, "AWS_REGION"),
        ({"AWS_REGION": "eu-west-1"}, "needs credentials"),
        ({"AWS_PROFILE": "absent"}, "absent"),
    ],
)
def test_missing_settings_are_found_up_front(monkeypatch, env, message):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(BadInput, match=message):
        find_upstream("bedrock")
