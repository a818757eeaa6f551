"""The one link out of a sandbox: loopback ports inside that lead to servers outside.

It runs over the standard streams of a command in the sandbox (relay.py), so it works with every
backend, also where no socket can be mounted.
"""

import asyncio
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from envopt.core.errors import Outage
from envopt.sandbox.base import Process, Sandbox
from envopt.sandbox.network.relay import CHUNK, CLOSE, DATA, HEADER, OPEN, TAKEN, WINDOW

MOST_CONNECTIONS = 400

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Connect = Callable[[], Awaitable[Streams]]


class _Connection:
    def __init__(self, relay: Process, number: int, connect: Connect) -> None:
        self._relay = relay
        self._number = number
        self.window = asyncio.Semaphore(WINDOW)
        self.arrived: asyncio.Queue[bytes] = asyncio.Queue(WINDOW)
        self.task = asyncio.create_task(self._carry(connect))

    def _send(self, kind: int, data: bytes = b"") -> None:
        if not self._relay.stdin.is_closing():
            self._relay.stdin.write(HEADER.pack(kind, self._number, len(data)) + data)

    async def _carry(self, connect: Connect) -> None:
        try:
            with suppress(OSError):
                reader, writer = await connect()
                uploading = asyncio.create_task(self._upload(writer))
                try:
                    while await self.window.acquire() and (data := await reader.read(CHUNK)):
                        await self._relay.stdin.drain()
                        self._send(DATA, data)
                finally:
                    uploading.cancel()
                    writer.close()
        finally:
            self._send(CLOSE)

    async def _upload(self, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await self.arrived.get():
                writer.write(data)
                await writer.drain()
                self._send(TAKEN)
            writer.write_eof()


@asynccontextmanager
async def open_link(sandbox: Sandbox, servers: Sequence[Connect]) -> AsyncIterator[list[int]]:
    """Gives the port inside for each server."""
    relay, ports = await _start_relay(sandbox, [0] * len(servers))
    serving = asyncio.create_task(_keep_serving(sandbox, relay, servers, ports))
    try:
        yield ports
    finally:
        serving.cancel()
        await asyncio.wait([serving])


async def _start_relay(sandbox: Sandbox, ports: Sequence[int]) -> tuple[Process, list[int]]:
    python = shlex.quote(sandbox.env.get("ENVOPT_PYTHON", "python3"))
    # The source comes on stdin, which keeps it out of `ps`.
    loaders = {
        "relay.py": (f"{python} -I -S -c", "import sys; exec(sys.stdin.buffer.read({}))"),
        "relay.pl": ("perl -e", "read STDIN, $_, {}; eval; die $@"),
    }
    reasons = []
    for name, (interpreter, loader) in loaders.items():
        source = Path(__file__).with_name(name).read_bytes()
        program = f"{interpreter} '{loader.format(len(source))}'"
        relay = await sandbox.spawn(f"cd / && exec {program} {' '.join(map(str, ports))}")
        relay.stdin.write(source)
        if len(bound := (await relay.stdout.readline()).split()) == len(ports):
            return relay, [int(port) for port in bound]
        reasons.append((await relay.stderr.read(1000)).decode(errors="replace").strip())
    raise Outage(f"The sandbox's link to the gateway needs Python 3 or Perl: {'; '.join(reasons)}")


async def _keep_serving(
    sandbox: Sandbox, relay: Process, servers: Sequence[Connect], ports: list[int]
) -> None:
    """An agent that runs `pkill python` must not cut itself off."""
    while True:
        try:
            await _serve(relay, servers)
        finally:
            relay.stdin.close()  # It then ends, so the ports close with the link.
        relay.kill()
        with suppress(Outage):
            await relay.wait()
            relay, _ = await _start_relay(sandbox, ports)
            continue
        await asyncio.sleep(1)


async def _serve(relay: Process, servers: Sequence[Connect]) -> None:
    """Until the relay ends or breaks the protocol: the agent can write to its output."""
    connections: dict[int, _Connection] = {}
    try:
        with suppress(asyncio.IncompleteReadError, asyncio.QueueFull, IndexError, OSError):
            while True:
                kind, number, length = HEADER.unpack(await relay.stdout.readexactly(HEADER.size))
                if length > CHUNK or len(connections) > MOST_CONNECTIONS:
                    return
                data = await relay.stdout.readexactly(length)
                connection = connections.get(number)
                if kind == OPEN and not connection:
                    connections[number] = _Connection(relay, number, servers[data[0]])
                elif connection and kind == DATA:
                    connection.arrived.put_nowait(data)
                elif connection and kind == TAKEN:
                    connection.window.release()
                elif connection:
                    connections.pop(number).task.cancel()
    finally:
        for connection in connections.values():
            connection.task.cancel()
