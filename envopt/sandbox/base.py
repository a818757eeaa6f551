"""What a sandbox is opened from, and what every backend offers."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pydantic import PositiveInt

from envopt.core.choices import Backend
from envopt.core.display import shorten
from envopt.core.errors import Outage
from envopt.core.values import Value
from envopt.sandbox.output import Output, settle

KILLED = 137
"""The exit code of a command that was ended from outside, as a shell reports it."""

START_SECONDS = 60
"""A sandbox that takes longer to start a command is broken."""

EXTRA_PROCESSES = 16
"""For the processes that run commands and carry the gateway link."""


@dataclass(frozen=True)
class Tree:
    """A host folder laid over those before it. It is never written to."""

    path: Path
    deleted: tuple[str, ...] = ()
    """Relative paths, of files or folders, that this tree removes from those before it."""


@dataclass(frozen=True)
class Mount:
    """A host file or folder, seen inside at the absolute path `target`."""

    source: Path
    target: str
    writable: bool = False


class SandboxSettings(Value):
    """The user's choices."""

    backend: Backend = "auto"
    tools: tuple[str, ...] = ()
    """Host paths, read-only inside. A virtualenv, a folder with bin/ or a program goes on PATH."""
    image: str | None = None
    """For Docker. By default, envopt's own is built."""
    memory_mb: PositiveInt = 4096
    processes: PositiveInt = 1024
    """Threads count too."""
    allow_hosts: tuple[str, ...] = ()
    """`host`, `*.domain` or `host:port`, reached through the proxy that $HTTPS_PROXY names inside."""
    verifier_hosts: tuple[str, ...] = ()
    """More of them, for a Harbor task's tests alone."""
    allow_unisolated: bool = False


@dataclass(frozen=True)
class WebRequest:
    """One thing that a sandbox asked of the proxy. Of HTTPS, only the host and port can be seen."""

    method: str
    host: str
    port: int
    url: str | None
    allowed: bool


class WebLog(Protocol):
    def __call__(self, request: WebRequest, /) -> None: ...


@dataclass(frozen=True)
class Description:
    settings: SandboxSettings
    trees: tuple[Tree, ...] = ()
    """What the workdir holds, lowest first."""
    mounts: tuple[Mount, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    gateway: Path | None = None
    """The gateway's Unix socket. Inside, it answers at $ENVOPT_GATEWAY."""
    hidden: tuple[Path, ...] = ()
    """Host paths that no tool mount may reveal."""
    devices: tuple[str, ...] = ()
    """Paths under /dev, or `gpu` for every GPU."""
    workdir: str = "/workspace"
    output_bytes: int = 1_000_000
    """The most that `exec` keeps of stdout, and of stderr: the start and the end."""
    log_web: WebLog | None = None
    """Told of each request to the proxy, allowed or not."""
    whole_system: bool = False
    """For Docker: commands run as the image's user, who may be root, and the workdir is the image's own."""
    user: str | None = None
    """In place of that user."""


@dataclass(frozen=True)
class Result:
    exit_code: int
    stdout: str
    stderr: str
    timed_out: bool = False
    cut: bool = False
    """The middle of stdout or stderr is left out."""

    def describe_failure(self) -> str:
        how = "ran out of time" if self.timed_out else f"ended with exit code {self.exit_code}"
        said = shorten((self.stderr or self.stdout)[-300:], 300)
        return f"{how}: {said}" if said else how


class Process(Protocol):
    """A command that is running in a sandbox. It ends with the sandbox, at the latest."""

    @property
    def stdin(self) -> asyncio.StreamWriter: ...

    @property
    def stdout(self) -> asyncio.StreamReader: ...

    @property
    def stderr(self) -> asyncio.StreamReader: ...

    async def wait(self) -> int:
        """The exit code; 128 and the signal's number if a signal ended it. Outage if the sandbox broke."""

    def kill(self) -> None:
        """End the command and everything that it started."""


class Sandbox(ABC):
    """Commands may overlap. They share files, loopback, and a private HOME and /tmp."""

    isolated: bool = True

    def __init__(self, description: Description) -> None:
        self.description = description
        self.env: dict[str, str] = {}
        """What the backend gives every command, under the description's variables and the command's own."""
        self._outputs: list[Output] = []

    @abstractmethod
    async def spawn(self, command: str, *, env: Mapping[str, str] | None = None) -> Process:
        """Start a long-lived command under bash, in the workdir."""

    @abstractmethod
    async def changes(self, into: Path) -> Tree:
        """Copy what was written in the workdir to `into`, and list what was deleted.

        Only folders, regular files (but not huge sparse ones) and symbolic links are copied. Links are
        never followed, and may point anywhere, so a caller on the host must not follow them either.
        """

    def path(self, target: str) -> str:
        """Where the workdir or a mount's target, or a path under one, is found from inside."""
        return target

    async def exec(
        self,
        command: str,
        *,
        timeout: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        leave_running: bool = True,
    ) -> Result:
        """Run a command under bash, in the workdir. A timeout or cancelling ends its whole process tree.

        What it leaves running in the background lives on until the sandbox closes, if `leave_running`.
        """
        process = await self.spawn(command, env=env)
        limit = self.description.output_bytes
        outputs = Output(process.stdout, limit), Output(process.stderr, limit)
        self._outputs = [output for output in self._outputs if not output.reading.done()] + [*outputs]
        timed_out = False
        try:
            process.stdin.write(stdin)
            process.stdin.close()
            async with asyncio.timeout(timeout):
                exit_code = await process.wait()
            if not leave_running:
                process.kill()
        except TimeoutError:
            timed_out, exit_code = True, KILLED
            await end_process(process)
        except BaseException:
            await end_process(process)
            raise
        await settle(outputs)
        stdout, stderr = outputs
        return Result(exit_code, stdout.take(), stderr.take(), timed_out, stdout.cut or stderr.cut)


async def end_process(process: Process) -> None:
    """Kill it and wait, but not for ever: a process can be stuck in the kernel."""
    process.kill()
    with suppress(TimeoutError, Outage):
        async with asyncio.timeout(10):
            await process.wait()
