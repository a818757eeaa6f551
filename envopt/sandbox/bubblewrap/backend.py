"""A sandbox as a bwrap process.

One bwrap lasts as long as the sandbox. Its first process is a loop of bash that starts each command,
with FIFOs for its streams. When envopt goes, that loop's input ends, and the kernel ends the rest.
"""

import asyncio
import itertools
import json
import os
import signal
import socket
import subprocess
import threading
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from envopt.core.errors import Outage
from envopt.core.scratch import discard, new_scratch
from envopt.sandbox.base import KILLED, START_SECONDS, Description, Process, Sandbox, Tree
from envopt.sandbox.bubblewrap import limits
from envopt.sandbox.bubblewrap.options import CONTROL, View, abilities, all_tools, command_line
from envopt.sandbox.process import Pipes, Running, kill_marked, launch_script, new_mark, uninterrupted
from envopt.sandbox.tools import SYSTEM_PATH, plain_env, python_env
from envopt.sandbox.trees import Signature, changes_in_copy, changes_in_overlay, copy_trees, mount_points

# Job control gives each command a process group of its own, and leaves SIGINT working in it.
FIRST_PROCESS = f"""
exec 2>/dev/null
unset OLDPWD
set -m
echo ready
while read -r n; do
  {{
    exec 3>{CONTROL}/$n.status
    set -m
    (exec <{CONTROL}/$n.in >{CONTROL}/$n.out 2>{CONTROL}/$n.err; . {CONTROL}/$n.sh) &
    exec <&- >&-
    wait $!
    echo $? >&3
  }} &
done
"""
MOST_UNCLEARED = 32

_cleaners = ThreadPoolExecutor(2, "sandbox-cleaner")
_uncleared = threading.Semaphore(MOST_UNCLEARED)
_awaited: set[asyncio.Task[int]] = set()
"""asyncio holds a task weakly, and complains on stderr when one is collected before it ends."""


class BubblewrapSandbox(Sandbox):
    def __init__(self, description: Description, scratch: Path, view: View) -> None:
        super().__init__(description)
        tools, mounts = all_tools(description.settings.tools)
        self.env = plain_env() | python_env() | {"PATH": tools.search_path()}
        self._mounted = mount_points(description, [m.target for m in (*mounts, *description.mounts)])
        self._scratch = scratch
        self._view = view
        self._copied: dict[str, Signature] = {}
        self._numbers = itertools.count()
        self._pipes = Pipes()
        self._requests, self._far_end = socket.socketpair()
        self._cgroup = limits.make_cgroup(scratch.name, description.settings)
        self._bwrap: subprocess.Popen[bytes] | None = None
        self._first_pid: int | None = None
        self._mounts: int | None = None
        self._stopped = False
        self._watching: asyncio.Task[None] | None = None

    async def start(self) -> None:
        command = command_line(self.description, self._scratch, self._view)
        if self._view == "copy":
            upper = self._scratch / "upper"
            self._copied = await uninterrupted(lambda: copy_trees(self.description.trees, upper))
        if self._cgroup:
            command = [
                "/bin/sh",
                "-c",
                'echo 0 >"$0"; exec "$@"',
                str(limits.cgroup_entrance(self._cgroup)),
                *command,
            ]
        info, report = os.pipe()
        try:
            await self._launch(command, info, report)
            self._first_pid = json.loads(os.read(info, 4096))["child-pid"]
        finally:
            os.close(info)
            os.close(report)
        assert self._first_pid
        self._mounts = os.open(f"/proc/{self._first_pid}/ns/mnt", os.O_RDONLY)
        self._watching = asyncio.create_task(
            limits.enforce_limits(self._first_pid, self.description.settings)
        )

    async def _launch(self, command: list[str], info: int, report: int) -> None:
        """bwrap gets both ends of its report: a broken pipe would end it, and leave its child waiting."""
        said, says = os.pipe()
        try:
            # Started from the event loop's thread: --die-with-parent watches the thread, not the process.
            self._bwrap = subprocess.Popen(
                [
                    *command,
                    "--info-fd",
                    str(report),
                    "bash",
                    "--norc",
                    "-c",
                    f"exec {info}<&-{FIRST_PROCESS}",
                ],
                stdin=self._far_end.fileno(),
                stdout=says,
                stderr=says,
                pass_fds=[info, report],
                env={"PATH": SYSTEM_PATH},
                start_new_session=True,
            )
        finally:
            os.close(says)
            self._far_end.close()
            messages = await self._pipes.reader(said)
        try:
            await messages.readuntil(b"ready\n")
        except asyncio.IncompleteReadError as error:
            reason = error.partial.decode(errors="replace").strip()
            raise Outage(f"The sandbox did not start: {reason}") from None

    async def spawn(self, command: str, *, env: Mapping[str, str] | None = None) -> Process:
        # A command can be killed as it starts, when others have brought the sandbox to a limit.
        for _ in range(3):
            if process := await self._try_spawn(command, env):
                return process
        raise Outage("The sandbox could not start a command: each try was killed")

    async def _try_spawn(self, command: str, env: Mapping[str, str] | None) -> Process | None:
        number, mark = next(self._numbers), new_mark()
        stem = f"{self._scratch}/control/{number}"
        first = f"{limits.process_limit(self.description.settings)} 2>/dev/null; echo started >&3; exec 3>&-"
        script = launch_script(command, mark, [self.env, self.description.env, env or {}], first)
        try:
            Path(f"{stem}.sh").write_bytes(script)
            status, stdout, stderr = [
                await self._pipes.reader(_open_fifo(f"{stem}.{name}", os.O_RDONLY))
                for name in ("status", "out", "err")
            ]
            # Held open for both directions until the command has its end, or neither side could open first.
            held = _open_fifo(f"{stem}.in", os.O_RDWR)
            try:
                self._requests.send(f"{number}\n".encode())
                async with asyncio.timeout(START_SECONDS):
                    if await status.readline() != b"started\n":
                        return None
                stdin = await self._pipes.writer(os.open(f"{stem}.in", os.O_WRONLY))
            finally:
                os.close(held)
        except (OSError, TimeoutError) as error:
            raise Outage(
                f"The sandbox could not start a command: {str(error) or 'it does not answer'}"
            ) from error
        except asyncio.CancelledError:
            Path(f"{stem}.sh").unlink()
            kill_marked(mark)
            raise
        # A later command must not read an earlier one, such as a task's setup.
        os.unlink(f"{stem}.sh")
        exit_code = asyncio.create_task(self._exit_code(status))
        _awaited.add(exit_code)
        exit_code.add_done_callback(_awaited.discard)
        return Running(stdin, stdout, stderr, exit_code, lambda: kill_marked(mark))

    async def _exit_code(self, status: asyncio.StreamReader) -> int:
        """No code comes if the process that waits for the command was killed too."""
        line = (await status.readline()).strip()
        if line.isdigit():
            return int(line)
        with suppress(BlockingIOError):
            if not self._stopped and not self._requests.recv(1, socket.MSG_DONTWAIT):
                raise Outage("The sandbox was stopped from outside")
        return KILLED

    async def changes(self, into: Path) -> Tree:
        upper = self._scratch / "upper"
        try:
            if self._view == "copy":
                return await uninterrupted(lambda: changes_in_copy(upper, self._copied, into, self._mounted))
            return await uninterrupted(
                lambda: changes_in_overlay(upper, self.description.trees, into, self._mounted)
            )
        except OSError as error:
            raise Outage(f"Could not copy the sandbox's changes: {error}") from error

    def stop(self) -> None:
        self._stopped = True
        if self._watching:
            self._watching.cancel()
        with suppress(ProcessLookupError):
            if self._bwrap and not self._first_pid:
                os.killpg(self._bwrap.pid, signal.SIGKILL)  # A child that is still starting outlives bwrap.
            elif self._bwrap and self._first_pid and self._bwrap.poll() is None:
                os.kill(self._first_pid, signal.SIGKILL)
        self._requests.close()
        self._far_end.close()
        self._pipes.close()

    def finish(self) -> None:
        """Blocks until every process has gone.

        Unmounting an overlay flushes the whole filesystem under it, which can take far longer than a
        rollout. The open handle on the mounts puts that off to a background thread.
        """
        if self._bwrap:
            self._bwrap.wait()
        _uncleared.acquire()
        _cleaners.submit(self._clear).add_done_callback(lambda _: _uncleared.release())

    def _clear(self) -> None:
        if self._mounts is not None:
            os.close(self._mounts)
        if self._cgroup:
            limits.remove_cgroup(self._cgroup)
        discard(self._scratch)


@asynccontextmanager
async def open_bubblewrap(description: Description) -> AsyncIterator[Sandbox]:
    found = abilities()
    if found.view is None:
        raise Outage(f"bubblewrap does not work here: {found.error}")
    sandbox = BubblewrapSandbox(description, new_scratch(), found.view)
    try:
        async with asyncio.timeout(None if found.view == "copy" else START_SECONDS):
            await sandbox.start()
        yield sandbox
    finally:
        sandbox.stop()
        await uninterrupted(sandbox.finish)


def _open_fifo(path: str, flags: int) -> int:
    os.mkfifo(path, 0o600)
    return os.open(path, flags | os.O_NONBLOCK)
