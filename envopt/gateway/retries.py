"""How long to wait before trying a call again, and how many calls to send at once."""

import asyncio
import math
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

ATTEMPTS = 5
ATTEMPTS_WHEN_RATE_LIMITED = 12
LONGEST_WAIT_SECONDS = 300.0
FIRST_DELAY_SECONDS = 0.5
_MOST_DOUBLINGS = 7
"""Up to about a minute, after which most quotas have been renewed."""


class Transient(Exception):
    """An attempt failed, and another may succeed."""

    def __init__(self, message: str, retry_after: float | None = None, *, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.rate_limited = rate_limited


@dataclass
class Backoff:
    attempts: int = 0
    waited: float = 0.0

    def next_delay(self, fault: Transient) -> float | None:
        """Seconds to wait after a failed attempt, or None to give up."""
        if fault.retry_after:
            delay = fault.retry_after * random.uniform(1, 1.1)
        else:
            delay = FIRST_DELAY_SECONDS * 2 ** min(self.attempts, _MOST_DOUBLINGS) * random.uniform(0.9, 1.1)
        self.attempts += 1
        self.waited += delay
        most = ATTEMPTS_WHEN_RATE_LIMITED if fault.retry_after or fault.rate_limited else ATTEMPTS
        return delay if self.attempts < most and self.waited <= LONGEST_WAIT_SECONDS else None


class Throttle:
    """The calls that a whole run has at one provider. There is no limit until the provider asks for one.

    As in TCP, a rate limit halves their number, and each round of successes adds one.
    """

    def __init__(self) -> None:
        self.limit = math.inf
        self._in_flight = 0
        self._lowered_at = -math.inf
        self._changed = asyncio.Event()

    async def acquire(self) -> None:
        while self._in_flight + 1 > self.limit:
            self._changed.clear()
            await self._changed.wait()
        self._in_flight += 1

    def release(self) -> None:
        self._in_flight -= 1
        self._changed.set()

    def lower(self, sent_at: float) -> None:
        """Calls that were already under way at the last halving say nothing about the new limit."""
        if sent_at > self._lowered_at:
            self.limit = max(1, min(self.limit, self._in_flight) / 2)
            self._lowered_at = time.monotonic()

    def widen(self) -> None:
        self.limit += 1 / self.limit


def retry_after(headers: Mapping[str, str], data: bytes) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    in_body = re.search(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', data)  # Gemini's way.
    return float(in_body[1]) if in_body else None
