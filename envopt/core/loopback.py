"""Serving a web application to this machine alone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from envopt.core.errors import BadInput


@asynccontextmanager
async def serve_on_loopback(app: web.Application, port: int = 0) -> AsyncIterator[str]:
    """Gives its address. Port 0 picks a free one."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except (OSError, OverflowError) as error:
            raise BadInput(f"cannot listen on port {port}: {error}") from error
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
