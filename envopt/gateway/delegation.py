"""Letting another machine open sessions at this gateway. Its side is in remote.py."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from aiohttp import web

from envopt.budget.account import Account
from envopt.core.errors import BadInput
from envopt.core.values import Json, Usage, Value
from envopt.gateway.gateway import Gateway
from envopt.gateway.grant import Access, Failure, Handler, SessionGrant

HEARTBEAT = "/heartbeat"
HEARTBEAT_SECONDS = 10


class GrantRequest(Value):
    account: str
    """Its path under the delegated account."""
    cap: float | None
    access: Access


class GrantState(Value):
    spent_usd: float
    unsettled_usd: float
    usage: Usage
    turns: int
    cut_replies: int
    waited_seconds: float
    failure: Failure | None
    stopped: bool

    @classmethod
    def of(cls, grant: SessionGrant) -> "GrantState":
        same = {name: getattr(grant, name) for name in cls.model_fields.keys() - {"stopped"}}
        return cls(**same, stopped=grant.stopped.is_set())


@asynccontextmanager
async def delegate(
    gateway: Gateway, account: Account, models: Collection[tuple[str, str]], handlers: Mapping[str, Handler]
) -> AsyncIterator[str]:
    """A token whose holder can open sessions under `account`, for `models` (each a provider and a name).

    On leaving, the token is revoked and those sessions' calls are settled, whatever became of its holder.
    """
    grants: dict[str, SessionGrant] = {}

    async def admit(body: Json) -> Json:
        asked = GrantRequest(**body)
        if not all((asked.access.provider, model) in models for model in asked.access.models):
            raise BadInput("these models are not allowed here")
        grant = gateway.admit(account.child(asked.account, asked.cap), asked.access)
        grants[grant.token] = await sessions.enter_async_context(grant)
        return {"token": grant.token, "protocols": grant.protocols}

    async def state(body: Json) -> Json:
        return GrantState.of(grants[body["token"]]).model_dump()

    async def settle(body: Json) -> Json:
        grant = grants[body["token"]]
        await grant.settled(body["within"])
        return {"state": await state(body), "trajectory": grant.trajectory().model_dump()}

    async def close(body: Json) -> Json:
        await grants[body["token"]].close(body["within"])
        return await state(body)

    routes = {"admit": admit, "state": state, "settle": settle, "close": close}
    async with (
        AsyncExitStack() as sessions,
        gateway.admit(account, routes=routes, handlers={HEARTBEAT: _heartbeat, **handlers}) as own,
    ):
        yield own.token


async def _heartbeat(request: web.Request) -> web.StreamResponse:
    """A reply that lasts as long as the token, so that its holder learns when to stop working."""
    response = web.StreamResponse()
    with suppress(ConnectionError):
        await response.prepare(request)
        while True:
            await response.write(b".")
            await asyncio.sleep(HEARTBEAT_SECONDS)
    return response
