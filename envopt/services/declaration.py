"""`.services/mcp.json`: a workspace's MCP servers, as agent CLIs write them, with a few more keys."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, Field, StringConstraints, ValidationError, model_validator

from envopt.core.errors import BadInput, explain
from envopt.core.text import read_text
from envopt.core.values import Value
from envopt.workspace.paths import DECLARATION

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_SHORTEST_SECRET = 8


class Server(Value):
    """With a `command` alone it speaks stdio. With a `url` it speaks HTTP, started by any `command`."""

    command: str | None = None
    """A program, or without `args` a whole command line. It runs in the services' folder."""
    args: tuple[str, ...] | None = None
    env: dict[str, str] = Field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    type: Literal["stdio", "http", "streamable-http"] | None = None
    """Other programs want it. Here the other keys decide."""
    live: bool = False
    """Its state is not ours to make afresh. A `url` without a `command` is always live."""
    read_only: tuple[str, ...] | None = Field(None, validation_alias=AliasChoices("readOnly", "read_only"))
    """Names or patterns. Without them, a server that is not live is believed about its own tools."""
    allow_hosts: tuple[str, ...] = Field((), validation_alias=AliasChoices("allowHosts", "allow_hosts"))
    timeout: float = Field(60, gt=0)
    """Seconds for one call."""
    start_timeout: float = Field(60, gt=0, validation_alias=AliasChoices("startTimeout", "start_timeout"))

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.command or self.url):
            raise ValueError("give a `command`, a `url` or both")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("`url` must begin with http:// or https://")
        if self.is_live and self.read_only is None:
            raise ValueError("a live service needs `readOnly`, the list of tools that may be sent to it")
        if self.allow_hosts and not self.is_live:
            raise ValueError('a service that reaches other hosts has no fresh state: add "live": true')
        return self

    @property
    def is_live(self) -> bool:
        return self.live or not self.command

    def command_line(self) -> str:
        assert self.command
        return self.command if self.args is None else shlex.join([self.command, *self.args])

    def concealed(self, text: str) -> str:
        """With `${NAME}` back in place of what it stood for, which may be a key."""
        for name, _ in _VARIABLE.findall(self.model_dump_json()):
            if len(value := os.environ.get(name, "")) >= _SHORTEST_SECRET:
                text = text.replace(value, f"${{{name}}}")
        return text

    def expanded(self, own: Mapping[str, str]) -> Self:
        """With `${NAME}` and `${NAME:-default}` filled in, from `own` or else from envopt's environment."""

        def value_of(match: re.Match[str]) -> str:
            value = own.get(match[1], os.environ.get(match[1], match[2]))
            if value is None:
                raise BadInput(f"{DECLARATION} uses the environment variable {match[1]}, which is not set")
            return value

        def expand(text: str) -> str:
            return _VARIABLE.sub(value_of, text)

        return self.model_copy(
            update={
                "command": self.command and expand(self.command),
                "args": self.args and tuple(map(expand, self.args)),
                "url": self.url and expand(self.url),
                "env": {name: expand(value) for name, value in self.env.items()},
                "headers": {name: expand(value) for name, value in self.headers.items()},
            }
        )


class _Declaration(Value):
    servers: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")], Server] = Field(
        validation_alias="mcpServers"
    )


def read_servers(*folders: Path) -> dict[str, Server]:
    """What the last of these workspaces to have the file declares. BadInput if it cannot be used."""
    path = next((path for folder in reversed(folders) if (path := folder / DECLARATION).is_file()), None)
    if path is None:
        return {}
    try:
        servers = _Declaration.model_validate(json.loads(read_text(path))).servers
    except ValidationError as error:
        raise BadInput(f"{DECLARATION}: {explain(error)}") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{DECLARATION} is not valid JSON: {error}") from error
    for server in servers.values():
        server.expanded({"PORT": "0"})
    return servers
