"""A streamed reply, passed on event by event while it is put together for the meter."""

import asyncio
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from envopt.core.values import Json
from envopt.gateway.calls import Call, decode
from envopt.trajectory.wire.base import MALFORMED
from envopt.trajectory.wire.protocols import WIRES

HOLD_SECONDS = 2.0
"""How long the events before any output are held back. Until they are sent, a failed call can be retried."""

_EVENT_END = re.compile(rb"\r?\n\r?\n|\r\r")
_USUAL_EVENT_END = re.compile(rb"\n\n")  # Many times faster to search for.


class StreamReader:
    def __init__(self, call: Call, redact: Callable[[bytes], bytes]) -> None:
        self.reply: Json = {}
        self.ended = False
        """The protocol's last event has come."""
        self.had_output = False
        self._call = call
        self._wire = WIRES[call.protocol]
        self._redact = redact
        self._partial = b""

    def feed(self, data: bytes) -> bytes:
        """The events that `data` completes, less keys and a usage event that the caller did not ask for."""
        searched = max(0, len(self._partial) - 3)
        data = self._partial + data
        events, start = [], 0
        for boundary in (_EVENT_END if b"\r" in data else _USUAL_EVENT_END).finditer(data, searched):
            events.append(self._redact(data[start : boundary.end()]))
            start = boundary.end()
        self._partial = data[start:]
        return b"".join(event for event in events if self._read(event))

    def flush(self) -> bytes:
        """A last event that no blank line followed."""
        event, self._partial = self._redact(self._partial), b""
        return event if self._read(event) else b""

    def _read(self, event: bytes) -> bool:
        lines = event.removeprefix(BOM_UTF8).splitlines()
        data = b"\n".join([line[5:] for line in lines if line.startswith(b"data:")])
        if data.strip() == b"[DONE]":
            self.ended = True
        elif data:
            with suppress(*MALFORMED):
                parsed = decode(data)
                self.ended |= self._wire.fold(self.reply, parsed)
                self.had_output = self.had_output or self._wire.is_output(parsed)
                return not (self._call.hides_usage and parsed.get("usage") and not parsed.get("choices"))
        return True


class StreamWriter:
    """The caller's side. One who has left is no reason to stop: the provider bills the whole reply."""

    def __init__(self, request: web.Request, status: int, headers: dict[str, str]) -> None:
        self.response = web.StreamResponse(status=status, headers=headers)
        self.begun = False
        """The caller has been sent something, so the call cannot be tried again."""
        self._request = request
        self._unsent = b""
        self._timer: asyncio.Task[None] | None = None

    def add(self, events: bytes) -> None:
        self._unsent += events

    async def flush(self) -> None:
        events, self._unsent = self._unsent, b""
        if events:
            self.begun = True
            with suppress(ConnectionError):
                await self.response.prepare(self._request)
                await self.response.write(events)

    def flush_soon(self) -> None:
        if self._timer is None or self._timer.done():
            self._timer = asyncio.create_task(self._flush_later())

    def cancel_flush(self) -> None:
        if self._timer:
            self._timer.cancel()

    async def finish(self) -> None:
        with suppress(ConnectionError):
            await self.response.prepare(self._request)
            await self.response.write_eof(self._unsent)

    async def _flush_later(self) -> None:
        await asyncio.sleep(HOLD_SECONDS)
        await self.flush()


def read_whole(call: Call, data: bytes) -> Json:
    """Empty if it is not JSON. Gemini streams a JSON list where it is not asked for events."""
    reply: Json = {}
    with suppress(*MALFORMED):
        parsed = decode(data)
        if isinstance(parsed, dict):
            return parsed
        for event in parsed:
            WIRES[call.protocol].fold(reply, event)
    return reply
