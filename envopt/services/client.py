"""One MCP server as a toolbox, through the official SDK. Importing it takes a second, so do that late."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError

from envopt.core.values import Json
from envopt.services.protocol import Tool, text_result


@dataclass(frozen=True)
class Remote:
    client: Client
    instructions: str
    tools: dict[str, Tool]

    async def call(self, name: str, arguments: Json) -> Json:
        """Raises ConnectionError if the server has gone."""
        try:
            result = await self.client.call_tool(name, arguments)
        except ConnectionClosedError as error:
            raise ConnectionError(error.message) from error
        except MCPError as error:
            return text_result(error.message, failed=True)
        return result.model_dump(
            mode="json",
            by_alias=True,
            exclude_none=True,
            include={"content", "structured_content", "is_error"},
        )


@asynccontextmanager
async def open_remote(transport: Any) -> AsyncIterator[Remote]:
    """Enter and leave it in one task."""
    # The handshake that servers of every age answer. An older one may crash on the newer probe.
    async with Client(transport, mode="legacy", cache=None, validate_tool_results=False) as client:
        tools: dict[str, Tool] = {}
        cursor = None
        while True:
            page = await client.list_tools(cursor=cursor)
            tools |= {t.name: Tool.from_wire(t.model_dump(mode="json", by_alias=True)) for t in page.tools}
            if not (cursor := page.next_cursor):
                break
        yield Remote(client, client.instructions or "", tools)
