"""A worker's gateway. It holds no key and no money: model calls go on to the coordinator's gateway."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import aiohttp
from aiohttp import web
from yarl import URL

from envopt.budget.account import Account
from envopt.budget.prices import Prices
from envopt.core.errors import Outage
from envopt.core.values import Json
from envopt.gateway.calls import Endpoint
from envopt.gateway.delegation import HEARTBEAT, HEARTBEAT_SECONDS, GrantRequest, GrantState
from envopt.gateway.gateway import Gateway
from envopt.gateway.grant import DRAIN_SECONDS, Access, Failure, Handler, Route, SessionGrant
from envopt.gateway.provider import PER_HOP_HEADERS
from envopt.gateway.refusals import refusal
from envopt.trajectory.model import Trajectory

CONNECT_SECONDS = 30
MISSED_HEARTBEATS = 30
REFRESH_SECONDS = 1.0

_NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError)


class Coordinator:
    """The coordinator's gateway, as the holder of a delegated token reaches it. Faults are Outages."""

    def __init__(self, url: str, token: str, tls: ssl.SSLContext | None) -> None:
        self.url, self._token = url, token
        self.http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls or True),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    @asynccontextmanager
    async def post(self, path: str, body: Json, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        headers = {"X-Session-Token": self._token}
        try:
            async with self.http.post(self.url + path, json=body, headers=headers, **options) as response:
                if not response.ok:
                    raise Outage(f"the coordinator refused a worker: {await response.text()}")
                yield response
        except _NETWORK_ERRORS as error:
            raise Outage(self.describe(error)) from error

    async def call(self, route: str, body: Json) -> Json:
        async with self.post(f"/routes/{route}", body) as response:
            return dict(await response.json())

    async def until_gone(self) -> None:
        """Raises Outage once the token is revoked, or the coordinator has died or fallen silent."""
        silence = HEARTBEAT_SECONDS * MISSED_HEARTBEATS
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=silence)
        async with self.post(HEARTBEAT, {}, timeout=timeout) as response:
            while await response.content.readany():
                pass
        raise Outage("the coordinator has ended this work")

    def describe(self, error: BaseException) -> str:
        return f"a worker cannot reach the coordinator at {self.url} ({type(error).__name__})"


class RemoteGrant(SessionGrant):
    """Mirrors a grant at the coordinator, which entering it opens. Routes and handlers stay here."""

    def __init__(self, coordinator: Coordinator, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.coordinator = coordinator
        self._far_token = ""
        self._trajectory = super().trajectory()
        self._forwarding: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        assert self.access
        asked = GrantRequest(account=self.account.path, cap=self.account.cap, access=self.access)
        admitted = await self.coordinator.call("admit", asked.model_dump())
        self._far_token, self.protocols = admitted["token"], tuple(admitted["protocols"])
        return self

    def trajectory(self, harness: str = "unknown", version: str = "unknown") -> Trajectory:
        """As of the last `settled`."""
        return self._trajectory.model_copy(update={"harness": harness, "version": version})

    async def settled(self, within: float = DRAIN_SECONDS) -> None:
        # Hanging up tells the coordinator that nobody waits for calls that it has not yet sent.
        for task in self._forwarding:
            task.cancel()
        await asyncio.gather(*self._forwarding, return_exceptions=True)
        if not self.closed:
            reply = await self.coordinator.call("settle", {"token": self._far_token, "within": within})
            self._mirror(reply["state"])
            self._trajectory = Trajectory(**reply["trajectory"])

    async def close(self, within: float = DRAIN_SECONDS) -> None:
        await super().close(within)
        if not self._far_token:
            return
        with suppress(Outage, TimeoutError):  # The coordinator closes what a worker could not.
            closing = self.coordinator.call("close", {"token": self._far_token, "within": within})
            self._mirror(await asyncio.wait_for(closing, within + CONNECT_SECONDS))

    async def forward(self, request: web.Request) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self._forwarding.add(task)
        try:
            if not self.stopped.is_set():
                return await self._exchange(request)
        except (*_NETWORK_ERRORS, Outage) as error:
            self.stop(Failure(status="error", detail=self.coordinator.describe(error.__cause__ or error)))
        finally:
            self._forwarding.discard(task)
        return refusal(request, self.failure.detail if self.failure else "the session has ended", final=True)

    async def _exchange(self, request: web.Request) -> web.StreamResponse:
        url = URL(self.coordinator.url + request.raw_path, encoded=True)
        headers = [*_end_to_end(request.headers), ("X-Session-Token", self._far_token)]
        async with await self._post(url, await request.read(), headers) as response:
            await self._refresh()
            out = web.StreamResponse(status=response.status, headers=_end_to_end(response.headers))
            out.content_length = response.content_length
            try:
                await out.prepare(request)
                async for data in response.content.iter_any():
                    await out.write(data)
            except (aiohttp.ClientError, ConnectionError):
                # A broken stream must look broken to the caller too.
                await self._refresh()
                if request.transport:
                    request.transport.close()
            return out

    async def _post(self, url: URL, data: bytes, headers: list[tuple[str, str]]) -> aiohttp.ClientResponse:
        """While the call waits at the coordinator, keep learning how long, so that it does not time out."""
        posting = asyncio.ensure_future(self.coordinator.http.post(url, data=data, headers=headers))
        try:
            while not (await asyncio.wait([posting], timeout=REFRESH_SECONDS))[0]:
                await self._refresh()
            return posting.result()
        finally:
            posting.cancel()

    async def _refresh(self) -> None:
        self._mirror(await self.coordinator.call("state", {"token": self._far_token}))

    def _mirror(self, reply: Json) -> None:
        state = GrantState(**reply)
        self.account.spent_usd += state.spent_usd - self.spent_usd
        self.spent_usd, self.unsettled_usd, self.usage = state.spent_usd, state.unsettled_usd, state.usage
        self.turns, self.cut_replies = state.turns, state.cut_replies
        self._waited_before = state.waited_seconds
        self.note(state.failure)
        if state.stopped:
            self.stopped.set()


class RemoteGateway(Gateway):
    def __init__(self, coordinator: Coordinator) -> None:
        super().__init__(Prices(()))
        self._coordinator = coordinator

    def admit(
        self,
        account: Account,
        access: Access | None = None,
        routes: Mapping[str, Route] | None = None,
        handlers: Mapping[str, Handler] | None = None,
    ) -> SessionGrant:
        if access is None:
            return super().admit(account, None, routes, handlers)
        return RemoteGrant(self._coordinator, account, access, routes or {}, handlers or {}, self._grants)

    async def _call_model(
        self, request: web.Request, grant: SessionGrant, endpoint: Endpoint
    ) -> web.StreamResponse:
        if isinstance(grant, RemoteGrant):
            return await grant.forward(request)
        return await super()._call_model(request, grant, endpoint)


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    left_out = PER_HOP_HEADERS | {"x-session-token"}
    return [(name, value) for name, value in headers.items() if name.lower() not in left_out]
