"""Choosing a backend, and opening a sandbox with it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from envopt.core.errors import Outage
from envopt.sandbox.base import Description, Sandbox, SandboxSettings
from envopt.sandbox.bubblewrap import open_bubblewrap
from envopt.sandbox.bubblewrap_options import abilities
from envopt.sandbox.copy import open_copy
from envopt.sandbox.link import open_link


def choose_backend(settings: SandboxSettings) -> str:
    if settings.backend != "auto":
        return settings.backend
    return "bubblewrap" if abilities().view else "copy"


@asynccontextmanager
async def open_sandbox(description: Description) -> AsyncIterator[Sandbox]:
    """On leaving, every process in it is ended and its files are removed. Raises Outage if it breaks."""
    opener = open_bubblewrap if choose_backend(description.settings) == "bubblewrap" else open_copy
    async with AsyncExitStack() as stack:
        try:
            sandbox = await stack.enter_async_context(opener(description))
            if description.gateway:
                [port] = await stack.enter_async_context(open_link(sandbox, [description.gateway]))
                sandbox.env["ENVOPT_GATEWAY"] = f"http://127.0.0.1:{port}"
        except OSError as error:
            raise Outage(f"The sandbox did not start: {error}") from error
        yield sandbox
