"""What a provider's error means, whether it comes as an HTTP status or inside a successful reply."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from envopt.core.display import shorten
from envopt.gateway.grant import Failure
from envopt.gateway.retries import Transient, retry_after
from envopt.trajectory.wire.base import dig

MAY_HAVE_BEEN_BILLED = (504, 524)
"""A proxy gave up waiting, and the provider behind it may have gone on."""

# Providers send these with 400 or 429, which otherwise mean a bad request or a reason to wait.
_NO_ACCESS = re.compile(
    rb"insufficient_quota|credit balance is too low|credit_balance_exhausted|organization_on_hold"
    rb"|spend_limit_(reached|exceeded)|usage_limit_exceeded|specified (workspace )?API usage limits"
    rb"|API_KEY_INVALID|API key not valid"
)
_TOO_LONG = re.compile(
    rb"context[ _](length|window|size|limit)|(prompt|input) is too long|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
_ABOUT_EFFORT = re.compile(rb"effort|thinking.?level", re.IGNORECASE)
_STATUS_BY_NAME = {
    429: re.compile("rate_limit|too_many_requests|no_capacity|resource_exhausted|throttling"),
    401: re.compile("authentication|invalid_api_key|unauthenticated"),
    402: re.compile("billing"),
    403: re.compile("permission"),
    413: re.compile("request_too_large"),
    400: re.compile("invalid|unsupported|policy|content_filter|validation"),
}


def error_text(data: bytes) -> str:
    text = data.decode(errors="replace")
    with suppress(ValueError):
        body = json.loads(text)
        text = str(dig(body, "error", "message") or dig(body, "message") or dig(body, "error") or text)
    return shorten(text, 400)


def status_of(error: object) -> int:
    """The HTTP status that an error inside a successful reply stands for."""
    code = str(dig(error, "code"))
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    names = f"{code} {dig(error, 'type')} {dig(error, 'status')}".lower()
    return next((status for status, pattern in _STATUS_BY_NAME.items() if pattern.search(names)), 500)


def read_error(provider: str, status: int, headers: Mapping[str, str], data: bytes) -> Failure:
    """Why a provider refused a call. Raises Transient where it is worth asking again."""
    detail = f"{provider} answered {status}: {error_text(data)}"
    if status in (401, 402, 403, 404, 407) or status < 400 or _NO_ACCESS.search(data):
        return Failure(status="error", detail=detail, permanent=True)
    if status == 413 or (status != 429 and _TOO_LONG.search(data)):
        return Failure(status="limit", detail=detail)
    if (status in (408, 409, 429) or status >= 500) and headers.get("x-should-retry") != "false":
        raise Transient(detail, retry_after(headers, data), rate_limited=status == 429)
    return Failure(status="error", detail=detail)


def asks_for_responses(data: bytes) -> bool:
    """OpenAI's newer models take function tools only there."""
    return b"/v1/responses" in data


def refuses_effort(data: bytes, effort: str | None) -> bool:
    """Whether a 400 is about the agent's effort, or about the default one that rules out Chat Completions."""
    return bool(_ABOUT_EFFORT.search(data)) and (effort is not None or asks_for_responses(data))
