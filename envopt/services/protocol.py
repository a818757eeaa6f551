"""Tools, and serving them as a stateless MCP server: over the gateway's HTTP, or on standard streams."""

import asyncio
import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from pydantic_core import from_json

from envopt.core.values import Json, Value

if TYPE_CHECKING:
    from aiohttp import web

    from envopt.gateway.grant import Handler

VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""Listing and calling tools is the same in all of them."""

_PARSE_ERROR, _NO_SUCH_METHOD, _INVALID_PARAMS = -32700, -32601, -32602


class Tool(Value):
    name: str
    description: str = ""
    arguments: Json
    """Their JSON Schema."""
    read_only: bool = False

    @classmethod
    def from_wire(cls, listed: Json) -> "Tool":
        return cls(
            name=listed["name"],
            description=listed.get("description") or "",
            arguments=listed.get("inputSchema") or {"type": "object"},
            read_only=bool((listed.get("annotations") or {}).get("readOnlyHint")),
        )

    def to_wire(self) -> Json:
        shown = {"name": self.name, "description": self.description, "inputSchema": self.arguments}
        return shown | {"annotations": {"readOnlyHint": self.read_only}}


class Toolbox(Protocol):
    @property
    def instructions(self) -> str: ...

    @property
    def tools(self) -> Mapping[str, Tool]: ...

    async def call(self, name: str, arguments: Json) -> Json:
        """An MCP tool result. What goes wrong is a result too, with `isError`."""


def text_result(text: str, *, failed: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": failed}


async def answer(toolbox: Toolbox, data: bytes) -> Json | None:
    """The reply to one JSON-RPC message. None where it wants none."""
    try:
        message = json.loads(data)
        method, params = message.get("method"), dict(message.get("params") or {})
    except (ValueError, TypeError, AttributeError, RecursionError):
        return _unread("send one JSON-RPC request")
    if "id" not in message or method is None:
        return None
    return {"jsonrpc": "2.0", "id": message["id"]} | await _outcome(toolbox, method, params)


def http_handler(toolbox: Toolbox) -> "Handler":
    from aiohttp import web

    async def handle(request: "web.Request") -> "web.StreamResponse":
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "POST"})
        try:
            reply = await answer(toolbox, await request.read())
        except web.HTTPRequestEntityTooLarge:
            reply = _unread(f"a request may have at most {request.client_max_size:,} bytes")
        return web.json_response(reply) if reply else web.Response(status=202)

    return handle


async def serve_stdio(toolbox: Toolbox) -> None:
    """Until standard input ends."""

    async def reply_to(line: bytes) -> None:
        if reply := await answer(toolbox, line):
            print(json.dumps(reply), flush=True)

    reader = asyncio.StreamReader(limit=1 << 26)
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin.buffer)
    async with asyncio.TaskGroup() as replies:
        async for line in reader:
            if line.strip():
                replies.create_task(reply_to(line))


async def _outcome(toolbox: Toolbox, method: str, params: Json) -> Json:
    if method == "initialize":
        asked = params.get("protocolVersion")
        greeting: Json = {
            "protocolVersion": asked if asked in VERSIONS else VERSIONS[-1],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "envopt", "version": "1"},
        }
        return {"result": greeting | ({"instructions": toolbox.instructions} if toolbox.instructions else {})}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [tool.to_wire() for tool in toolbox.tools.values()]}}
    if method != "tools/call":
        return _error(_NO_SUCH_METHOD, f"no method {method}")
    name, arguments = params.get("name"), params.get("arguments") or {}
    if not isinstance(name, str) or name not in toolbox.tools:
        return _error(_INVALID_PARAMS, f"there is no tool {name}")
    if not isinstance(arguments, dict):
        return _error(_INVALID_PARAMS, "the arguments must be a JSON object")
    try:
        from_json(json.dumps({"params": params}), allow_inf_nan=False)  # The SDK's own parser.
    except (ValueError, RecursionError):  # The connection would break, and the service would get the blame.
        flaws = "text that is not Unicode, a number that is none, or too deep a nesting"
        return _error(_INVALID_PARAMS, f"the arguments hold {flaws}")
    return {"result": await toolbox.call(name, arguments)}


def _error(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}


def _unread(message: str) -> Json:
    return {"jsonrpc": "2.0", "id": None} | _error(_PARSE_ERROR, message)
