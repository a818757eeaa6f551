"""A ticket: one session's token, what it may do at the gateway, and what it did."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field

from envopt.budget.account import Account
from envopt.core.values import Json, Usage, Value
from envopt.gateway.bounds import PromptSizes
from envopt.trajectory.model import Trajectory
from envopt.trajectory.wire.recorder import Recorder

if TYPE_CHECKING:
    from aiohttp import web

Route = Callable[[Json], Awaitable[Json]]
"""Called through gateway/client.py. BadInput reaches the caller as its message."""

Handler = Callable[["web.Request"], Awaitable["web.StreamResponse"]]

DEFAULT_MAX_OUTPUT_TOKENS = 8192
SILENCE_SECONDS = 10.0
DRAIN_SECONDS = 180.0


class Access(Value):
    """Which models a session may call, and how much."""

    provider: str
    models: tuple[str, ...]
    max_output_tokens: int = Field(DEFAULT_MAX_OUTPUT_TOKENS, gt=0)
    max_turns: int | None = None
    """Model calls, those of subagents and side calls included."""
    provider_tools: bool = False
    """Web search and the like, which run at the provider and so outside the sandbox."""


class Failure(Value):
    """Why a call was refused or failed."""

    status: Literal["limit", "budget", "error"]
    detail: str
    lasting: bool = False
    """An error that another attempt would meet too, such as a wrong key."""


class Ticket:
    """Close it, or use it as an async context manager, before reading its final totals."""

    def __init__(
        self,
        account: Account,
        access: Access | None,
        routes: Mapping[str, Route],
        handlers: Mapping[str, Handler],
        admitted: dict[str, "Ticket"],
    ) -> None:
        self.token = f"envopt-{secrets.token_hex(16)}"
        self.account = account
        self.access = access
        self.routes = dict(routes)
        self.handlers = dict(handlers)
        self.spent_usd = 0.0
        self.unsettled_usd = 0.0
        self.usage = Usage()
        self.turns = 0
        self.cut_replies = 0
        self.failure: Failure | None = None
        """Why it was stopped; or else why its last call failed, until a later one succeeds."""
        self.stopped = asyncio.Event()
        """Set when every further model call will be refused: end the agent."""
        self.broken_in_a_row = 0
        self.heard_at = 0.0
        self.recorder = Recorder()
        self.sizes = PromptSizes()
        self.model_calls: set[asyncio.Task[Any]] = set()
        self.route_calls: set[asyncio.Task[Any]] = set()
        self._admitted = admitted
        admitted[self.token] = self

    @property
    def closed(self) -> bool:
        return self.token not in self._admitted

    def trajectory(self, harness: str = "unknown", version: str = "unknown") -> Trajectory:
        return self.recorder.trajectory(harness, version)

    def note(self, failure: Failure | None) -> None:
        """How the last call ended. It does not hide why the ticket was stopped."""
        if not self.stopped.is_set():
            self.failure = failure

    def stop(self, failure: Failure) -> None:
        self.note(failure)
        self.stopped.set()

    async def settled(self) -> None:
        """Wait for the usage of calls in flight, whose caller may be gone. Give up on a silent provider."""
        start = time.monotonic()
        try:
            while self.model_calls:
                deadline = min(max(start, self.heard_at) + SILENCE_SECONDS, start + DRAIN_SECONDS)
                if time.monotonic() >= deadline:
                    break
                await asyncio.wait(self.model_calls, timeout=deadline - time.monotonic())
        finally:
            await _cancel(self.model_calls)

    async def close(self) -> None:
        """Revoke the token, cancel its routes' work, and settle its calls."""
        self._admitted.pop(self.token, None)
        try:
            await _cancel(self.route_calls)
        finally:
            await self.settled()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def _cancel(tasks: set[asyncio.Task[Any]]) -> None:
    others = tasks - {asyncio.current_task()}
    for task in others:
        task.cancel()
    if others:
        await asyncio.wait(others)
