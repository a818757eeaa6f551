"""Running commands, as every backend presents them."""

import asyncio
import os
import re
import secrets
import shlex
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from envopt.core.errors import BadInput

LONGEST_ARGUMENT = 100_000
"""Linux refuses an argument of more than 128 KiB, so a longer command goes through a file."""

RLIMIT_LOCKS = 10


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

    def close(self) -> None:
        for reading in self._reading:
            reading.close()
        for writing in self._writing:
            if not writing.is_closing():
                writing.abort()


def encode_command(command: str) -> bytes:
    """A model can write what no program can be given: NUL, or half of a surrogate pair."""
    command = command.replace("\0", "")
    try:
        return command.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return command.encode(errors="replace")


def exports(*environments: Mapping[str, str]) -> str:
    """A line of bash that sets these variables; a later one wins."""
    merged = {name: value for environment in environments for name, value in environment.items()}
    for name in merged:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise BadInput(f"{name!r} cannot name an environment variable: use letters, digits and _")
    return "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in merged.items())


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
