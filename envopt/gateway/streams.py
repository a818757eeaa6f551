"""A streamed reply, passed on event by event while it is put together for the meter."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress

from envopt.core.values import Json
from envopt.gateway.calls import Call
from envopt.gateway.meter import MALFORMED
from envopt.trajectory.wire.protocols import WIRES

_EVENT_END = re.compile(rb"\r?\n\r?\n|\r\r")


class StreamReader:
    def __init__(self, call: Call, redact: Callable[[bytes], bytes]) -> None:
        self.reply: Json = {}
        self.ended = False
        """The protocol's last event has come."""
        self._call = call
        self._redact = redact
        self._partial = b""

    def feed(self, data: bytes) -> bytes:
        """The events that `data` completes, less keys and a usage event that the caller did not ask for."""
        searched = max(0, len(self._partial) - 3)
        data = self._partial + data
        events, start = [], 0
        for boundary in _EVENT_END.finditer(data, searched):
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
        data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:"))
        if data.strip() == b"[DONE]":
            self.ended = True
        elif data:
            with suppress(*MALFORMED):
                parsed = json.loads(data.decode(errors="replace"))
                self.ended |= WIRES[self._call.protocol].fold(self.reply, parsed)
                return not (self._call.hides_usage and parsed.get("usage") and not parsed.get("choices"))
        return True
