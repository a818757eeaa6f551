"""An HTTP MCP server on standard streams, so that one kind of connection serves every service.

It runs where the server can be reached, and reads the URL and headers from $ENVOPT_BRIDGE.
"""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator
from typing import NoReturn
from urllib.parse import urlsplit

import httpx2
from mcp.client.streamable_http import streamable_http_client

from envopt.services.client import open_remote
from envopt.services.connection import FLOOD_BYTES, FLOODED, root_cause
from envopt.services.protocol import serve_stdio


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > FLOOD_BYTES:
                _fail(f"it {FLOODED}")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _watch(response: httpx2.Response) -> None:
    """The SDK would pass a refusal or a broken server on as a tool's own error."""
    if response.request.method == "POST" and (
        response.status_code in (401, 403, 429) or response.is_server_error
    ):
        _fail(f"it answered HTTP {response.status_code}")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


async def _wait_for_port(url: str) -> None:
    address = urlsplit(url)
    while True:
        try:
            _, writer = await asyncio.open_connection(address.hostname, address.port or 80)
            return writer.close()
        except OSError:
            await asyncio.sleep(0.05)


async def bridge(url: str, headers: dict[str, str], starting: bool) -> None:
    if starting:
        await _wait_for_port(url)
    http = httpx2.AsyncClient(
        headers=headers, timeout=None, trust_env=not starting, event_hooks={"response": [_watch]}
    )
    transport = streamable_http_client(url, http_client=http, max_sse_event_size=None)
    async with http, open_remote(transport) as remote:
        await serve_stdio(remote)


def _fail(cause: str) -> NoReturn:
    print(cause, file=sys.stderr, flush=True)
    os._exit(1)  # At once: the SDK's tasks would catch an exception.


if __name__ == "__main__":
    try:
        asyncio.run(bridge(**json.loads(os.environ["ENVOPT_BRIDGE"])))
    except Exception as error:
        _fail(root_cause(error))
