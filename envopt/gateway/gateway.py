"""The gateway: a sandbox's one way out. It holds the keys, and a token tells it who is calling."""

import asyncio
import os
import re
import ssl
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self

import aiohttp
from aiohttp import web
from yarl import URL

from envopt.budget.account import Account
from envopt.budget.prices import Prices
from envopt.core.errors import BadInput, EnvoptError, is_full_disk
from envopt.core.scratch import own_folder
from envopt.core.values import Json
from envopt.gateway.calls import Endpoint, decode, find_endpoint
from envopt.gateway.discovery import find_upstream
from envopt.gateway.grant import Access, Failure, Handler, Route, SessionGrant, drain_seconds
from envopt.gateway.meter import PriceList
from envopt.gateway.model_routes import TOKEN_HEADERS, call_model, read_call
from envopt.gateway.network import find_network
from envopt.gateway.provider import Provider
from envopt.gateway.refusals import error_reply, refusal
from envopt.trajectory.wire.base import ProtocolName

LARGEST_REQUEST_BYTES = 64 * 2**20
_LONGEST_SOCKET_FOLDER = 70  # A socket's whole path must fit in 104 bytes on macOS, and 108 on Linux.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=900)


class Gateway:
    """An async context manager. It listens on the Unix socket `socket`, and on loopback at `url`."""

    socket: Path
    url: str

    def __init__(self, prices: Prices) -> None:
        self.prices = prices
        self._grants: dict[str, SessionGrant] = {}
        self._providers: dict[str, Provider] = {}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as resources:
            short = len(os.fsencode(own_folder())) <= _LONGEST_SOCKET_FOLDER
            folder = tempfile.TemporaryDirectory(prefix="envopt-", dir=own_folder() if short else "/tmp")
            self.socket = Path(resources.enter_context(folder), "gateway.sock")
            self._http = await resources.enter_async_context(
                aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(limit=0),
                    timeout=_TIMEOUT,
                    cookie_jar=aiohttp.DummyCookieJar(),
                )
            )
            app = web.Application(client_max_size=LARGEST_REQUEST_BYTES)
            app.router.add_route("*", "/{path:.*}", self._serve)
            self._runner = runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
            await runner.setup()
            resources.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            await web.UnixSite(runner, self.socket, backlog=1024).start()
            self.socket.chmod(0o666)  # A sandbox may run as another user. The folder keeps the host's out.
            self._resources = resources.pop_all()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        async with self._resources:
            await asyncio.gather(*(grant.close(drain_seconds(kind)) for grant in self._grants.values()))

    async def listen(self, host: str, tls: ssl.SSLContext | None) -> str:
        """Also listen on a free port of this address, for other machines. Returns the URL."""
        await web.TCPSite(self._runner, host, 0, backlog=1024, ssl_context=tls).start()
        return str(
            URL.build(scheme="https" if tls else "http", host=host, port=self._runner.addresses[-1][1])
        )

    def admit(
        self,
        account: Account,
        access: Access | None = None,
        routes: Mapping[str, Route] | None = None,
        handlers: Mapping[str, Handler] | None = None,
    ) -> SessionGrant:
        """Let one session in. Without `access` it can call no model.

        `routes` are by name. `handlers` are by path, and also get the paths below theirs.
        Raises BadInput if the provider has no key or a model has no price.
        """
        if access:
            for model in access.models:
                self.prices.require(model, self._provider(access.provider).upstream.price_source)
        grant = SessionGrant(account, access, routes or {}, handlers or {}, self._grants)
        if access:
            grant.protocols = self.protocols(access.provider, access.models[0])
        return grant

    def failing_calls(self) -> dict[str, str]:
        """By account, for each session whose last model call ended in an error: why."""
        failures = {grant.account.path: grant.failure for grant in self._grants.values()}
        return {path: one.detail for path, one in failures.items() if one and one.status == "error"}

    def protocols(self, provider: str, model: str) -> tuple[ProtocolName, ...]:
        """Those that the provider is known to speak for the model."""
        return self._provider(provider).upstream.known_protocols(model)

    def _provider(self, name: str) -> Provider:
        if name not in self._providers:
            upstream = find_upstream(name)
            price_list = PriceList(self.prices, upstream.price_source)
            self._providers[name] = Provider(upstream, find_network(upstream.base), price_list, self._http)
        return self._providers[name]

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        grant, request = self._identify(request)
        if grant is None:
            return error_reply(401, "envopt: no session has this token", "authentication_error")
        try:
            return await self._dispatch(request, grant)
        except Exception as error:
            if not is_full_disk(error):
                raise
            # Work that cannot be recorded must not go on, or be taken for the agent's failure.
            grant.stop(Failure(status="error", detail=f"cannot record its work: {error}", permanent=True))
            return refusal(request, str(error), final=True)

    async def _dispatch(self, request: web.Request, grant: SessionGrant) -> web.StreamResponse:
        path = request.path
        for prefix in sorted(grant.handlers, key=len, reverse=True):
            if f"{path}/".startswith(f"{prefix.rstrip('/')}/"):
                return await grant.track(_handle(grant.handlers[prefix], request))
        if request.method == "POST" and (endpoint := find_endpoint(path)):
            return await grant.track(self._call_model(request, grant, endpoint))
        if request.method == "POST" and (route := grant.routes.get(path.removeprefix("/routes/"))):
            return await grant.track(_call_route(route, request))
        if request.method == "GET" and path == "/v1/models" and grant.access:
            models = [{"id": model, "object": "model"} for model in grant.access.models]
            return web.json_response({"object": "list", "data": models})
        known = f"; its routes are {', '.join(grant.routes)}" if grant.routes else ""
        return error_reply(404, f"this session has no {request.method} {path}{known}", "not_found_error")

    def _identify(self, request: web.Request) -> tuple[SessionGrant | None, web.Request]:
        """The caller's grant, and the request without a `/t/TOKEN` before its path."""
        if match := re.fullmatch(r"/t/([^/?]+)(/.*)", request.raw_path):
            return self._grants.get(match[1]), request.clone(rel_url=match[2])
        offered = [request.headers.get(name, "").rpartition(" ")[2] for name in TOKEN_HEADERS]
        tokens = [token for token in (*offered, request.query.get("key", "")) if token in self._grants]
        return self._grants[tokens[0]] if tokens else None, request

    async def _call_model(
        self, request: web.Request, grant: SessionGrant, endpoint: Endpoint
    ) -> web.StreamResponse:
        if grant.access is None:
            return refusal(request, "this session may call no model", final=False)
        try:
            call = read_call(request, endpoint, await _read_json(request))
        except BadInput as error:
            return error_reply(400, str(error))
        return await call_model(request, grant, self._providers[grant.access.provider], call)


async def _read_json(request: web.Request) -> Json:
    try:
        body = decode(await request.read() or b"{}")
    except (ValueError, RecursionError, ConnectionError):
        body = None
    if not isinstance(body, dict):
        raise BadInput("the request's body must be a JSON object")
    return body


async def _handle(handler: Handler, request: web.Request) -> web.StreamResponse:
    try:
        return await handler(request)
    except BadInput as error:
        return error_reply(400, str(error))
    except EnvoptError as error:
        return error_reply(503, str(error), "api_error")


async def _call_route(route: Route, request: web.Request) -> web.StreamResponse:
    async def handler(request: web.Request) -> web.Response:
        return web.json_response(await route(await _read_json(request)))

    return await _handle(handler, request)
