"""Sandboxes started ahead of need, so that a rollout does not wait for its own."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from envopt.sandbox.backends import choose_backend, open_sandbox
from envopt.sandbox.base import Description, Sandbox

KINDS = 4
"""The arms that take turns in one stage."""


@dataclass
class _Warm:
    description: Description
    stack: AsyncExitStack = field(default_factory=AsyncExitStack)

    def __post_init__(self) -> None:
        self.starting = asyncio.create_task(self.stack.enter_async_context(open_sandbox(self.description)))

    async def close(self) -> None:
        self.starting.cancel()
        try:
            await asyncio.gather(self.starting, return_exceptions=True)
        finally:
            await self.stack.aclose()


class WarmPool:
    """Once a description has come twice, one more such sandbox is kept ready. None is ever used twice.

    Its trees must stay as they are until `clear`. Only bubblewrap is cheap enough to start on a guess.
    """

    def __init__(self) -> None:
        self._seen: deque[Description] = deque(maxlen=KINDS)
        self._ready: list[_Warm] = []

    @asynccontextmanager
    async def open(self, description: Description) -> AsyncIterator[Sandbox]:
        """As `open_sandbox`."""
        warm = next((warm for warm in self._ready if warm.description == description), None)
        if warm:
            self._ready.remove(warm)
        else:
            warm = _Warm(description)
        try:
            if description not in self._seen:
                self._seen.append(description)
            elif len(self._ready) < KINDS and choose_backend(description.settings) == "bubblewrap":
                self._ready.append(_Warm(description))
            yield await warm.starting
        finally:
            await warm.close()

    async def clear(self) -> None:
        ready, self._ready = self._ready, []
        self._seen.clear()
        await asyncio.gather(*(warm.close() for warm in ready))
