"""A container as its image has it: commands run as its user, and may change any of its files.

No host folder is writable in it, since that user is often root.
"""

import asyncio
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from envopt.core.errors import BadInput, Outage
from envopt.core.scratch import discard, new_scratch
from envopt.sandbox.base import Tree
from envopt.sandbox.docker import files
from envopt.sandbox.docker.backend import DockerSandbox
from envopt.sandbox.docker.engine import connect, engine_errors
from envopt.sandbox.docker.options import host_mounts
from envopt.sandbox.tools import users_tools
from envopt.sandbox.trees import Listing, merge, mount_points

SECONDS = 600
ROOT = "0:0"
ENGINES_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class WholeSystem(DockerSandbox):
    """With no workdir in its description, it takes the image's."""

    def start(self) -> set[str]:
        self._api = connect()
        self._scratch = new_scratch()
        self.cleanup.callback(discard, self._scratch)
        image = self.description.settings.image
        assert image and not any(mount.writable for mount in self.description.mounts)
        with engine_errors():
            self._config = self._api.inspect_image(image).get("Config") or {}
            workdir = self.description.workdir or self._config.get("WorkingDir") or "/"
            self.description = replace(self.description, workdir=workdir)
            own = dict(variable.split("=", 1) for variable in self._config.get("Env") or ())
            path = users_tools(self.description.settings.tools).search_path(own.get("PATH", ENGINES_PATH))
            self.env = {"PATH": path, "TERM": own.get("TERM", "dumb")}
            mounts = host_mounts(self.description, self._scratch, self.cleanup)
            self._mounted = mount_points(self.description, [mount["Target"] for mount in mounts])
            self._listing = merge(self.description.trees)
            self._launch(image, ROOT, mounts, self.cleanup, working_dir=workdir)
        return set()

    async def finish_start(self, unwanted: set[str]) -> None:
        if entrypoint := self._config.get("Entrypoint"):
            await self.become(None)
            await self._run(f"{shlex.join(entrypoint)} sh -c 'sleep infinity' </dev/null &>/dev/null &")
        await self.become(self.description.user)
        lowest = [tree.path for tree in self.description.trees[:1]]
        under = {path: found for path, found in self._listing.items() if found[0] in lowest}
        over = {path: found for path, found in self._listing.items() if path not in under}
        with self._as_root():
            for listing, option in ((under, "--skip-old-files"), (over, "--no-overwrite-dir")):
                if listing:
                    await self._unpack(f"tar -x {option}", listing)
            await super().finish_start(unwanted)

    async def become(self, user: str | None) -> None:
        """Later commands run as this user, by default the image's."""
        self._user = user or self._config.get("User") or ROOT
        self.env.pop("HOME", None)
        try:
            uid, gid, home = (await self._run('id -u && id -g && echo "$HOME"')).split("\n")[:3]
        except Outage as error:
            raise BadInput(f"its image cannot run bash and `id` as the user {self._user}: {error}") from error
        self._owner, self.env["HOME"] = (int(uid), int(gid)), home

    async def replace_folder(self, target: str, source: Path) -> None:
        """Whatever was there goes. The files belong to the present user."""
        make = "rm -rf -- {0} && mkdir -p {0} && chown {1}:{2} {0}".format(shlex.quote(target), *self._owner)
        with self._as_root():
            await self._unpack(f"{make} && tar -x -C {shlex.quote(target)}", merge([Tree(source)]))

    async def end_processes(self) -> None:
        self._kill("all")
        with engine_errors():
            await asyncio.to_thread(self._answers)

    @contextmanager
    def _as_root(self) -> Iterator[None]:
        user, self._user = self._user, ROOT
        try:
            yield
        finally:
            self._user = user

    async def _unpack(self, command: str, listing: Listing) -> None:
        await self._run(command, await asyncio.to_thread(files.pack, listing, self._owner))

    async def _run(self, command: str, stdin: bytes = b"") -> str:
        result = await self.exec(command, timeout=SECONDS, stdin=stdin)
        if result.exit_code:
            raise Outage(f"`{command}` failed in the container: {result.stderr[-300:].strip()}")
        return result.stdout
