"""The `remote` environment: the game of any server that speaks EnvTraverse's routes."""

import asyncio
import json
from contextlib import AsyncExitStack
from typing import Any

import aiohttp
from pydantic import Base64Bytes, BaseModel, Field, HttpUrl, ValidationError

from envopt.core.display import shorten
from envopt.core.errors import BadInput, Outage, explain
from envopt.core.values import Json, Value
from envopt.traverse.contract import Environment, InvalidAction, Observation, Opening, Score, Setting

TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=3900)
"""An environment of EnvTraverse's may take an hour over an action."""
MOST_FAILURES = 3
"""Of actions in a row that the server could not take."""


class RemoteOptions(Value):
    url: HttpUrl
    game: str = Field("game1", min_length=1)
    """The server's alias for it."""
    solved: str = "You leave the labyrinth with the treasure"
    """The protocol has no score, so a game is won if its last observation says this. AGI Maze's does."""


class _Artifact(BaseModel):
    name: str
    content_base64: Base64Bytes


class _Step(BaseModel):
    step_index: int
    artifacts: list[_Artifact]


class _Session(BaseModel):
    token: str
    terminal: bool


class _Reply(BaseModel):
    session: _Session
    step: _Step
    environment_description: str = ""

    @property
    def observation(self) -> Observation:
        return Observation({a.name: a.content_base64 for a in self.step.artifacts}, self.session.terminal)


class _Failed(Outage):
    """The server gave no answer, or one of 5xx. It may have acted all the same."""


class Remote(Environment):
    Options = RemoteOptions
    deterministic = True
    single_use = True
    _last: _Reply

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._url = str(setting.options.url).rstrip("/")
        self._resources = AsyncExitStack()
        self._failures = 0

    @classmethod
    def games(cls, options: Any) -> list[str]:
        return [options.game]

    async def start(self) -> Opening:
        # A new connection for each request, so that none is sent on one that the server has closed.
        http = aiohttp.ClientSession(timeout=TIMEOUT, connector=aiohttp.TCPConnector(force_close=True))
        self._http = await self._resources.enter_async_context(http)
        try:
            self._last = await self._call("start", {"game_id": self.setting.game})
            if self._last.step.step_index:
                raise InvalidAction(f"its game is at step {self._last.step.step_index} already")
        except InvalidAction as error:
            raise BadInput(
                f"{self._url} did not start the game {self.setting.game!r}: {error}. "
                "Give the server's alias as URL,game=ALIAS. Each episode and each resume needs a new server"
            ) from error
        except Outage as error:
            raise BadInput(str(error)) from error
        http.headers["X-Session-Token"] = self._last.session.token
        return Opening(self._last.environment_description, self._last.observation)

    async def move(self, action: Json) -> Observation:
        try:
            reply = await self._call("action", {"action": action})
        except _Failed as failure:
            reply = await self._recover(failure)
        if reply.step.step_index != self._last.step.step_index + 1:
            raise Outage(f"{self._url} went to step {reply.step.step_index}: has it another player?")
        self._last, self._failures = reply, 0
        return reply.observation

    def score(self) -> Score:
        words = self.setting.options.solved
        seen = b"\n".join(artifact.content_base64 for artifact in self._last.step.artifacts)
        solved = self._last.session.terminal and words.encode() in seen
        return Score(solved, float(solved), {"solved_if_it_says": words})

    async def stop(self) -> None:
        await self._resources.aclose()

    async def _recover(self, failure: _Failed) -> _Reply:
        """The server would apply an action twice, so it is asked what became of this one."""
        await asyncio.sleep(0.2)
        try:
            reply = await self._call("last-step")
        except (Outage, InvalidAction):
            raise failure from None
        if reply.step.step_index != self._last.step.step_index:
            return reply
        self._failures += 1
        if self._failures >= MOST_FAILURES:
            raise failure
        raise InvalidAction("the environment could not take the action this time")

    async def _call(self, route: str, body: Json | None = None) -> _Reply:
        method, url = "GET" if body is None else "POST", f"{self._url}/game/{route}"
        try:
            async with self._http.request(method, url, json=body, allow_redirects=False) as response:
                status, content = response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _Failed(f"{url} does not answer: {error or 'it timed out'}") from error
        if status == 400:
            raise InvalidAction(_complaint(content))
        if status != 200:
            raise (_Failed if status >= 500 else Outage)(f"{url} answered {status}: {_complaint(content)}")
        try:
            return _Reply.model_validate_json(content)
        except ValidationError as error:
            raise Outage(f"{url} does not speak EnvTraverse's protocol: {explain(error)}") from error


def _complaint(content: bytes) -> str:
    try:
        return str(json.loads(content)["error"])
    except (ValueError, KeyError, TypeError):
        return shorten(content.decode(errors="replace"), 200)
