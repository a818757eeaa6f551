"""Choosing a backend, and opening a sandbox with it."""

import asyncio
import functools
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from envopt.core.errors import BadInput, Outage
from envopt.sandbox.base import Description, Sandbox, SandboxSettings
from envopt.sandbox.bubblewrap.backend import open_bubblewrap
from envopt.sandbox.copy import open_copy
from envopt.sandbox.diagnosis import diagnose_bubblewrap, diagnose_docker
from envopt.sandbox.docker.backend import DockerSandbox, open_docker
from envopt.sandbox.docker.engine import connect, prepare_image
from envopt.sandbox.docker.whole_system import WholeSystem
from envopt.sandbox.network.link import Connect, open_link
from envopt.sandbox.network.proxy import Proxy, parse_rule, proxy_env
from envopt.sandbox.tools import users_tools

Opener = Callable[[Description], AbstractAsyncContextManager[Sandbox]]


def _open_container(description: Description) -> AbstractAsyncContextManager[Sandbox]:
    return open_docker(description, WholeSystem if description.whole_system else DockerSandbox)


OPENERS: dict[str, Opener] = {"bubblewrap": open_bubblewrap, "docker": _open_container, "copy": open_copy}


@functools.lru_cache(maxsize=32)
def choose_backend(settings: SandboxSettings) -> str:
    """The backend that these settings get here. Raises BadInput if they cannot be met.

    `auto` is Docker if an image is named, and otherwise the first of bubblewrap, Docker and copy that works.
    """
    users_tools(settings.tools)
    for rule in (*settings.allow_hosts, *settings.verifier_hosts):
        parse_rule(rule)
    wanted = "docker" if settings.backend == "auto" and settings.image else settings.backend
    if settings.image and wanted != "docker":
        raise BadInput(f"An image needs the docker sandbox, not {wanted}.")
    for backend, diagnose in (("bubblewrap", diagnose_bubblewrap), ("docker", diagnose_docker)):
        if wanted not in (backend, "auto"):
            continue
        found = diagnose()
        if found.works:
            if settings.image:
                prepare_image(connect(), settings.image)
            return backend
        if wanted == backend:
            raise BadInput(f"The {backend} sandbox cannot be used: {found.detail}. {found.fix}")
    return "copy"


@asynccontextmanager
async def open_sandbox(description: Description) -> AsyncIterator[Sandbox]:
    """On leaving, every process in it is ended and its files are removed. Raises Outage if it breaks."""
    async with AsyncExitStack() as stack:
        try:
            opener = OPENERS[choose_backend(description.settings)]
            for path in [tree.path for tree in description.trees] + [m.source for m in description.mounts]:
                os.stat(path)
            sandbox = await stack.enter_async_context(opener(description))
            await _connect_outside(sandbox, stack)
        except OSError as error:
            raise Outage(f"The sandbox did not start: {str(error) or 'it timed out'}") from error
        yield sandbox


async def _connect_outside(sandbox: Sandbox, stack: AsyncExitStack) -> None:
    """The link costs a Python process, so a sandbox that reaches nothing has none."""
    description = sandbox.description
    ends: dict[str, Connect] = {}
    if description.gateway:
        ends["gateway"] = functools.partial(asyncio.open_unix_connection, description.gateway)
    if description.settings.allow_hosts:
        proxy = Proxy(description.settings.allow_hosts, description.log_web)
        stack.callback(proxy.close)
        ends["proxy"] = proxy.connect
    if not ends:
        return
    ports = dict(
        zip(ends, await stack.enter_async_context(open_link(sandbox, [*ends.values()])), strict=True)
    )
    if "gateway" in ports:
        sandbox.env["ENVOPT_GATEWAY"] = f"http://127.0.0.1:{ports['gateway']}"
    if "proxy" in ports:
        sandbox.env |= proxy_env(ports["proxy"])
