import asyncio
import base64
import ssl
import subprocess
from urllib.parse import urlsplit

import pytest

from envopt.core.errors import BadInput
from envopt.gateway.discovery import find_upstream
from envopt.gateway.network import find_network
from tests.gateway.callers import request
from tests.model_server import KEY, ModelServer


@pytest.mark.parametrize(
    ("provider", "env", "message"),
    [
        ("openai", {}, "OPENAI_API_KEY"),
        ("anthropic", {}, "ANTHROPIC_API_KEY"),
        ("gemini", {}, "GEMINI_API_KEY"),
        ("azure", {}, "AZURE_OPENAI_ENDPOINT"),
        ("other", {}, "not among the providers"),
        ("openai", {"OPENAI_BASE_URL": "localhost:8000"}, "OPENAI_BASE_URL must be an address"),
        ("openai", {"OPENAI_BASE_URL": "http://localhost:port"}, "OPENAI_BASE_URL must be an address"),
        ("openai", {"OPENAI_API_KEY": f"{KEY}\nmore"}, "line break"),
        ("openai", {"OPENAI_API_KEY": KEY, "OPENAI_CUSTOM_HEADERS": KEY}, "Name: value"),
    ],
)
def test_bad_settings_are_found_up_front(monkeypatch, provider, env, message):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(BadInput, match=message) as error:
        find_upstream(provider)
    assert KEY not in str(error.value)


async def test_a_server_of_ones_own_needs_no_key(caller, server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    await caller.post(caller.admit(), *request("chat"))
    assert "authorization" not in server.requests[0].headers


async def test_a_password_in_the_address_becomes_a_header(caller, server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//me:p%40ss@"))
    await caller.post(caller.admit(), *request("chat"))
    assert server.requests[0].headers["authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


@pytest.mark.parametrize(
    ("protocol", "version", "path"),
    [
        ("chat", "", "/openai/v1/chat/completions"),
        ("responses", "", "/openai/v1/responses"),
        ("chat", "2024-10-21", "/openai/deployments/scripted/chat/completions?api-version=2024-10-21"),
        ("responses", "2025-04-01-preview", "/openai/responses?api-version=2025-04-01-preview"),
    ],
)
async def test_azure(caller, server, monkeypatch, protocol, version, path):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.url}/openai/v1/")
    monkeypatch.setenv("OPENAI_API_VERSION", version)
    grant = caller.admit(provider="azure")
    await caller.post(grant, *request(protocol, stream=True))
    [seen] = server.requests
    assert (seen.path, seen.headers["api-key"], grant.usage) == (path, KEY, server.usage)
    assert "max_tokens" not in seen.body and "authorization" not in seen.headers


async def test_gemini_speaks_chat_completions_too(caller, server):
    await caller.post(caller.admit(provider="gemini"), *request("chat"))
    [seen] = server.requests
    assert (seen.path, seen.headers["authorization"]) == ("/v1beta/openai/chat/completions", f"Bearer {KEY}")


async def test_a_company_gateway_gets_its_path_and_headers(caller, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.url}/llm/v1/?tenant=7")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: accounting\r\nX-Gateway-Key: hunter2hunter2")
    server.script = lambda _: "accounting hunter2hunter2"
    _, text = await caller.post(caller.admit("messages"), *request("messages"), {"X-Team": "another"})
    [seen] = server.requests
    assert (seen.path, seen.headers["x-team"]) == ("/llm/v1/messages?tenant=7", "accounting")
    assert "accounting [redacted]" in text


@pytest.fixture
def secure(tmp_path):
    """A model server that demands a client certificate. One self-signed certificate serves both sides."""
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2"
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:models.invalid"]
    subprocess.run(["openssl", *options.split(), *names, "-out", certificate, "-keyout", key], check=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(certificate, key)
    with ModelServer(tls=context) as server:
        yield (
            server,
            {"SSL_CERT_FILE": certificate, "ENVOPT_CLIENT_CERT": certificate, "ENVOPT_CLIENT_KEY": key},
        )


async def test_an_unknown_authority_is_named_and_not_retried(caller, secure, monkeypatch):
    secure[0].install(monkeypatch)
    grant = caller.admit()
    await caller.post(grant, *request("chat"))
    assert grant.failure.permanent and "SSL_CERT_FILE" in grant.failure.detail
    assert caller.ledger.unsettled_usd == 0


def test_a_python_without_certificate_authorities_gets_certifis(monkeypatch, tmp_path):
    """python.org's Python for macOS looks for them in a folder that is empty until a script is run."""
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", "")
    assert ssl.create_default_context().cert_store_stats()["x509_ca"] == 0
    assert find_network("https://models.invalid").tls.cert_store_stats()["x509_ca"] > 50


@pytest.mark.parametrize(
    ("provider", "env", "speaks"),
    [
        ("openai", {}, True),
        ("openai", {"OPENAI_BASE_URL": "https://eu.api.openai.com/v1"}, True),
        ("openai", {"OPENAI_BASE_URL": "https://models.invalid/v1"}, False),
        ("azure", {}, True),
        ("azure", {"OPENAI_API_VERSION": "2024-10-21"}, False),
    ],
)
def test_who_is_spoken_to_in_responses(monkeypatch, provider, env, speaks):
    for name, value in ({"OPENAI_API_KEY": KEY, "AZURE_OPENAI_ENDPOINT": "https://a.invalid"} | env).items():
        monkeypatch.setenv(name, value)
    assert ("responses" in find_upstream(provider).known_protocols("gpt-5.6")) is speaks


async def test_a_proxy_with_a_password_and_a_company_authority(caller, secure, monkeypatch):
    server, variables = secure
    tunnels = []

    async def pump(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        tunnels.append(await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(server.url).port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    proxy = await asyncio.start_server(tunnel, "127.0.0.1", 0)
    variables["HTTPS_PROXY"] = f"http://me:secret@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    variables["OPENAI_BASE_URL"] = "https://models.invalid/v1"
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    status, _ = await caller.post(caller.admit(), *request("chat", stream=True))
    proxy.close()
    assert status == 200 and caller.ledger.totals().usage == server.usage
    assert (
        tunnels[0].startswith(b"CONNECT models.invalid:443") and base64.b64encode(b"me:secret") in tunnels[0]
    )


async def test_a_missing_certificate_file_is_bad_input(caller, secure, monkeypatch):
    secure[0].install(monkeypatch)
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    with pytest.raises(BadInput, match="SSL_CERT_FILE"):
        caller.admit()
