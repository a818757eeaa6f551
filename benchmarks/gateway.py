"""What the gateway adds to a call, and its memory. The model server is scripted, and answers at once.

The caller, the gateway and the server each have a process of their own.
"""

import asyncio
import json
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import click

STREAMS = 256
SESSIONS = 10_000
PATHS = {"anthropic": "/v1/messages", "openai": "/v1/chat/completions"}
ANSWER = "A reply of about two hundred tokens. " * 22


def peak_megabytes():
    """Linux only. `getrusage` would give the parent's peak, where that is higher."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def run_server(pipe):
    import threading

    from tests.model_server import ModelServer, Reply

    release = threading.Event()

    def script(conversation):
        return Reply(ANSWER, hold=release if "x-hold" in conversation.headers else None)

    with ModelServer(script) as server:
        pipe.send((server.url, server.env))
        pipe.recv()
        release.set()
        pipe.recv()


def run_gateway(pipe, env):
    os.environ.clear()
    os.environ.update(env)
    asyncio.run(serve_gateway(pipe))


async def serve_gateway(pipe):
    from envopt.budget.account import Account
    from envopt.budget.ledger import Ledger
    from envopt.budget.prices import Prices
    from envopt.gateway.gateway import Gateway
    from envopt.gateway.grant import Access
    from envopt.store.run import Run

    grants = {}

    async def admit(body):
        access = Access(provider=body["provider"], models=(body["model"],))
        grant = gateway.admit(account.child(f"stage/{time.monotonic_ns()}", 1000), access)
        grants[grant.token] = grant
        return {"token": grant.token}

    async def close(body):
        await grants.pop(body["token"]).close()
        return {}

    async def measure(_):
        return {"megabytes": peak_megabytes(), "cpu": time.process_time()}

    with tempfile.TemporaryDirectory() as folder, Run.create(Path(folder), "benchmark", {}) as run:
        account = Account(Ledger(run), 1e6)
        async with Gateway(Prices()) as gateway:
            control = gateway.admit(account, routes={"admit": admit, "close": close, "measure": measure})
            pipe.send((gateway.url, control.token))
            await asyncio.to_thread(pipe.recv)


@contextmanager
def process(target, *arguments):
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("spawn").Process(
        target=target, args=(theirs, *arguments), daemon=True
    )
    child.start()
    try:
        yield ours
    finally:
        ours.send("end")
        child.join(5)


def make_request(provider, kilobytes, stream, serial=0):
    """Half tool definitions and half conversation, as a coding agent sends."""
    line = 'def total(rows):\n    return sum(row["amount"] for row in rows)  # by month\n'
    tools = [{"name": f"tool{n}", "description": line * 25} for n in range(kilobytes // 4)]
    if provider == "openai":
        tools = [{"type": "function", "function": tool} for tool in tools]
    roles = ["user", "assistant"] * (kilobytes // 4)
    messages = [{"role": role, "content": line * 12} for role in roles] + [
        {"role": "user", "content": str(serial)}
    ]
    model = "claude-sonnet-4-6" if provider == "anthropic" else "gpt-5.5"
    limit = "max_tokens" if provider == "anthropic" else "max_completion_tokens"
    return {"model": model, limit: 4096, "stream": stream, "tools": tools, "messages": messages}


class Caller:
    def __init__(self, http, server_url, gateway_url, control):
        self.http, self.server_url, self.gateway_url, self._control = http, server_url, gateway_url, control

    async def control(self, route, **body):
        url = f"{self.gateway_url}/t/{self._control}/routes/{route}"
        async with self.http.post(url, json=body) as response:
            return await response.json()

    async def admit(self, provider):
        model = make_request(provider, 0, False)["model"]
        return (await self.control("admit", provider=provider, model=model))["token"]

    async def milliseconds(self, url, token, data):
        start = time.perf_counter()
        async with self.http.post(url, data=data, headers={"x-api-key": token}) as response:
            await response.read()
        return (time.perf_counter() - start) * 1000

    async def latency(self, provider, kilobytes, stream, calls):
        """Direct and through the gateway in turn. A session makes 20 calls."""
        direct, through = [], []
        cpu = (await self.control("measure"))["cpu"]
        for session in range(calls // 20):
            token = await self.admit(provider)
            for serial in range(20):
                data = json.dumps(make_request(provider, kilobytes, stream, (session, serial))).encode()
                direct.append(await self.milliseconds(self.server_url + PATHS[provider], token, data))
                through.append(await self.milliseconds(self.gateway_url + PATHS[provider], token, data))
            await self.control("close", token=token)
        cpu = ((await self.control("measure"))["cpu"] - cpu) * 1000 / len(through)
        return statistics.median(direct), statistics.median(through), cpu

    async def sessions(self, count):
        data = json.dumps(make_request("openai", 0, False)).encode()
        for _ in range(count):
            token = await self.admit("openai")
            await self.milliseconds(self.gateway_url + PATHS["openai"], token, data)
            await self.control("close", token=token)
        return (await self.control("measure"))["megabytes"]

    async def streams(self, release):
        async def begin(serial):
            headers = {"x-api-key": await self.admit("anthropic"), "x-hold": "1"}
            body = make_request("anthropic", 88, True, serial)
            response = await self.http.post(self.gateway_url + PATHS["anthropic"], json=body, headers=headers)
            await response.content.readuntil(b"\n\n")
            return response

        responses = await asyncio.gather(*map(begin, range(STREAMS)))
        release()
        whole = sum([b"message_stop" in await response.content.read() for response in responses])
        return whole, (await self.control("measure"))["megabytes"]


async def report(server, server_url, gateway, calls):
    import aiohttp

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as http:
        caller = Caller(http, server_url, *gateway)
        early, late = await caller.sessions(SESSIONS // 10), await caller.sessions(SESSIONS * 9 // 10)
        click.echo(
            f"peak memory after {SESSIONS // 10:,} sessions {early:.0f} MB, after {SESSIONS:,} {late:.0f} MB"
        )
        click.echo("median ms a call                 direct  gateway  added  ratio  gateway CPU")
        for provider in PATHS:
            for kilobytes in (4, 88):
                for stream in (False, True):
                    direct, through, cpu = await caller.latency(provider, kilobytes, stream, calls)
                    name = f"{provider}, {kilobytes} KB, {'streamed' if stream else 'whole'}"
                    figures = f"{direct:7.2f} {through:8.2f} {through - direct:6.2f} {through / direct:6.2f}"
                    click.echo(f"{name:31} {figures} {cpu:12.2f}")
        whole, megabytes = await caller.streams(lambda: server.send("release"))
        click.echo(
            f"{STREAMS} streams at once, 88 KB requests: {whole} whole, peak memory {megabytes:.0f} MB"
        )


@click.command(help=__doc__)
@click.option(
    "--calls", type=click.IntRange(20), default=300, help="Calls for each row of the latency table."
)
def main(calls):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4 * STREAMS), hard))
    with process(run_server) as server:
        server_url, env = server.recv()
        with process(run_gateway, env) as gateway:
            asyncio.run(report(server, server_url, gateway.recv(), calls))
