"""What a provider's error means, and how long to wait before trying again."""

import json
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from envopt.core.display import shorten
from envopt.gateway.grant import Failure
from envopt.trajectory.wire.base import dig

ATTEMPTS = 5
ATTEMPTS_WHEN_TOLD_TO_WAIT = 12
LONGEST_WAIT_SECONDS = 300.0
FIRST_DELAY_SECONDS = 0.5

MAY_HAVE_BEEN_BILLED = (504, 524)
"""A proxy gave up waiting, and the provider behind it may have gone on."""

_OUT_OF_CREDIT = re.compile(rb"insufficient_quota|credit balance is too low")
_WRONG_KEY = re.compile(rb"API_KEY_INVALID|API key not valid")
"""Gemini says so with a 400."""
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|exceeds the maximum number of tokens",
    re.IGNORECASE,
)


class Transient(Exception):
    """An attempt failed before the caller was sent anything, and another may succeed."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass
class Backoff:
    attempts: int = 0
    waited: float = 0.0

    def next_delay(self, retry_after: float | None) -> float | None:
        """Seconds to wait after a failed attempt, or None to give up."""
        self.attempts += 1
        if not retry_after:
            most, delay = (
                ATTEMPTS,
                FIRST_DELAY_SECONDS * 2 ** (self.attempts - 1) * random.uniform(0.75, 1.25),
            )
        else:
            most, delay = ATTEMPTS_WHEN_TOLD_TO_WAIT, retry_after * random.uniform(1, 1.1)
        self.waited += delay
        return delay if self.attempts < most and self.waited <= LONGEST_WAIT_SECONDS else None


def retry_after(headers: Mapping[str, str], data: bytes) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    in_body = re.search(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', data)  # Gemini's way.
    return float(in_body[1]) if in_body else None


def error_text(data: bytes) -> str:
    text = data.decode(errors="replace")
    with suppress(ValueError):
        body = json.loads(text)
        text = str(dig(body, "error", "message") or dig(body, "message") or dig(body, "error") or text)
    return shorten(text, 400)


def is_too_long(message: str) -> bool:
    """The agent filled its context, which is its own failure and no outage."""
    return bool(_TOO_LONG.search(message))


def read_error(provider: str, status: int, headers: Mapping[str, str], data: bytes) -> Failure:
    """Why a provider refused a call. Raises Transient where it is worth asking again."""
    detail = f"{provider} answered {status}: {error_text(data)}"
    no_access = _OUT_OF_CREDIT.search(data) or _WRONG_KEY.search(data)
    if status in (401, 402, 403, 404, 407) or status < 400 or no_access:
        return Failure(status="error", detail=detail, permanent=True)
    if status == 413 or (status != 429 and is_too_long(detail)):
        return Failure(status="limit", detail=detail)
    if (status in (408, 409, 429) or status >= 500) and headers.get("x-should-retry") != "false":
        raise Transient(detail, retry_after(headers, data))
    return Failure(status="error", detail=detail)
