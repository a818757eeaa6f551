"""The watched connection to one server's process. A crash, a hang or a flood ends it, with the cause."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from envopt.core.display import shorten
from envopt.core.errors import Outage
from envopt.core.values import Json
from envopt.sandbox.base import Process
from envopt.services.declaration import Server

if TYPE_CHECKING:
    from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

    from envopt.services.client import Remote

FLOOD_BYTES = 8 * 2**20
"""The most that a server may send from one call to the next, and write to its log in that time."""
FLOOD_MESSAGES = 10_000
FLOODED = f"flooded its output: over {FLOOD_BYTES >> 20} MiB or {FLOOD_MESSAGES:,} lines for one call"

_LAST_WORDS_BYTES = 400
_LAST_WORDS_SECONDS = 1


class Connection:
    """`processes` are the one that speaks MCP on its standard streams, and any that it depends on."""

    remote: "Remote"

    def __init__(
        self, name: str, server: Server, processes: Sequence[Process], on_fault: Callable[[str], None]
    ) -> None:
        self.name, self.server = name, server
        self._processes, self._on_fault = processes, on_fault
        self._fault: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._turn = asyncio.Lock()
        self._bytes = self._messages = 0
        self._log = b""
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Raises Outage. Call `close` either way."""
        from envopt.services.client import open_remote

        ready: asyncio.Future[Remote] = asyncio.get_running_loop().create_future()

        async def hold() -> None:
            try:
                async with open_remote(self._transport()) as remote:
                    ready.set_result(remote)
                    await asyncio.Future()
            except Exception as error:
                await self._blame(f"broke the protocol: {root_cause(error)}")

        self._tasks += [asyncio.create_task(self._watch(process)) for process in self._processes]
        self._tasks.append(asyncio.create_task(hold()))
        await self._within(ready, self.server.start_timeout, "list of its tools")
        self.remote = ready.result()

    async def call(self, tool: str, arguments: Json) -> Json:
        """One at a time, so that the time and the output of each are its own. Raises Outage."""
        async with self._turn:
            self._bytes = self._messages = 0
            work = asyncio.create_task(self._call(tool, arguments))
            await self._within(work, self.server.timeout, f"answer to {tool}")
            return work.result()

    async def close(self) -> None:
        self._on_fault = lambda _: None
        self._fail("was stopped")
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _call(self, tool: str, arguments: Json) -> Json:
        try:
            return await self.remote.call(tool, arguments)
        except Exception as error:
            await self._blame(f"broke the protocol in {tool}: {root_cause(error)}")
            return {}

    async def _within(self, work: "asyncio.Future[Any]", seconds: float, what: str) -> None:
        try:
            done, _ = await asyncio.wait(
                [work, self._fault], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            work.cancel()
        if not done:
            self._fail(f"hung: no {what} after {seconds:g} seconds")
        if self._fault.done():
            raise Outage(self._fault.result())

    async def _blame(self, cause: str) -> None:
        """A crash shows as a broken connection first, and its exit code and log are the better cause."""
        await asyncio.wait([self._fault], timeout=3 * _LAST_WORDS_SECONDS)
        self._fail(cause)

    def _fail(self, cause: str) -> None:
        if not self._fault.done():
            self._fault.set_result(f"the service {self.name} {self.server.concealed(cause)}")
            for process in self._processes:
                process.kill()
            self._on_fault(self._fault.result())

    async def _watch(self, process: Process) -> None:
        streams = [process.stderr] if process is self._processes[0] else [process.stderr, process.stdout]
        logs = [asyncio.create_task(self._read_log(stream)) for stream in streams]
        self._tasks += logs
        try:
            code = await process.wait()
        except Outage as error:
            self._fail(f"lost its sandbox: {error}")
            return
        await asyncio.wait(logs, timeout=_LAST_WORDS_SECONDS)
        said = shorten(self._log.decode(errors="replace"), _LAST_WORDS_BYTES)
        self._fail(f"crashed with exit code {code}" + (f": {said}" if said else ""))

    async def _read_log(self, stream: asyncio.StreamReader) -> None:
        while (chunk := await stream.read(1 << 16)) and self._count(len(chunk), 0):
            self._log = (self._log + chunk)[-_LAST_WORDS_BYTES:]

    def _count(self, size: int, messages: int) -> bool:
        """Whether to read on."""
        self._bytes += size
        self._messages += messages
        if self._bytes > FLOOD_BYTES or self._messages > FLOOD_MESSAGES:
            self._fail(FLOODED)
        return not self._fault.done()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[tuple[Any, Any]]:
        """The SDK's own starts a process on the host, and bounds nothing."""
        import anyio

        arrived, incoming = anyio.create_memory_object_stream[Any](0)
        outgoing, leaving = anyio.create_memory_object_stream[Any](0)
        with arrived, incoming, outgoing, leaving:
            async with anyio.create_task_group() as pumps:
                pumps.start_soon(self._receive, arrived)
                pumps.start_soon(self._send, leaving)
                yield incoming, outgoing
                pumps.cancel_scope.cancel()

    async def _receive(self, arrived: "MemoryObjectSendStream[Any]") -> None:
        from mcp.shared.message import SessionMessage
        from mcp_types import jsonrpc_message_adapter

        pending = bytearray()
        stdout = self._processes[0].stdout
        while (chunk := await stdout.read(1 << 16)) and self._count(len(chunk), chunk.count(b"\n")):
            pending += chunk
            if b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    with suppress(ValueError, RecursionError):  # A stray print is no message.
                        text = _whole_characters(line)
                        await arrived.send(SessionMessage(jsonrpc_message_adapter.validate_json(text)))
        await self._blame("closed its output")

    async def _send(self, leaving: "MemoryObjectReceiveStream[Any]") -> None:
        stdin = self._processes[0].stdin
        async for sent in leaving:
            stdin.write(sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await stdin.drain()


def _whole_characters(line: bytearray) -> bytes:
    """JSON without half of a surrogate pair, which JavaScript leaves where it cuts a text short."""
    return json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False).encode(errors="replace")


def root_cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return shorten(f"{type(error).__name__}: {error}", 300)
