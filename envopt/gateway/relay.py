"""One model call, from the caller to the provider and back."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
from aiohttp import web

from envopt.budget.account import OverBudget, Reservation
from envopt.core.errors import Outage
from envopt.core.values import Json
from envopt.gateway.calls import Call, encode
from envopt.gateway.grant import Failure
from envopt.gateway.meter import MALFORMED, Meter
from envopt.gateway.provider import NETWORK_ERRORS, Provider
from envopt.gateway.refusals import refusal
from envopt.gateway.retries import (
    MAY_HAVE_BEEN_BILLED,
    Backoff,
    Transient,
    error_text,
    is_too_long,
    read_error,
)
from envopt.gateway.streams import StreamReader
from envopt.trajectory.wire.protocols import WIRES

MOST_BROKEN_STREAMS = 3

_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
    Outage,
)


class Relay:
    def __init__(self, request: web.Request, provider: Provider, meter: Meter) -> None:
        self._request = request
        self._provider = provider
        self._meter = meter
        self._grant = meter.grant
        self._name = provider.upstream.provider
        self._answered = False

    async def run(self) -> web.StreamResponse:
        self._grant.turns += 1
        try:
            return await self._retry()
        finally:
            if not self._answered:
                self._grant.turns -= 1

    async def _retry(self) -> web.StreamResponse:
        backoff = Backoff()
        while not self._grant.stopped.is_set() and not self._caller_left():
            try:
                return await self._attempt()
            except OverBudget as over:
                self._grant.stop(self._budget_failure(over))
            except Transient as fault:
                failure = Failure(status="error", detail=str(fault))
                self._grant.note(failure)
                delay = backoff.next_delay(fault.retry_after)
                if delay is None:
                    self._grant.stop(failure)
                else:
                    self._grant.waited_seconds += delay
                    await asyncio.sleep(delay)
        return self._refusal()

    def _budget_failure(self, over: OverBudget) -> Failure:
        """It is an outage, not a limit, when only money held for broken calls fills the session's cap."""
        account, lost = self._grant.account, self._grant.unsettled_usd
        if over.own and lost and account.spent_usd + self._meter.worst_usd <= (account.cap or 0):
            return Failure(status="error", detail=f"{over}, as ${lost:.4f} is held for calls that broke")
        return Failure(status="limit" if over.own else "budget", detail=str(over))

    def _refusal(self) -> web.Response:
        failure = self._grant.failure
        return refusal(self._request, failure.detail if failure else "the session has ended", final=True)

    def _caller_left(self) -> bool:
        transport = self._request.transport
        return self._grant.closed or transport is None or transport.is_closing()

    async def _attempt(self) -> web.StreamResponse:
        reservation = await self._meter.reserve()
        if self._caller_left() or self._grant.stopped.is_set():  # It may have waited long for its money.
            reservation.release()
            return self._refusal()
        with self._grant.at_provider():
            return await self._exchange(reservation)

    async def _exchange(self, reservation: Reservation) -> web.StreamResponse:
        try:
            async with await self._provider.post(self._meter.call) as response:
                if response.status >= 300:
                    return await self._pass_error(response, reservation)
                if stream := self._provider.upstream.stream(response):
                    return await self._pass_stream(response, stream, reservation)
                return await self._pass_whole(response, reservation)
        except NETWORK_ERRORS as error:
            if isinstance(error, _NEVER_SENT):
                reservation.release()
            cause = self._provider.describe(error)
            detail = f"cannot reach {self._name} at {self._provider.upstream.host}: {cause}"
            if isinstance(error, aiohttp.ClientSSLError):
                self._grant.stop(Failure(status="error", detail=detail, permanent=True))
                return self._refusal()
            raise Transient(detail) from None
        finally:
            if reservation.open:
                self._meter.abandon(reservation)

    async def _pass_error(self, response: aiohttp.ClientResponse, reservation: Reservation) -> web.Response:
        if response.status not in MAY_HAVE_BEEN_BILLED:
            reservation.release()
        data = self._provider.upstream.redact(await response.read())
        failure = read_error(self._name, response.status, response.headers, data)
        if failure.permanent:
            # Where the same key and model have worked, these two are about one request, as from a filter.
            if response.status in (403, 404) and self._meter.call.model in self._provider.answered:
                failure = Failure(status="error", detail=failure.detail)
            self._grant.stop(failure)
            return self._refusal()
        self._grant.note(failure)
        return web.Response(status=response.status, body=data, headers=self._provider.headers_of(response))

    async def _pass_whole(self, response: aiohttp.ClientResponse, reservation: Reservation) -> web.Response:
        data = self._provider.upstream.redact(await response.read())
        reply = _read_whole(self._meter.call, data)
        if not self._meter.settle(reservation, reply):
            if not reply or reply.get("error"):
                raise Transient(f"{self._name} sent no model reply: {error_text(data)}")
            self._unmetered(reservation, reply)
        self._succeed()
        return web.Response(status=response.status, body=data, headers=self._provider.headers_of(response))

    async def _pass_stream(
        self, response: aiohttp.ClientResponse, stream: AsyncIterator[bytes], reservation: Reservation
    ) -> web.StreamResponse:
        reader = StreamReader(self._meter.call, self._provider.upstream.redact)
        out = web.StreamResponse(status=response.status, headers=self._provider.headers_of(response))
        last, fault = b"", ""
        try:
            async for data in stream:
                self._grant.last_event_at = time.monotonic()
                events = reader.feed(data)
                if reader.ended or reader.reply.get("error"):
                    last += events  # Held until the ledger has the usage.
                else:
                    await self._send(out, events)
                if reader.ended:
                    break
            last += reader.flush()
        except NETWORK_ERRORS as error:
            fault = self._provider.describe(error)
        reply = reader.reply
        if reply.keys() == {"error"}:  # Refused before any work, though with the status of a success.
            reservation.release()
        metered = reservation.open and self._meter.settle(reservation, reply)
        if reply.get("error") or not (metered or reader.ended):
            fault = error_text(encode(reply)) if reply.get("error") else fault or "it ended early"
            return await self._break(out, last, f"{self._name}'s stream broke: {fault}")
        if not metered:
            self._unmetered(reservation, reply)
        self._succeed()
        await self._send(out, last)
        with suppress(ConnectionError):
            await out.write_eof()
        with suppress(*NETWORK_ERRORS):  # A connection is used again only once its reply is read to the end.
            async with asyncio.timeout(1):
                await response.content.wait_eof()
        return out

    async def _send(self, out: web.StreamResponse, events: bytes) -> None:
        """A caller that has left is no reason to stop reading: the provider bills the whole reply."""
        if events:
            with suppress(ConnectionError):
                if not out.prepared:
                    await out.prepare(self._request)
                await out.write(events)

    async def _break(self, out: web.StreamResponse, last: bytes, detail: str) -> web.StreamResponse:
        """Drop the caller's connection too, so that it cannot take half a reply for a whole one."""
        if is_too_long(detail):
            self._grant.note(Failure(status="limit", detail=detail))
        elif not out.prepared:
            raise Transient(detail)
        else:
            self._grant.broken_in_a_row += 1
            self._grant.note(failure := Failure(status="error", detail=detail))
            if self._grant.broken_in_a_row >= MOST_BROKEN_STREAMS:
                self._grant.stop(failure)
        await self._send(out, last)
        if self._request.transport:
            self._request.transport.close()
        return out

    def _succeed(self) -> None:
        self._answered = True
        self._provider.answered.add(self._meter.call.model)
        self._grant.broken_in_a_row = 0
        self._grant.note(None)

    def _unmetered(self, reservation: Reservation, reply: Json) -> None:
        """A whole reply came without usage. Its cost is unknown, unless the model is free."""
        self._meter.record(reply, None, None if reservation.usd else 0.0)
        if reservation.usd:
            detail = f"{self._name} sent a reply without usage, so its cost is unknown"
            self._grant.stop(Failure(status="error", detail=detail))


def _read_whole(call: Call, data: bytes) -> Json:
    """Empty if it is not JSON. Gemini streams a JSON list where it is not asked for events."""
    reply: Json = {}
    with suppress(*MALFORMED):
        parsed = json.loads(data.decode(errors="replace"))
        if isinstance(parsed, dict):
            return parsed
        for event in parsed:
            WIRES[call.protocol].fold(reply, event)
    return reply
