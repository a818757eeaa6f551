"""`ws mcp`: the verbs that read, as an MCP server on standard input and output, for clients with no shell."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from typing import Any

VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
TOOLS = {
    "find": ("The best tables and passages in all files. Use it for `.envopt/ws find`.", ["words"], []),
    "sql": ("Read-only SQLite over every table. Use it for `.envopt/ws sql`.", ["query"], []),
    "tables": ("What is in the catalog, or every column of one table.", [], ["name"]),
    "read": (
        "A document as text: all, the parts with `words`, or a `page` or 4-6.",
        ["source"],
        ["words", "page", "from"],
    ),
    "symbols": ("The code of a definition, or a file's outline.", ["name"], []),
}
"""Each verb's description, required arguments and optional ones."""
OPTIONS = ("page", "from")


def serve(root: str) -> int:
    for line in filter(str.strip, sys.stdin):
        message: dict[str, Any] = {"id": None}
        try:
            message = dict(json.loads(line))
            if "id" not in message:
                continue
            result = _result(root, message["method"], message.get("params") or {})
            unknown = {"error": {"code": -32601, "message": "no such method"}}
            reply: dict[str, Any] = unknown if result is None else {"result": result}
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            reply = {"error": {"code": -32602, "message": f"bad request: {error!r}"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
    return 0


def _result(root: str, method: str, given: dict[str, Any]) -> dict[str, Any] | None:
    if method == "initialize":
        asked = given.get("protocolVersion")
        return {
            "protocolVersion": asked if asked in VERSIONS else VERSIONS[-1],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "envopt-ws", "version": "1"},
        }
    if method == "tools/list":
        has_code = os.path.isfile(f"{root}/.envopt/code.db")
        return {"tools": [_described(name) for name in TOOLS if has_code or name != "symbols"]}
    if method == "tools/call":
        return _call(root, given["name"], given.get("arguments") or {})
    return {} if method == "ping" else None


def _described(name: str) -> dict[str, Any]:
    description, required, optional = TOOLS[name]
    properties = {key: {"type": "string"} for key in (*required, *optional)}
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "annotations": {"readOnlyHint": True},
    }


def _call(root: str, verb: str, given: dict[str, Any]) -> dict[str, Any]:
    """In a process of its own, which sees the catalog as it is now."""
    _, required, optional = TOOLS[verb]
    command = [sys.executable, f"{root}/.envopt/ws", verb]
    for key in (*required, *optional):
        if given.get(key):
            command += [f"--{key}"] * (key in OPTIONS) + [str(given[key])]
    done = subprocess.run(
        command, cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    text = done.stdout.decode(errors="replace").strip()
    return {"content": [{"type": "text", "text": text}], "isError": done.returncode != 0}
