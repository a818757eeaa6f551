"""Our entries in each harness's MCP settings: a workspace's services under its layer, and `ws`."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

from envopt.core.text import decode
from envopt.core.values import Json
from envopt.workspace.install.markers import with_block

SERVER = "envopt-services"
WS_SERVER = "envopt-ws"
ARGUMENTS = ("-P", "-m", "envopt.services.daily")


@dataclass(frozen=True)
class McpSettings:
    file: str
    key: str
    """Under which its servers stand."""

    def entry(self, command: list[str]) -> Json:
        if self.key == "mcp":
            return {"type": "local", "command": command}
        kind = {"type": "stdio"} if self.key == "servers" else {}
        return kind | {"command": command[0], "args": command[1:]}


MCP_SETTINGS = {
    "codex": McpSettings(".codex/config.toml", "mcp_servers"),
    "opencode": McpSettings("opencode.json", "mcp"),
    "claude-code": McpSettings(".mcp.json", "mcpServers"),
    "gemini": McpSettings(".gemini/settings.json", "mcpServers"),
    "cursor": McpSettings(".cursor/mcp.json", "mcpServers"),
    "copilot": McpSettings(".vscode/mcp.json", "servers"),
}


def with_servers(data: bytes, settings: McpSettings, commands: dict[str, list[str]]) -> bytes:
    """ValueError if the file cannot be rewritten without loss."""
    entries = {name: settings.entry(command) for name, command in commands.items()}
    if settings.file.endswith(".toml"):
        lines = []
        for name, entry in entries.items():
            lines.append(f"[{settings.key}.{name}]")
            lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
        edited = with_block(data, "\n".join(lines), comment="# ")
        tomllib.loads(decode(edited))
        return edited
    with editing(data, "servers") as document:
        document.setdefault(settings.key, {}).update(entries)
    return dump_settings(document, data)


def without_server(data: bytes) -> bytes:
    """Of a JSON file. The same bytes where it has no entry of ours, or cannot be parsed."""
    for key, name in product(("mcp", "mcpServers", "servers"), (SERVER, WS_SERVER)):
        try:
            document = json.loads(decode(data)) if name.encode() in data else {}
            del document[key][name]
        except (ValueError, LookupError, TypeError):
            continue
        if not document[key]:
            del document[key]
        data = dump_settings(document, data)
    return data


@contextmanager
def editing(data: bytes, part: str) -> Iterator[Json]:
    """Gives the settings in a JSON file. ValueError if `part` of them turns out to have another shape."""
    try:
        yield json.loads(decode(data).strip() or "{}")
    except (AttributeError, TypeError):
        raise ValueError(f"its {part} are not laid out as the harness documents them") from None


def dump_settings(settings: Json, earlier: bytes) -> bytes:
    """Indented as the file was."""
    indent = re.search(r"\n([ \t]+)", decode(earlier))
    return json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False).encode() + b"\n"
