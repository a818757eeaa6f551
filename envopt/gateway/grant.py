"""A session grant: one session's token, what it may do at the gateway, and what it did."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field

from envopt.budget.account import Account
from envopt.core.values import Json, Usage, Value
from envopt.gateway.bounds import PromptSizes
from envopt.gateway.output_limit import DEFAULT_MAX_OUTPUT_TOKENS
from envopt.trajectory.model import Trajectory
from envopt.trajectory.wire.base import ProtocolName
from envopt.trajectory.wire.recorder import Recorder

if TYPE_CHECKING:
    from aiohttp import web

Route = Callable[[Json], Awaitable[Json]]
"""Called through gateway/client.py. BadInput reaches the caller as its message."""

Handler = Callable[["web.Request"], Awaitable["web.StreamResponse"]]

RECORDING_DELAY_SECONDS = 0.002
SILENCE_SECONDS = 20.0
DRAIN_SECONDS = 180.0
DRAIN_SECONDS_WHEN_CANCELLED = 3.0


class Access(Value):
    """Which models a session may call, and how much."""

    provider: str
    models: tuple[str, ...]
    """The agent's own comes first."""
    effort: str | None = None
    max_output_tokens: int = Field(DEFAULT_MAX_OUTPUT_TOKENS, gt=0)
    scaled_output_tokens: int = 0
    """A higher limit, which holds while there is money for it."""
    stop_at_cut: bool = False
    """End the session when the limit cuts a reply, because its cost can no longer be compared."""
    max_turns: int | None = None
    """Model calls, those of subagents and side calls included."""
    provider_tools: bool = False
    """Web search and the like, which run at the provider and so outside the sandbox."""

    @property
    def highest_output_limit(self) -> int:
        return max(self.max_output_tokens, self.scaled_output_tokens)


class Failure(Value):
    """Why a call was refused or failed."""

    status: Literal["limit", "budget", "error"]
    detail: str
    permanent: bool = False
    """An error that another attempt would meet too, such as a wrong key."""
    bad_input: bool = False
    """A permanent error that the user's options caused."""
    cut: bool = False
    """The gateway's own limit on output cut the reply."""


class SessionGrant:
    """Close it, or use it as an async context manager, before reading its final totals."""

    def __init__(
        self,
        account: Account,
        access: Access | None,
        routes: Mapping[str, Route],
        handlers: Mapping[str, Handler],
        admitted: dict[str, "SessionGrant"],
    ) -> None:
        self.token = f"envopt-{secrets.token_hex(16)}"
        self.account = account
        self.access = access
        self.routes = dict(routes)
        self.handlers = dict(handlers)
        self.protocols: tuple[ProtocolName, ...] = ()
        """Those that its provider is known to speak for the agent's model."""
        self.spent_usd = 0.0
        self.unsettled_usd = 0.0
        self.usage = Usage()
        self.billed: list[Json] = []
        """Each charged call's usage, in the provider's own form."""
        self.turns = 0
        self.cut_replies = 0
        self.failure: Failure | None = None
        """Why it was stopped; or else why its last call failed, until a later one succeeds."""
        self.stopped = asyncio.Event()
        """Set when every further model call will be refused: end the agent."""
        self.broken_in_a_row = 0
        self.last_event_at = 0.0
        self.recorder = Recorder()
        self.sizes = PromptSizes()
        self._unrecorded: deque[Callable[[], None]] = deque()
        self._waits = 0
        self._waited_before = self._waiting_since = 0.0
        self._requests: set[asyncio.Task[Any]] = set()
        self._at_provider: dict[asyncio.Future[None], asyncio.Task[Any] | None] = {}
        self._admitted = admitted
        admitted[self.token] = self

    @property
    def closed(self) -> bool:
        return self.token not in self._admitted

    @property
    def waited_seconds(self) -> float:
        """How long its calls have waited for money or for the provider. That is not the agent's time."""
        return self._waited_before + (time.monotonic() - self._waiting_since if self._waits else 0)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Calls that wait side by side count once."""
        self._count_waits(+1)
        try:
            yield
        finally:
            self._count_waits(-1)

    def _count_waits(self, change: int) -> None:
        self._waited_before, self._waiting_since = self.waited_seconds, time.monotonic()
        self._waits += change

    def choose_protocol(self, preferred: tuple[ProtocolName, ...]) -> ProtocolName:
        """The first of a harness's protocols that the provider is known to speak, or else its last."""
        return next((name for name in preferred if name in self.protocols), preferred[-1])

    def trajectory(self, harness: str = "unknown", version: str = "unknown") -> Trajectory:
        self._record()
        return self.recorder.trajectory(harness, version)

    def record_soon(self, record: Callable[[], None]) -> None:
        """Reading a whole conversation takes time, so it waits until the caller has its reply."""
        self._unrecorded.append(record)
        asyncio.get_running_loop().call_later(RECORDING_DELAY_SECONDS, self._record)

    def _record(self) -> None:
        while self._unrecorded:
            self._unrecorded.popleft()()

    def note(self, failure: Failure | None) -> None:
        """How the last call ended. It does not hide why the grant was stopped."""
        if not self.stopped.is_set():
            self.failure = failure

    def stop(self, failure: Failure) -> None:
        self.note(failure)
        self.stopped.set()

    async def track(self, request: Coroutine[Any, Any, "web.StreamResponse"]) -> "web.StreamResponse":
        """Serve a request where closing the grant can cancel it."""
        task = asyncio.create_task(request)
        self._requests.add(task)
        task.add_done_callback(self._requests.discard)
        return await task

    @contextmanager
    def at_provider(self) -> Iterator[None]:
        """Marks a request as being billed, and so worth waiting for."""
        ended = asyncio.get_running_loop().create_future()
        self._at_provider[ended] = asyncio.current_task()
        try:
            yield
        finally:
            del self._at_provider[ended]
            ended.set_result(None)

    async def settled(self, within: float = DRAIN_SECONDS) -> None:
        """Wait for the usage of calls in flight, whose caller may be gone. Give up on a silent provider."""
        start = time.monotonic()
        while self._at_provider:
            deadline = min(max(start, self.last_event_at) + SILENCE_SECONDS, start + within)
            if time.monotonic() < deadline:
                await asyncio.wait(self._at_provider, timeout=deadline - time.monotonic())
            else:
                await _cancel({task for task in self._at_provider.values() if task})

    async def close(self, within: float = DRAIN_SECONDS) -> None:
        """Revoke the token, cancel its routes' work, and settle its calls."""
        self._admitted.pop(self.token, None)
        try:
            await _cancel(self._requests - set(self._at_provider.values()))
            await self.settled(within)
        finally:
            await _cancel(self._requests)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self.close(drain_seconds(kind))


def drain_seconds(leaving_by: type[BaseException] | None) -> float:
    """Someone who has pressed Ctrl-C is not kept waiting for a long reply."""
    interrupted = leaving_by is not None and not issubclass(leaving_by, Exception)
    return DRAIN_SECONDS_WHEN_CANCELLED if interrupted else DRAIN_SECONDS


async def _cancel(tasks: set[asyncio.Task[Any]]) -> None:
    others = tasks - {asyncio.current_task()}
    for task in others:
        task.cancel()
    if others:
        await asyncio.wait(others)
