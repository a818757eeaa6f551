"""One model call, from the caller to the provider and back."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from envopt.budget.account import OverBudget, Reservation
from envopt.core.errors import Outage
from envopt.core.values import Json
from envopt.gateway.calls import Call, encode
from envopt.gateway.meter import MALFORMED, Meter, Tariff
from envopt.gateway.network import Network
from envopt.gateway.refusals import refusal
from envopt.gateway.retries import MAY_HAVE_BEEN_BILLED, Backoff, Transient, error_text, read_error
from envopt.gateway.streams import StreamReader
from envopt.gateway.ticket import Failure
from envopt.gateway.upstreams import Upstream
from envopt.trajectory.wire.protocols import WIRES

MOST_BROKEN_STREAMS = 3

PER_HOP_HEADERS = frozenset(
    [
        "accept-encoding",
        "connection",
        "content-encoding",
        "content-length",
        "cookie",
        "date",
        "expect",
        "host",
        "keep-alive",
        "location",
        "proxy-authenticate",
        "proxy-authorization",
        "server",
        "set-cookie",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    ]
)
NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError, ConnectionError, Outage)
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
    Outage,
)


@dataclass
class Link:
    """Everything needed to call one provider."""

    upstream: Upstream
    network: Network
    tariff: Tariff
    http: aiohttp.ClientSession

    async def post(self, call: Call) -> aiohttp.ClientResponse:
        outgoing = await self.upstream.prepare(call)
        return await self.http.post(
            URL(outgoing.url, encoded=True),
            data=outgoing.data,
            headers=outgoing.headers,
            proxy=self.network.proxy,
            ssl=self.network.tls,
            allow_redirects=False,  # The key would follow.
        )

    def describe(self, error: BaseException) -> str:
        """Without the request's or the proxy's address, which aiohttp quotes with their passwords."""
        if isinstance(error, aiohttp.ClientResponseError):
            text = f"{error.status} {error.message}"
        else:
            text = type(error).__name__ if isinstance(error, ValueError | TimeoutError) else str(error)
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            text = f"{error.certificate_error}; set SSL_CERT_FILE to your company's CA certificate"
        return self.upstream.redact(text.encode(errors="replace")).decode()

    def headers_of(self, response: aiohttp.ClientResponse) -> dict[str, str]:
        return {
            name: self.upstream.redact(value.encode(errors="replace")).decode()
            for name, value in response.headers.items()
            if name.lower() not in PER_HOP_HEADERS
        }


class Relay:
    def __init__(self, request: web.Request, link: Link, meter: Meter) -> None:
        self._request = request
        self._link = link
        self._meter = meter
        self._ticket = meter.ticket
        self._provider = link.upstream.provider

    async def run(self) -> web.StreamResponse:
        backoff = Backoff()
        while not self._ticket.stopped.is_set() and not self._caller_left():
            try:
                return await self._attempt()
            except OverBudget as over:
                self._ticket.stop(Failure(status="limit" if over.own else "budget", detail=str(over)))
            except Transient as fault:
                failure = Failure(status="error", detail=str(fault))
                self._ticket.note(failure)
                delay = backoff.next_delay(fault.retry_after)
                if delay is None:
                    self._ticket.stop(failure)
                else:
                    await asyncio.sleep(delay)
        return self._refusal()

    def _refusal(self) -> web.Response:
        failure = self._ticket.failure
        return refusal(self._request, failure.detail if failure else "the session has ended", final=True)

    def _caller_left(self) -> bool:
        transport = self._request.transport
        return self._ticket.closed or transport is None or transport.is_closing()

    async def _attempt(self) -> web.StreamResponse:
        reservation = await self._meter.reserve()
        if self._caller_left() or self._ticket.stopped.is_set():  # It may have waited long for its money.
            reservation.release()
            return self._refusal()
        try:
            async with await self._link.post(self._meter.call) as response:
                if response.status >= 300:
                    return await self._pass_error(response, reservation)
                if stream := self._link.upstream.stream(response):
                    return await self._pass_stream(response, stream, reservation)
                return await self._pass_whole(response, reservation)
        except NETWORK_ERRORS as error:
            if isinstance(error, _NEVER_SENT):
                reservation.release()
            detail = (
                f"cannot reach {self._provider} at {self._link.upstream.host}: {self._link.describe(error)}"
            )
            if isinstance(error, aiohttp.ClientSSLError):
                self._ticket.stop(Failure(status="error", detail=detail, lasting=True))
                return self._refusal()
            raise Transient(detail) from None
        finally:
            if reservation.open:
                self._meter.abandon(reservation)

    async def _pass_error(self, response: aiohttp.ClientResponse, reservation: Reservation) -> web.Response:
        if response.status not in MAY_HAVE_BEEN_BILLED:
            reservation.release()
        data = self._link.upstream.redact(await response.read())
        failure = read_error(self._provider, response.status, response.headers, data)
        if failure.lasting:
            self._ticket.stop(failure)
            return self._refusal()
        self._ticket.note(failure)
        self._ticket.turns -= 1
        return web.Response(status=response.status, body=data, headers=self._link.headers_of(response))

    async def _pass_whole(self, response: aiohttp.ClientResponse, reservation: Reservation) -> web.Response:
        data = self._link.upstream.redact(await response.read())
        reply = _read_whole(self._meter.call, data)
        if not self._meter.settle(reservation, reply):
            if not reply or reply.get("error"):
                raise Transient(f"{self._provider} sent no model reply: {error_text(data)}")
            self._unmetered(reservation, reply)
        self._succeed()
        return web.Response(status=response.status, body=data, headers=self._link.headers_of(response))

    async def _pass_stream(
        self, response: aiohttp.ClientResponse, stream: AsyncIterator[bytes], reservation: Reservation
    ) -> web.StreamResponse:
        reader = StreamReader(self._meter.call, self._link.upstream.redact)
        out = web.StreamResponse(status=response.status, headers=self._link.headers_of(response))
        last, fault = b"", ""
        try:
            async for data in stream:
                self._ticket.heard_at = time.monotonic()
                events = reader.feed(data)
                if reader.ended or reader.reply.get("error"):
                    last += events  # Held until the ledger has the usage.
                else:
                    await self._send(out, events)
                if reader.ended:
                    break
            last += reader.flush()
        except NETWORK_ERRORS as error:
            fault = self._link.describe(error)
        reply = reader.reply
        metered = self._meter.settle(reservation, reply)
        if reply.get("error") or not (metered or reader.ended):
            fault = error_text(encode(reply)) if reply.get("error") else fault or "it ended early"
            return await self._break(out, last, f"{self._provider}'s stream broke: {fault}")
        if not metered:
            self._unmetered(reservation, reply)
        self._succeed()
        await self._send(out, last)
        with suppress(*NETWORK_ERRORS):  # A connection is used again only once its reply is read to the end.
            await asyncio.wait_for(response.content.wait_eof(), 1)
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
        if not out.prepared:
            raise Transient(detail)
        self._ticket.turns -= 1
        self._ticket.broken_in_a_row += 1
        report = (
            self._ticket.stop if self._ticket.broken_in_a_row >= MOST_BROKEN_STREAMS else self._ticket.note
        )
        report(Failure(status="error", detail=detail))
        await self._send(out, last)
        if self._request.transport:
            self._request.transport.close()
        return out

    def _succeed(self) -> None:
        self._ticket.broken_in_a_row = 0
        self._ticket.note(None)

    def _unmetered(self, reservation: Reservation, reply: Json) -> None:
        """A whole reply came without usage. Its cost is unknown, unless the model is free."""
        self._meter.record(reply, None, None if reservation.usd else 0.0)
        if reservation.usd:
            detail = f"{self._provider} sent a reply without usage, so its cost is unknown"
            self._ticket.stop(Failure(status="error", detail=detail))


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
