"""One model call, from the caller to the provider and back."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import aiohttp
from aiohttp import web

from envopt.budget.account import OverBudget, Reservation
from envopt.core.errors import BadInput, Outage
from envopt.core.values import Json
from envopt.gateway.calls import encode
from envopt.gateway.grant import Failure
from envopt.gateway.meter import Meter
from envopt.gateway.provider import NETWORK_ERRORS, Provider
from envopt.gateway.provider_errors import (
    MAY_HAVE_BEEN_BILLED,
    asks_for_responses,
    error_text,
    read_error,
    refuses_effort,
    status_of,
)
from envopt.gateway.refusals import refusal
from envopt.gateway.retries import Backoff, Transient
from envopt.gateway.streams import StreamReader, StreamWriter, read_whole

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
        self._sent_at = 0.0

    async def run(self) -> web.StreamResponse:
        self._grant.turns += 1
        try:
            return await self._retry()
        finally:
            if not self._answered:
                self._grant.turns -= 1

    async def _retry(self) -> web.StreamResponse:
        backoff = Backoff()
        while self._still_wanted():
            try:
                return await self._attempt()
            except OverBudget as over:
                self._grant.stop(self._budget_failure(over))
            except Transient as fault:
                failure = Failure(status="error", detail=str(fault))
                self._grant.note(failure)
                delay = backoff.next_delay(fault)
                if delay is None:
                    self._grant.stop(failure)
                else:
                    with self._grant.waiting():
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

    def _still_wanted(self) -> bool:
        transport = self._request.transport
        caller_left = self._grant.closed or transport is None or transport.is_closing()
        return not (caller_left or self._grant.stopped.is_set())

    async def _attempt(self) -> web.StreamResponse:
        with self._grant.waiting():
            await self._provider.throttle.acquire()
        try:
            with self._grant.waiting():
                reservation = await self._meter.reserve()
            if not self._still_wanted():  # It may have waited long.
                reservation.release()
                return self._refusal()
            with self._grant.at_provider():
                return await self._exchange(reservation)
        finally:
            self._provider.throttle.release()

    async def _exchange(self, reservation: Reservation) -> web.StreamResponse:
        self._sent_at = time.monotonic()
        try:
            async with await self._provider.post(self._meter.call) as response:
                if response.status >= 300:
                    return await self._pass_error(response, reservation)
                if stream := self._provider.upstream.stream(response):
                    return await self._pass_stream(response, stream, reservation)
                return await self._pass_whole(response, reservation)
        except BadInput as error:  # The credentials were refused.
            reservation.release()
            self._grant.stop(Failure(status="error", detail=str(error), permanent=True))
            return self._refusal()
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
        self._handle_error(response, response.status, data)
        return self._refusal() if self._grant.stopped.is_set() else self._copy(response, data)

    async def _pass_whole(self, response: aiohttp.ClientResponse, reservation: Reservation) -> web.Response:
        data = self._provider.upstream.redact(await response.read())
        reply = read_whole(self._meter.call, data)
        if not reply:
            raise Transient(f"{self._name} sent no model reply: {error_text(data)}")
        if not reply.get("error"):
            self._accept(reservation, reply)
            return self._copy(response, data)
        self._meter.settle_failed(reservation, reply, had_output=self._meter.has_output(reply))
        self._handle_error(response, status_of(reply["error"]), encode({"error": reply["error"]}))
        return self._refusal() if self._grant.stopped.is_set() else self._copy(response, data)

    async def _pass_stream(
        self, response: aiohttp.ClientResponse, stream: AsyncIterator[bytes], reservation: Reservation
    ) -> web.StreamResponse:
        reader = StreamReader(self._meter.call, self._provider.upstream.redact)
        writer = StreamWriter(self._request, response.status, self._provider.headers_of(response))
        fault = await self._copy_events(stream, reader, writer)
        reply = reader.reply
        try:
            if reply.get("error"):
                self._meter.settle_failed(reservation, reply, had_output=reader.had_output)
                self._handle_error(response, status_of(reply["error"]), encode({"error": reply["error"]}))
                return await self._end_with_error(writer)
            if not (reader.ended or self._meter.bill(reply)):
                raise Transient(f"{self._name}'s stream broke: {fault}")
        except Transient as transient:
            if not writer.begun:
                raise
            return await self._break(writer, str(transient))
        self._accept(reservation, reply)
        await writer.finish()
        with suppress(*NETWORK_ERRORS):  # A connection is used again only once its reply is read to the end.
            async with asyncio.timeout(1):
                await response.content.wait_eof()
        return writer.response

    async def _copy_events(
        self, stream: AsyncIterator[bytes], reader: StreamReader, writer: StreamWriter
    ) -> str:
        """All but the last, which wait until the ledger has the usage. Returns why it may be incomplete."""
        try:
            async for data in stream:
                self._grant.last_event_at = time.monotonic()
                writer.add(reader.feed(data))
                if reader.ended or reader.reply.get("error"):
                    break
                if reader.had_output:
                    await writer.flush()
                else:
                    writer.flush_soon()
            writer.add(reader.flush())
        except NETWORK_ERRORS as error:
            return self._provider.describe(error)
        finally:
            writer.cancel_flush()
        return "it ended early"

    async def _end_with_error(self, writer: StreamWriter) -> web.StreamResponse:
        if self._grant.stopped.is_set() and not writer.begun:
            return self._refusal()
        await writer.finish()
        return writer.response

    async def _break(self, writer: StreamWriter, detail: str) -> web.StreamResponse:
        """Drop the caller's connection too, so that it cannot take half a reply for a whole one."""
        self._grant.broken_in_a_row += 1
        self._grant.note(failure := Failure(status="error", detail=detail))
        if self._grant.broken_in_a_row >= MOST_BROKEN_STREAMS:
            self._grant.stop(failure)
        await writer.flush()
        if self._request.transport:
            self._request.transport.close()
        return writer.response

    def _copy(self, response: aiohttp.ClientResponse, data: bytes) -> web.Response:
        return web.Response(status=response.status, body=data, headers=self._provider.headers_of(response))

    def _handle_error(self, response: aiohttp.ClientResponse, status: int, data: bytes) -> None:
        """Raise Transient, stop the session, or note an error that the caller may mend by itself."""
        if status == 429:
            self._provider.throttle.lower(self._sent_at)
        failure = read_error(self._name, status, response.headers, data)
        model, access = self._meter.call.model, self._meter.access
        if failure.permanent:
            # Where the same key and model have worked, these two are about one request, as from a filter.
            one_request = status in (403, 404) and model in self._provider.answered
            self._grant.stop(failure.model_copy(update={"permanent": not one_request}))
        elif self._name == "openai" and "responses" not in self._grant.protocols and asks_for_responses(data):
            # OpenAI itself is behind this address. The next attempt's session speaks Responses to it.
            self._provider.upstream.has_responses = True
            self._grant.stop(failure)
        elif status == 400 and model == access.models[0] and refuses_effort(data, access.effort):
            self._grant.stop(Failure(status="error", detail=failure.detail, permanent=True, bad_input=True))
        else:
            self._grant.note(failure)

    def _accept(self, reservation: Reservation, reply: Json) -> None:
        self._answered = True
        self._provider.answered.add(self._meter.call.model)
        self._provider.throttle.widen()
        self._grant.broken_in_a_row = 0
        self._grant.note(None)
        self._meter.settle(reservation, reply)
