"""Running commands, as every backend presents them."""

import asyncio
import os
import re
import secrets
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from envopt.core.errors import BadInput, Outage

LONGEST_ARGUMENT = 100_000
"""Linux refuses an argument of more than 128 KiB, so a longer command goes through a file."""

RLIMIT_LOCKS = 10

T = TypeVar("T")


@dataclass
class Running:
    """A `Process`."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader
    exit_code: asyncio.Future[int]
    end_tree: Callable[[], object]

    async def wait(self) -> int:
        return await asyncio.shield(self.exit_code)

    def kill(self) -> None:
        self.end_tree()


class Pipes:
    """Streams over file descriptors, which it owns."""

    def __init__(self) -> None:
        self._reading: list[asyncio.ReadTransport] = []
        self._writing: list[asyncio.WriteTransport] = []

    async def reader(self, descriptor: int) -> asyncio.StreamReader:
        stream = asyncio.StreamReader(limit=1 << 24)  # An MCP message is one line.
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(stream), os.fdopen(descriptor, "rb", buffering=0)
        )
        self._reading = [other for other in self._reading if not other.is_closing()] + [transport]
        return stream

    async def writer(self, descriptor: int) -> asyncio.StreamWriter:
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()),
            os.fdopen(descriptor, "wb", buffering=0),
        )
        self._writing = [other for other in self._writing if not other.is_closing()] + [transport]
        return asyncio.StreamWriter(transport, protocol, None, loop)

    async def streams(
        self, stdin: int, stdout: int, stderr: int
    ) -> tuple[asyncio.StreamWriter, asyncio.StreamReader, asyncio.StreamReader]:
        return await self.writer(stdin), await self.reader(stdout), await self.reader(stderr)

    def close(self) -> None:
        for reading in self._reading:
            reading.close()
        for writing in self._writing:
            if not writing.is_closing():
                writing.abort()


def launch_script(
    command: str, mark: int, environments: Sequence[Mapping[str, str]], first: str = ":"
) -> bytes:
    """Bash that takes the mark, runs `first`, sets the variables (the last wins) and becomes the command."""
    env = {name: value for environment in environments for name, value in environment.items()}
    for name in env:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise BadInput(f"{name!r} cannot name an environment variable: use letters, digits and _")
    quoted = shlex.quote(command)
    if len(_encode(command)) > LONGEST_ARGUMENT:
        quoted = f"""'eval "$(cat <&9)"' 9<<<{quoted}"""
    lines = [
        f"{{ ulimit -c 0; ulimit -x {mark}; }} 2>/dev/null",
        first,
        "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in env.items()),
        f'exec -a bash "$BASH" -c -- {quoted}',
    ]
    return _encode("\n".join(lines))


def _encode(text: str) -> bytes:
    """A model can write what no program can be given: NUL, or half of a surrogate pair."""
    text = text.replace("\0", "")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def in_own_thread(wait: Callable[[], int]) -> asyncio.Future[int]:
    """For a wait of any length, which would take one of the few threads of asyncio's pool."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[int] = loop.create_future()

    def run() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            try:
                loop.call_soon_threadsafe(future.set_result, wait())
            except Outage as error:
                loop.call_soon_threadsafe(future.set_exception, error)

    threading.Thread(target=run, daemon=True).start()
    return future


async def uninterrupted(work: Callable[[], T]) -> T:
    """Run in a thread. Cancelling waits for it, so that clean-up never races with the work."""
    future = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        with suppress(Exception):
            await asyncio.shield(future)
        raise


def new_mark() -> int:
    """A number that marks one command's processes, given to `ulimit -x`.

    Linux no longer enforces that limit on file locks, but every descendant inherits it, even through
    setsid, a double fork or `env -i`.
    """
    return 10**14 + secrets.randbelow(10**14)


def kill_marked(mark: int) -> None:
    if sys.platform != "linux":
        return
    import resource

    kill_matching(lambda pid: resource.prlimit(pid, RLIMIT_LOCKS)[1] == mark)


def kill_matching(matches: Callable[[int], bool]) -> None:
    """Kill this machine's processes that match, and any that they start meanwhile."""
    killed: set[int] = set()
    while True:
        before = len(killed)
        for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - killed:
            with suppress(OSError):
                if matches(pid):
                    os.kill(pid, signal.SIGKILL)
                    killed.add(pid)
        if len(killed) == before:
            return
