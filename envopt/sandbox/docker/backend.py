"""A sandbox as a container.

One container lasts as long as the sandbox. Its first process reads from a connection that envopt
holds, so it ends, and the engine removes the container, when envopt goes.
"""

import asyncio
import os
import socket
import stat
import tarfile
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from envopt.core.errors import Outage
from envopt.core.scratch import discard, new_scratch
from envopt.sandbox.base import KILLED, START_SECONDS, Description, Process, Sandbox, Tree
from envopt.sandbox.docker import files
from envopt.sandbox.docker.engine import (
    Image,
    connect,
    container_user,
    engine_errors,
    labels,
    prepare_image,
    remove_container,
)
from envopt.sandbox.docker.options import host_config, host_mounts
from envopt.sandbox.process import Pipes, Running, in_own_thread, launch_script, new_mark, uninterrupted
from envopt.sandbox.tools import HOME, SYSTEM_PATH, plain_env, users_tools
from envopt.sandbox.trees import Listing, finish_changes, is_within, merge, mount_points

# Kills the processes that bear each mark it is sent. It never forks, so it works at the process limit.
FIRST_PROCESS = """
exec 2>/dev/null
while read -r mark; do
  [[ $mark == ping ]] && echo && continue
  [[ $mark == all ]] && kill -KILL -1
  killed=" " found=yes
  while [[ $found ]]; do
    found=
    for folder in /proc/[0-9]*; do
      pid=${folder#/proc/} limits=
      read -r -d '' limits <$folder/limits
      [[ $limits == *" $mark "* && $killed != *" $pid "* ]] && kill -KILL $pid && killed+="$pid " found=yes
    done
  done
done
"""
# The engine closes a command's streams when it ends. Behind `cat`, a background process can still write.
EACH_COMMAND = """
IFS= read -r -d '' script
exec 3> >(cat; exec cat >/dev/null); out=$!
exec 4> >(exec 3>&-; cat >&2; exec cat >/dev/null); err=$!
exec 2>/dev/null 5>&1
set -m
(eval "$script") <&0 >&3 2>&4 3>&- 4>&- &
exec 3>&- 4>&- 5>&- <&-
wait $!
code=$?
for try in {1..100}; do kill -0 $out || kill -0 $err || break; sleep 0.005; done
exit $code
"""
STARTED = "started\n"


class DockerSandbox(Sandbox):
    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.cleanup = ExitStack()
        self.pipes = Pipes()
        self.closing = False
        self._pinging = Lock()
        self._container = ""
        self._user = ""
        """Of each command, if not the container's."""
        self._listing: Listing = {}
        self._mounted: set[str] = set()
        self._filled_at = 0.0

    def start(self) -> set[str]:
        """Blocks. Returns the paths that the lowest tree has and the workdir must not."""
        from docker.errors import APIError

        self._api = connect()
        self._scratch = new_scratch()
        self.cleanup.callback(discard, self._scratch)
        image = prepare_image(self._api, self.description.settings.image)
        self.env = plain_env() | {
            "PATH": users_tools(self.description.settings.tools).search_path(image.path or SYSTEM_PATH)
        }
        mounts = host_mounts(self.description, self._scratch, self.cleanup)
        self._mounted = mount_points(self.description, [mount["Target"] for mount in mounts])
        self._listing = merge(self.description.trees)
        lowest = merge(self.description.trees[:1])
        with engine_errors():
            try:
                self._run_container(image, mounts, lowest)
            except APIError:
                if not lowest:
                    raise
                # A rootless engine may refuse an overlay volume. Sending every file always works.
                lowest = {}
                self._run_container(image, mounts, lowest)
            return self._send_files(image, lowest)

    async def finish_start(self, unwanted: set[str]) -> None:
        listed = b"".join(os.fsencode(path) + b"\0" for path in unwanted)
        # File times come from a coarser clock than date's, so this one is taken from a file too.
        command = "xargs -0 -r rm -rf -- && touch . && find . -maxdepth 0 -printf %C@"
        result = await self.exec(command, timeout=600, stdin=listed, env={"PATH": SYSTEM_PATH})
        if result.exit_code != 0:
            raise Outage(f"The image needs bash, GNU find and tar: {result.stderr.strip()}")
        self._filled_at = float(result.stdout)

    async def spawn(self, command: str, *, env: Mapping[str, str] | None = None) -> Process:
        mark = new_mark()
        first = "echo started >&5; exec 5>&-"
        script = launch_script(command, mark, [self.env, self.description.env, env or {}], first)
        for _ in range(2):
            process = await self._execute(mark)
            process.stdin.write(script + b"\0")
            answer = asyncio.create_task(process.stdout.readline())
            try:
                said = (await asyncio.wait_for(asyncio.shield(answer), START_SECONDS)).decode(
                    errors="replace"
                )
            except TimeoutError:
                said = "it does not answer"
            except asyncio.CancelledError:
                answer.add_done_callback(lambda _: self._kill(mark))
                raise
            if said == STARTED:
                return process
            # Processes in the background may have used up the limit.
            self._kill("all")
        raise Outage(f"The container could not start bash: {said.strip()}")

    async def changes(self, into: Path) -> Tree:
        try:
            with tempfile.TemporaryFile(dir=self._scratch) as file:
                found = await self._own_command(files.LIST_FILES, b"")
                listing = await found.stdout.read()
                if not listing.endswith(b"end"):
                    raise Outage("Could not list the sandbox's changes")
                written, deleted = files.compare(listing, self._listing, self._filled_at, self._mounted)
                names = b"".join(os.fsencode(f"./{path}\0") for path in sorted(written))
                archive = await self._own_command(files.SEND_FILES, names)
                while chunk := await archive.stdout.read(1 << 20):
                    file.write(chunk)
                file.seek(0)
                await uninterrupted(lambda: files.receive(file, into))
            return finish_changes(into, deleted, self._mounted)
        except (OSError, ValueError, tarfile.TarError) as error:
            raise Outage(f"Could not copy the sandbox's changes: {error}") from error

    async def _own_command(self, command: str, stdin: bytes) -> Process:
        process = await self.spawn(command, env={"PATH": SYSTEM_PATH})
        process.stdin.write(stdin)
        process.stdin.close()
        return process

    def _run_container(self, image: Image, mounts: list[dict[str, Any]], lowest: Listing) -> None:
        api, user = self._api, container_user()
        with ExitStack() as stack:

            def new_volume(options: Mapping[str, str] | None = None) -> dict[str, str]:
                volume = files.create_volume(api, options)
                stack.callback(files.remove_volume, api, volume)
                return volume

            options = None
            if lowest:
                lower = stack.enter_context(files.tree_volume(api, image.name, lowest))
                folders = {"lowerdir": lower, "upperdir": new_volume(), "workdir": new_volume()}
                places = ",".join(f"{role}={volume['Mountpoint']}" for role, volume in folders.items())
                options = {"type": "overlay", "device": "overlay", "o": places}
            workdir = {
                "Type": "volume",
                "Source": new_volume(options)["Name"],
                "VolumeOptions": {"NoCopy": True},
            }
            mounts = [workdir | {"Target": self.description.workdir}, *mounts]
            self._launch(image.name, f"{user}:{user}", mounts, stack)
            self.cleanup.push(stack.pop_all())

    def _launch(
        self, image: str, user: str, mounts: list[dict[str, Any]], stack: ExitStack, **more: str
    ) -> None:
        api = self._api
        self._container = api.create_container(
            image,
            ["-c", FIRST_PROCESS],
            entrypoint=["bash"],
            user=user,
            hostname="sandbox",
            stdin_open=True,
            labels=labels(),
            healthcheck={"Test": ["NONE"]},
            host_config=host_config(api, self.description, mounts),
            use_config_proxy=False,
            **more,
        )["Id"]
        stack.callback(remove_container, api, self._container)
        attached = api.attach_socket(self._container, params={"stdin": 1, "stdout": 1, "stream": 1})
        self._control = stack.enter_context(_take_socket(attached))
        api.start(self._container)

    def _send_files(self, image: Image, lowest: Listing) -> set[str]:
        user = container_user()
        # First, in case the image has another user with this id.
        passwd = f"agent:x:{user}:{user}::{HOME}:/bin/bash\n".encode() + image.passwd
        own = {HOME.lstrip("/"): None, self.description.workdir.lstrip("/"): None, "etc/passwd": passwd}
        files.send(self._api, self._container, "/", {}, own)
        above = {
            path: found
            for path, found in self._listing.items()
            if (path not in lowest or lowest[path][0] != found[0]) and not is_within(path, self._mounted)
        }
        if above:
            files.send(self._api, self._container, self.description.workdir, above, {})
        gone = {path for path in lowest.keys() - self._listing.keys() if not is_within(path, self._mounted)}
        # What lay under a folder that is now a link went with the folder.
        parents = {""} | {path for path, (_, status) in self._listing.items() if stat.S_ISDIR(status.st_mode)}
        return {path for path in gone if path.rpartition("/")[0] in parents}

    async def _execute(self, mark: int) -> Running:
        user = self._user

        def begin() -> tuple[str, socket.socket]:
            with engine_errors():
                command = ["bash", "-c", EACH_COMMAND]
                made = self._api.exec_create(
                    self._container, command, stdin=True, user=user, workdir=self.description.workdir
                )
                return made["Id"], _take_socket(self._api.exec_start(made["Id"], socket=True))

        execution, connection = await asyncio.to_thread(begin)
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = os.pipe(), os.pipe(), os.pipe()

        def finish() -> int:
            _copy_output(connection, stdout, stderr)
            return self._exit_code(execution)

        Thread(target=_copy_input, args=(stdin, connection), daemon=True).start()
        exit_code = in_own_thread(finish)
        streams = await self.pipes.streams(to_stdin, from_stdout, from_stderr)
        return Running(*streams, exit_code, lambda: self._kill(mark))

    def _exit_code(self, execution: str) -> int:
        try:
            with engine_errors():
                code: int | None = self._api.exec_inspect(execution)["ExitCode"]
                if code != 0 and not self._answers():
                    raise Outage("The sandbox was stopped from outside")
                return KILLED if code is None else code
        except Outage:
            if self.closing:
                return KILLED
            raise

    def _answers(self) -> bool:
        """Ping the container, because the engine is slow to report that one has stopped."""
        from docker.utils.socket import frames_iter

        with self._pinging:
            self._control.sendall(b"ping\n")
            return next(frames_iter(self._control, tty=False), None) is not None

    def _kill(self, mark: int | str) -> None:
        with suppress(OSError):
            self._control.sendall(f"{mark}\n".encode())


@asynccontextmanager
async def open_docker(
    description: Description, kind: type[DockerSandbox] = DockerSandbox
) -> AsyncIterator[Sandbox]:
    sandbox = kind(description)

    def clear() -> None:
        with suppress(Outage), engine_errors():
            sandbox.cleanup.close()

    try:
        await sandbox.finish_start(await uninterrupted(sandbox.start))
        yield sandbox
    finally:
        sandbox.closing = True
        sandbox.pipes.close()
        await uninterrupted(clear)


def _take_socket(stream: Any) -> socket.socket:
    """The socket under a stream that the SDK has opened."""
    if not isinstance(stream, socket.SocketIO):
        raise Outage("The container engine must be on this machine: ssh:// and TLS addresses do not work")
    connection: socket.socket = stream._sock.dup()  # type: ignore[attr-defined]
    stream._response.close()  # type: ignore[attr-defined]
    connection.settimeout(None)
    return connection


def _copy_input(stdin: int, connection: socket.socket) -> None:
    with suppress(OSError), open(stdin, "rb", buffering=0) as source:
        while data := source.read(1 << 16):
            connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)


def _copy_output(connection: socket.socket, stdout: int, stderr: int) -> None:
    from docker.utils.socket import STDERR, frames_iter

    with suppress(OSError), connection, open(stdout, "wb") as out, open(stderr, "wb") as err:
        for stream, data in frames_iter(connection, tty=False):
            file = err if stream == STDERR else out
            file.write(data)
            file.flush()
