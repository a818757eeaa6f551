"""The backend of last resort: a private copy and a clean environment, with no isolation."""

import os
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from envopt.core.errors import Outage
from envopt.core.scratch import discard, new_scratch
from envopt.sandbox.base import Description, Process, Sandbox, Tree
from envopt.sandbox.process import (
    Pipes,
    Running,
    in_own_thread,
    kill_marked,
    launch_script,
    new_mark,
    uninterrupted,
)
from envopt.sandbox.tools import own_python, plain_env, python_env, users_tools
from envopt.sandbox.trees import Signature, changes_in_copy, copy_trees, mount_points

# Leads a command's process group, and ends the group when envopt's end of the pipe closes. While it
# lives, the group's id cannot pass to a stranger.
GUARD = 'trap "" HUP INT TERM; read -r line; kill -KILL 0'


class CopySandbox(Sandbox):
    isolated = False

    def __init__(self, description: Description, scratch: Path) -> None:
        super().__init__(description)
        tools = users_tools(description.settings.tools) + own_python()
        self.env = (
            plain_env(f"{scratch}/home", f"{scratch}/tmp") | python_env() | {"PATH": tools.search_path()}
        )
        self._scratch = scratch
        self._workdir = Path(self.path(description.workdir))
        self._copied: dict[str, Signature] = {}
        self._pipes = Pipes()
        self._guards: dict[int, subprocess.Popen[bytes]] = {}

    def path(self, target: str) -> str:
        return f"{self._scratch}/root/{target.lstrip('/')}"

    def fill(self) -> None:
        for folder in (self._workdir, self._scratch / "home", self._scratch / "tmp"):
            folder.mkdir(parents=True)
        self._copied = copy_trees(self.description.trees, self._workdir)
        for mount in sorted(self.description.mounts, key=lambda mount: mount.target):
            place = Path(self.path(mount.target))
            place.parent.mkdir(parents=True, exist_ok=True)
            if place.is_dir() and not place.is_symlink():
                discard(place)
            place.unlink(missing_ok=True)
            # Nothing here can be made read-only, so a copy takes the writes.
            if mount.writable:
                place.symlink_to(mount.source.resolve())
            elif mount.source.is_dir():
                place.mkdir()
                copy_trees([Tree(mount.source)], place)
            else:
                shutil.copy(mount.source, place)

    async def spawn(self, command: str, *, env: Mapping[str, str] | None = None) -> Process:
        mark = new_mark()
        script = self._scratch / f"{mark}.sh"
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = os.pipe(), os.pipe(), os.pipe()
        try:
            streams = await self._pipes.streams(to_stdin, from_stdout, from_stderr)
            script.write_bytes(launch_script(command, mark, [self.env, self.description.env, env or {}]))
            guard = subprocess.Popen(["/bin/sh", "-c", GUARD], stdin=subprocess.PIPE, env={}, process_group=0)
            self._guards[mark] = guard
            process = subprocess.Popen(
                [shutil.which("bash") or "bash", script],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=self._workdir,
                env={},
                process_group=guard.pid,
            )
        except OSError as error:
            raise Outage(f"The sandbox could not start a command: {error}") from error
        finally:
            for descriptor in (stdin, stdout, stderr):
                os.close(descriptor)
        # Not asyncio's own wait, which also waits for the pipes that a background process holds.
        return Running(*streams, in_own_thread(lambda: _exit_code(process)), lambda: self._kill(mark))

    async def changes(self, into: Path) -> Tree:
        mounted = mount_points(self.description, [mount.target for mount in self.description.mounts])
        try:
            return await uninterrupted(lambda: changes_in_copy(self._workdir, self._copied, into, mounted))
        except OSError as error:
            raise Outage(f"Could not copy the sandbox's changes: {error}") from error

    def stop(self) -> None:
        for mark in list(self._guards):
            self._kill(mark)
        self._pipes.close()

    def _kill(self, mark: int) -> None:
        if guard := self._guards.pop(mark, None):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(guard.pid, signal.SIGKILL)
            kill_marked(mark)
            guard.communicate()


@asynccontextmanager
async def open_copy(description: Description) -> AsyncIterator[Sandbox]:
    scratch = new_scratch()
    sandbox = CopySandbox(description, scratch)
    try:
        await uninterrupted(sandbox.fill)
        yield sandbox
    finally:
        sandbox.stop()
        await uninterrupted(lambda: discard(scratch))


def _exit_code(process: subprocess.Popen[bytes]) -> int:
    code = process.wait()
    return code if code >= 0 else 128 - code
