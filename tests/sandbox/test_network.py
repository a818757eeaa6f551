"""Conformance: the gateway link and the allow-list. Every server is the test's own."""

import asyncio
import hashlib
import tempfile
from pathlib import Path

import pytest
from aiohttp import web

from envopt.core.errors import BadInput
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Description, SandboxSettings, WebRequest
from envopt.sandbox.network.link import open_link
from envopt.sandbox.network.proxy import may_reach, parse_rule

CLIENT = """
import hashlib, http.client, os, sys
from concurrent.futures import ThreadPoolExecutor

def connect(variable="ENVOPT_GATEWAY"):
    return http.client.HTTPConnection(os.environ[variable].removeprefix("http://"))

def ask(connection, path, body=None):
    connection.request("POST", path, body)
    return connection.getresponse()
"""


class Server:
    def __init__(self):
        self.proceed = asyncio.Event()
        self.abandoned = asyncio.Event()
        self.seen = []

    async def handle(self, request):
        self.seen.append((request.host, request.path_qs))
        if request.path != "/stream":
            return web.Response(body=await request.read() or b"hello")
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"first\n")
        try:
            await self.proceed.wait()
        except asyncio.CancelledError:
            self.abandoned.set()
            raise
        await response.write(b"second\n")
        return response


@pytest.fixture
async def server():
    server = Server()
    app = web.Application(client_max_size=1 << 26)
    app.router.add_post("/{path:.*}", server.handle)
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        server.socket = Path(short, "socket")
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        server.port = runner.addresses[0][1]
        await web.UnixSite(runner, server.socket).start()
        yield server
        await runner.cleanup()


@pytest.mark.isolation
async def test_without_python_the_link_runs_on_perl(server, run, eventually):
    script = """
def echo(number):
    body = bytes([number]) * 2_000_000
    return ask(connect(), "/", body).read() == body
print(*ThreadPoolExecutor(6).map(echo, range(6)))
print(ask(connect(), "/stream").readline())
"""
    async with open_sandbox(Description(SandboxSettings(backend="bubblewrap"))) as sandbox:
        sandbox.env["ENVOPT_PYTHON"] = "absent"
        async with open_link(sandbox, [lambda: asyncio.open_unix_connection(server.socket)]) as [port]:
            options = {"stdin": (CLIENT + script).encode(), "env": {"ENVOPT_GATEWAY": f"127.0.0.1:{port}"}}
            assert await run(sandbox, "python3 -", **options) == "True " * 5 + "True\nb'first\\n'\n"
            await eventually(server.abandoned.is_set)


async def test_the_gateway_carries_large_parallel_requests(any_sandbox, server, run):
    script = """
def echo(number):
    body = bytes([number]) * 2_000_000
    return hashlib.md5(ask(connect(), "/", body).read()).hexdigest()
print(*ThreadPoolExecutor(8).map(echo, range(8)))
"""
    async with any_sandbox(gateway=server.socket) as sandbox:
        digests = await run(sandbox, "python3 -", stdin=(CLIENT + script).encode())
    assert digests.split() == [hashlib.md5(bytes([number]) * 2_000_000).hexdigest() for number in range(8)]


async def test_the_gateway_streams_and_learns_when_a_client_goes(any_sandbox, server):
    script = "for line in ask(connect(), '/stream'): print(line.decode(), end='', flush=True)"
    async with any_sandbox(gateway=server.socket, env={"SCRIPT": CLIENT + script}) as sandbox:
        leaving, staying = [await sandbox.spawn('python3 -c "$SCRIPT"') for _ in range(2)]
        assert await leaving.stdout.readline() == await staying.stdout.readline() == b"first\n"
        leaving.kill()
        await server.abandoned.wait()
        server.proceed.set()
        assert await staying.stdout.read() == b"second\n"


async def test_the_link_comes_back_after_it_is_killed(isolated_sandbox, server, run):
    async with isolated_sandbox(gateway=server.socket) as sandbox:
        await sandbox.exec("kill -KILL -1", timeout=60)
        script = CLIENT + "print(ask(connect(), '/').read().decode())"
        retrying = 'until python3 -c "$SCRIPT"; do sleep 0.1; done'
        assert await run(sandbox, retrying, env={"SCRIPT": script}) == "hello\n"


async def test_only_allowed_hosts_are_reached_and_all_are_logged(isolated_sandbox, server, run):
    port = server.port
    script = f"""
print(ask(connect("HTTP_PROXY"), "http://127.0.0.1:{port}/page?q=1").status)
print(ask(connect("HTTP_PROXY"), "http://localhost:{port}/other").status)
print(ask(connect("HTTP_PROXY"), "/nonsense").status)
for host in ("127.0.0.1", "localhost"):
    tunnel = connect("HTTPS_PROXY")
    tunnel.set_tunnel(host, {port})
    try:
        print(ask(tunnel, "/tunnel").status)
    except OSError as error:
        print("403" in str(error))
"""
    log = []
    # Each rule but the first falls short: a wildcard never leads to loopback, and a bare name has web ports.
    rules = (f"127.0.0.1:{port}", f"*:{port}", "localhost")
    async with isolated_sandbox(allow_hosts=rules, log_web=log.append) as sandbox:
        statuses = await run(sandbox, "python3 -", stdin=(CLIENT + script).encode())
    assert statuses.split() == ["200", "403", "400", "200", "True"]
    assert server.seen == [(f"127.0.0.1:{port}", "/page?q=1"), (f"127.0.0.1:{port}", "/tunnel")]
    assert log == [
        WebRequest("POST", "127.0.0.1", port, f"http://127.0.0.1:{port}/page?q=1", True),
        WebRequest("POST", "localhost", port, f"http://localhost:{port}/other", False),
        WebRequest("CONNECT", "127.0.0.1", port, None, True),
        WebRequest("CONNECT", "localhost", port, None, False),
    ]


def test_rules():
    assert parse_rule("Example.COM.") == ("example.com", (80, 443))
    assert parse_rule("*.example.com:8080") == ("*.example.com", (8080,))
    for rule in ("https://example.com", "*example.com", ""):
        with pytest.raises(BadInput, match="not a host"):
            parse_rule(rule)


def test_where_a_wildcard_may_lead():
    assert may_reach("*.example.com", "10.0.0.1") and not may_reach("*", "10.0.0.1")
    for address in ("127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0", "fe80::1"):
        assert not may_reach("*.example.com", address)
