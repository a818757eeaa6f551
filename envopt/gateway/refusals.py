"""The gateway's own error replies, in a shape that every provider's client can read."""

from http import HTTPStatus

from aiohttp import web


def error_reply(status: int, message: str, kind: str = "invalid_request_error") -> web.Response:
    error = {"type": kind, "code": kind, "message": message, "status": HTTPStatus(status).name}
    headers = {"x-should-retry": "false"}
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)


def refusal(request: web.Request, message: str, *, final: bool) -> web.Response:
    """An error that the calling CLI does not retry: 403, except for Codex, which retries that five times."""
    message = f"envopt refused the call: {message}"
    if "codex" not in (request.headers.get("originator", "") + request.headers.get("user-agent", "")).lower():
        return error_reply(403, message, "permission_error")
    return error_reply(429, message, "insufficient_quota") if final else error_reply(400, message)
