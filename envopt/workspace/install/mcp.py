"""The one entry in each harness's MCP settings that serves a workspace's services under its layer."""

import json
import re
import tomllib
from dataclasses import dataclass

from envopt.core.text import decode
from envopt.core.values import Json
from envopt.workspace.install.markers import with_block

SERVER = "envopt-services"
ARGUMENTS = ("-P", "-m", "envopt.services.daily")


@dataclass(frozen=True)
class McpSettings:
    file: str
    key: str
    """Under which its servers stand."""

    def entry(self, python: str) -> Json:
        if self.key == "mcp":
            return {"type": "local", "command": [python, *ARGUMENTS]}
        return {"command": python, "args": list(ARGUMENTS)}


MCP_SETTINGS = {
    "codex": McpSettings(".codex/config.toml", "mcp_servers"),
    "opencode": McpSettings("opencode.json", "mcp"),
    "claude-code": McpSettings(".mcp.json", "mcpServers"),
    "gemini": McpSettings(".gemini/settings.json", "mcpServers"),
}


def with_server(data: bytes, settings: McpSettings, python: str) -> bytes:
    """ValueError if the file cannot be rewritten without loss."""
    entry = settings.entry(python)
    if settings.file.endswith(".toml"):
        lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in entry.items()]
        edited = with_block(data, "\n".join([f"[{settings.key}.{SERVER}]", *lines]), comment="# ")
        tomllib.loads(decode(edited))
        return edited
    document = json.loads(decode(data).strip() or "{}")
    try:
        document.setdefault(settings.key, {})[SERVER] = entry
    except (AttributeError, TypeError):
        raise ValueError("its servers are not laid out as the harness documents them") from None
    return dump_settings(document, data)


def without_server(data: bytes) -> bytes:
    """Of a JSON file. The same bytes where it has no entry of ours, or cannot be parsed."""
    for key in ("mcp", "mcpServers") if SERVER.encode() in data else ():
        try:
            document = json.loads(decode(data))
            del document[key][SERVER]
        except (ValueError, LookupError, TypeError):
            continue
        if not document[key]:
            del document[key]
        return dump_settings(document, data)
    return data


def dump_settings(settings: Json, earlier: bytes) -> bytes:
    """Indented as the file was."""
    indent = re.search(r"\n([ \t]+)", decode(earlier))
    return json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False).encode() + b"\n"
