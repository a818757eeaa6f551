"""EnvTraverse's five routes, as one handler for the gateway or for a server of its own."""

import json
import secrets

from aiohttp import web

from envopt.core.errors import Outage
from envopt.core.values import Json
from envopt.traverse.contract import InvalidAction
from envopt.traverse.referee import Referee

LARGEST_BODY = 256 * 1024
DEEPEST_BODY = 32
LONGEST_KEY = 200


class Routes:
    PREFIXES = ("/health", "/game")

    def __init__(self, referee: Referee) -> None:
        self._referee = referee
        self._routes = {
            ("GET", "/health"): self._health,
            ("POST", "/game/start"): self._start,
            ("POST", "/game/action"): self._action,
            ("GET", "/game/last-step"): self._last_step,
            ("GET", "/game/environment-description"): self._description,
        }

    async def handle(self, request: web.Request) -> web.Response:
        route = self._routes.get((request.method, request.path))
        if route is None:
            known = ", ".join(" ".join(route) for route in self._routes)
            return web.json_response({"error": f"no such route; there are {known}"}, status=404)
        try:
            return web.json_response(await route(request))
        except InvalidAction as error:
            return web.json_response({"error": str(error)}, status=400)
        except Outage as error:
            return web.json_response({"error": str(error)}, status=503)

    async def _health(self, request: web.Request) -> Json:
        return {"status": "ok", "server_started": True}

    async def _start(self, request: web.Request) -> Json:
        """Starting again gives the same session where it stands, so a lost reply loses nothing."""
        await _read_body(request)  # There is one game, whatever `game_id` the client knows it by.
        return self._last_reply(described=True)

    async def _action(self, request: web.Request) -> Json:
        self._check_token(request)
        body = await _read_body(request)
        action, step, key = body.get("action"), body.get("step_index"), request.headers.get("Idempotency-Key")
        if not isinstance(action, dict):
            raise InvalidAction('"action" must be a JSON object, as in {"action": {"id": "..."}}')
        if step is not None and type(step) is not int:
            raise InvalidAction('"step_index" must be a whole number')
        if key and len(key) > LONGEST_KEY:
            raise InvalidAction(f"an Idempotency-Key may have at most {LONGEST_KEY} characters")
        return await self._referee.act(action, key=key, step=step)

    async def _last_step(self, request: web.Request) -> Json:
        self._check_token(request)
        return self._last_reply(described=self._referee.step == 0)

    async def _description(self, request: web.Request) -> Json:
        self._check_token(request)
        return {"environment_description": self._referee.description}

    def _last_reply(self, described: bool) -> Json:
        description = {"environment_description": self._referee.description} if described else {}
        return self._referee.reply() | description

    def _check_token(self, request: web.Request) -> None:
        offered = request.headers.get("X-Session-Token", "").encode(errors="replace")
        if not secrets.compare_digest(offered, self._referee.token.encode()):
            raise InvalidAction("the header X-Session-Token must hold the token that /game/start gave")


async def _read_body(request: web.Request) -> Json:
    data = b""
    while chunk := await request.content.read(LARGEST_BODY):
        data += chunk
        if len(data) > LARGEST_BODY:
            raise InvalidAction(f"the request is too large: it may have at most {LARGEST_BODY:,} bytes")
    try:
        body = json.loads(data)
        # Python reads NaN and half of a surrogate pair, which no environment should have to expect.
        json.dumps(body, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise InvalidAction(f"the request is not valid JSON: {error}") from error
    if not isinstance(body, dict):
        raise InvalidAction("the request must be a JSON object")
    if _too_deep(body, DEEPEST_BODY):
        raise InvalidAction(f"the request is nested more than {DEEPEST_BODY} deep")
    return body


def _too_deep(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_too_deep(child, levels - 1) for child in children)
