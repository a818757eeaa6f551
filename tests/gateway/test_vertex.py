"""Vertex AI, with a service account whose token server is on loopback."""

import json
import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.gateway.discovery import find_upstream
from envopt.trajectory.wire import gemini
from tests.gateway.callers import request

TOKEN = "ya29.scripted-access-token"
CLAUDE, GEMINI = "claude-sonnet-4-5@20250929", "gemini-2.5-pro"


@pytest.fixture(scope="module")
def private_key():
    return subprocess.run(["openssl", "genrsa", "2048"], capture_output=True, text=True, check=True).stdout


@pytest.fixture
async def google(server, private_key, tmp_path, monkeypatch):
    async def grant_token(request):
        tokens.asked += 1
        return web.json_response(tokens.reply, status=400 if "error" in tokens.reply else 200)

    async with RawTestServer(grant_token) as tokens:
        tokens.asked, tokens.reply = 0, {"access_token": TOKEN, "expires_in": 3600}
        account = {"type": "service_account", "project_id": "shop", "client_email": "agent@shop.invalid"}
        account |= {"private_key": private_key, "token_uri": str(tokens.make_url("/token"))}
        (tmp_path / "account.json").write_text(json.dumps(account))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
        monkeypatch.setenv("GOOGLE_VERTEX_BASE_URL", server.url)
        yield tokens


@pytest.mark.parametrize(
    ("protocol", "model", "stream", "path"),
    [
        ("messages", CLAUDE, False, f"publishers/anthropic/models/{CLAUDE}:rawPredict"),
        ("messages", CLAUDE, True, f"publishers/anthropic/models/{CLAUDE}:streamRawPredict"),
        ("gemini", GEMINI, True, f"publishers/google/models/{GEMINI}:streamGenerateContent?alt=sse"),
        ("chat", GEMINI, False, "endpoints/openapi/chat/completions"),
    ],
)
async def test_a_call_is_signed_and_metered(caller, server, google, protocol, model, stream, path):
    grant = caller.admit(provider="vertex", models=(model,))
    betas = {"anthropic-beta": "advanced-tool-use-2025-11-20"}
    for _ in range(2):
        assert (await caller.post(grant, *request(protocol, stream=stream, model=model), betas))[0] == 200
    seen = server.requests[-1]
    assert seen.path == f"/v1/projects/shop/locations/global/{path}"
    assert (seen.headers["authorization"], google.asked) == (f"Bearer {TOKEN}", 1)
    assert grant.spent_usd == pytest.approx(Prices().cost(model, server.usage, "vertex")) and grant.spent_usd
    if protocol == "messages":
        assert seen.body["anthropic_version"] == "vertex-2023-10-16" and "model" not in seen.body
        assert seen.headers["anthropic-beta"] == "tool-search-tool-2025-10-19"


async def test_a_token_is_renewed_and_goes_no_further(caller, server, google):
    google.reply["expires_in"], server.script = 1, lambda _: TOKEN
    grant = caller.admit(provider="vertex", models=(CLAUDE,))
    for _ in range(2):
        assert "[redacted]" in (await caller.post(grant, *request("messages", model=CLAUDE)))[1]
    assert google.asked == 2


async def test_revoked_credentials_stop_the_run(caller, google):
    google.reply, grant = {"error": "invalid_grant"}, caller.admit(provider="vertex", models=(GEMINI,))
    await caller.post(grant, *request("gemini", model=GEMINI))
    assert grant.failure.permanent and "invalid_grant" in grant.failure.detail
    assert caller.ledger.unsettled_usd == 0


@pytest.mark.parametrize(
    ("location", "host"),
    [("us-east5", "us-east5-aiplatform.googleapis.com"), ("", "aiplatform.googleapis.com")],
)
async def test_the_location_chooses_the_host(google, monkeypatch, location, host):
    monkeypatch.delenv("GOOGLE_VERTEX_BASE_URL")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", location)
    assert find_upstream("vertex").host == host


@pytest.mark.parametrize("content", [None, "", "[]", '{"type": "service_account"}'])
def test_unusable_credentials_are_found_up_front(monkeypatch, tmp_path, content):
    if content is not None:
        (tmp_path / "account.json").write_text(content)
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    with pytest.raises(BadInput, match="credentials"):
        find_upstream("vertex")


def test_the_traffic_type_is_the_service_tier():
    usage = {"promptTokenCount": 1, "trafficType": "ON_DEMAND_PRIORITY"}
    assert gemini.read_bill({"usageMetadata": usage}).service == {"service_tier": "priority"}
