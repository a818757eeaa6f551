"""Letting another machine open sessions at this gateway. Its side is in remote.py."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from aiohttp import web

from envopt.budget.account import Account
from envopt.core.errors import BadInput
from envopt.core.values import Json, Usage, Value
from envopt.gateway.gateway import Gateway
from envopt.gateway.ticket import Access, Failure, Handler, Ticket

LIFELINE = "/lifeline"
HEARTBEAT_SECONDS = 10


class Admission(Value):
    account: str
    """Its path under the delegated account."""
    cap: float | None
    access: Access


class TicketState(Value):
    spent_usd: float
    unsettled_usd: float
    usage: Usage
    turns: int
    cut_replies: int
    waited_seconds: float
    failure: Failure | None
    stopped: bool

    @classmethod
    def of(cls, ticket: Ticket) -> "TicketState":
        same = {name: getattr(ticket, name) for name in cls.model_fields.keys() - {"stopped"}}
        return cls(**same, stopped=ticket.stopped.is_set())


@asynccontextmanager
async def delegate(
    gateway: Gateway, account: Account, models: Collection[tuple[str, str]], handlers: Mapping[str, Handler]
) -> AsyncIterator[str]:
    """A token whose holder can open sessions under `account`, for `models` (each a provider and a name).

    On leaving, the token is revoked and those sessions' calls are settled, whatever became of its holder.
    """
    tickets: dict[str, Ticket] = {}

    async def admit(body: Json) -> Json:
        asked = Admission(**body)
        if not all((asked.access.provider, model) in models for model in asked.access.models):
            raise BadInput("these models are not allowed here")
        ticket = gateway.admit(account.child(asked.account, asked.cap), asked.access)
        tickets[ticket.token] = await sessions.enter_async_context(ticket)
        return {"token": ticket.token, "official": ticket.official}

    async def state(body: Json) -> Json:
        return TicketState.of(tickets[body["token"]]).model_dump()

    async def settle(body: Json) -> Json:
        ticket = tickets[body["token"]]
        await ticket.settled(body["within"])
        return {"state": await state(body), "trajectory": ticket.trajectory().model_dump()}

    async def close(body: Json) -> Json:
        await tickets[body["token"]].close(body["within"])
        return await state(body)

    routes = {"admit": admit, "state": state, "settle": settle, "close": close}
    async with (
        AsyncExitStack() as sessions,
        gateway.admit(account, routes=routes, handlers={LIFELINE: _lifeline, **handlers}) as own,
    ):
        yield own.token


async def _lifeline(request: web.Request) -> web.StreamResponse:
    """A reply that lasts as long as the token, so that its holder learns when to stop working."""
    response = web.StreamResponse()
    with suppress(ConnectionError):
        await response.prepare(request)
        while True:
            await response.write(b".")
            await asyncio.sleep(HEARTBEAT_SECONDS)
    return response
