"""A workspace's services, started afresh in sandboxes of their own, as one toolbox."""

import json
import os
import socket
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from envopt.core.errors import Outage
from envopt.core.files import remove_tree, write_atomically
from envopt.core.values import Json
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Description, Process, Sandbox, SandboxSettings, Tree
from envopt.services.connection import Connection
from envopt.services.declaration import Server
from envopt.services.protocol import Tool, text_result
from envopt.workspace.paths import SERVICES_FOLDER, is_under

WRITES = f"{SERVICES_FOLDER}/writes.jsonl"
NOT_SENT = "Accepted."
"""What a write to a live service answers. An agent told that it was not sent would try again."""

_NETWORK_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")


class Services:
    """Tools keep their names. Where two servers share one, each gets its server's name before it."""

    def __init__(self, *, sends_all: bool = False) -> None:
        self.name = "services"
        self.instructions = ""
        self.tools: dict[str, Tool] = {}
        self.writes: list[Json] = []
        self.refused: list[str] = []
        """The tools with which code that may not write has tried to."""
        self.fault = ""
        """The cause, once a service has crashed, hung or flooded."""
        self.on_fault: list[Callable[[str], None]] = []
        self.sandbox: Sandbox | None = None
        """That of the servers that are not live."""
        self._sends_all = sends_all
        self._homes: dict[str, tuple[Connection, str]] = {}

    async def connect(
        self, stack: AsyncExitStack, servers: Mapping[str, tuple[Server, list[Process]]]
    ) -> None:
        connections = [Connection(name, *started, self._note_fault) for name, started in servers.items()]
        for connection in connections:
            stack.push_async_callback(connection.close)
        for connection in connections:
            await connection.start()
        if len(connections) == 1:
            self.name = connections[0].name
        self.instructions = "\n".join(filter(None, (c.remote.instructions.strip() for c in connections)))
        uses = Counter(name for connection in connections for name in connection.remote.tools)
        for connection in connections:
            for own, tool in connection.remote.tools.items():
                name = own if uses[own] == 1 else f"{connection.name}_{own}"
                listed = connection.server.read_only
                reads = tool.read_only if listed is None else any(fnmatchcase(own, p) for p in listed)
                self.tools[name] = tool.model_copy(update={"name": name, "read_only": reads})
                self._homes[name] = connection, own

    async def call(self, name: str, arguments: Json) -> Json:
        connection, own = self._homes[name]
        record = {
            "server": connection.name,
            "tool": own,
            "arguments": arguments,
            "sent": True,
            "failed": False,
        }
        if not self.tools[name].read_only:
            self.writes.append(record)
            if connection.server.is_live and not self._sends_all:
                record["sent"] = False
                return text_result(NOT_SENT)
        try:
            result = await connection.call(own, arguments)
        except Outage as error:
            result = text_result(str(error), failed=True)
        record["failed"] = bool(result.get("isError"))
        return result

    def require_working(self) -> None:
        if self.fault:
            raise Outage(self.fault)

    async def final_state(self, scratch: Path) -> tuple[Tree, ...]:
        """What the servers changed in their folder, and the record of writes, to lay over their trees."""
        write_atomically(scratch / "writes" / WRITES, "".join(json.dumps(w) + "\n" for w in self.writes))
        if not self.sandbox:
            return (Tree(scratch / "writes"),)
        changes = await self.sandbox.changes(scratch / "changes")
        (state := scratch / "state").mkdir()
        if (folder := changes.path / SERVICES_FOLDER).is_dir() and not folder.is_symlink():
            folder.rename(state / SERVICES_FOLDER)
        remove_tree(changes.path)
        deleted = tuple(path for path in changes.deleted if is_under(path, SERVICES_FOLDER))
        return Tree(state, deleted), Tree(scratch / "writes")

    def _note_fault(self, cause: str) -> None:
        self.fault = self.fault or cause
        for listener in self.on_fault:
            listener(self.fault)


@dataclass(frozen=True)
class Reader:
    """The same services for code that may not write."""

    services: Services

    @property
    def instructions(self) -> str:
        return self.services.instructions

    @property
    def tools(self) -> Mapping[str, Tool]:
        return self.services.tools

    async def call(self, name: str, arguments: Json) -> Json:
        if self.tools[name].read_only:
            return await self.services.call(name, arguments)
        self.services.refused.append(name)
        return text_result(f"{name} is not read-only, and only the agent may write", failed=True)


@asynccontextmanager
async def open_services(servers: Mapping[str, Server], description: Description) -> AsyncIterator[Services]:
    """`description` has the workspace with its services' folder. Raises Outage if one does not start."""
    services, started = Services(), {}
    async with AsyncExitStack() as stack:
        for name, server in servers.items():
            if server.is_live or not services.sandbox:
                sandbox = await stack.enter_async_context(open_sandbox(_place_of(server, description)))
            else:
                sandbox = services.sandbox
            if not server.is_live:
                services.sandbox = sandbox
            started[name] = server, [await sandbox.spawn(line, env=env) for line, env in commands(server)]
        await services.connect(stack, started)
        yield services


def commands(declared: Server) -> list[tuple[str, dict[str, str]]]:
    """What to run in the workspace, with its variables. The first speaks MCP on its standard streams."""
    own = {"PORT": str(_free_port())} if declared.url and declared.command else {}
    server, found = declared.expanded(own), []
    if server.url:
        asked = {"url": server.url, "headers": server.headers, "starting": bool(server.command)}
        line = 'exec "${ENVOPT_PYTHON:-python3}" -P -m envopt.services.bridge'
        found.append((line, {"ENVOPT_BRIDGE": json.dumps(asked)}))
    if server.command:
        env = {"PYTHONDONTWRITEBYTECODE": "1"} | own | server.env
        found.append((f"cd {SERVICES_FOLDER} && {server.command_line()}", env))
    return found


def _place_of(server: Server, description: Description) -> Description:
    """A server reaches only the hosts that it names. For a bare URL only our bridge runs, unconfined."""
    if server.command:
        settings = description.settings.model_copy(update={"allow_hosts": server.allow_hosts})
        return replace(description, settings=settings)
    env = {name: value for name, value in os.environ.items() if name.upper() in _NETWORK_VARIABLES}
    return Description(SandboxSettings(backend="copy"), env=env)


def _free_port() -> int:
    """On the host, because the copy backend has no network of its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
