"""The `shell` harness: a model with one tool, over Messages, Responses or Chat Completions."""

import json
from importlib.metadata import version
from typing import TYPE_CHECKING

import aiohttp

from envopt.agents.agent import Agent
from envopt.agents.harness import LimitReached
from envopt.agents.loop import CommandLoop
from envopt.agents.settings import Settings
from envopt.agents.shell_requests import FORMATS
from envopt.core.display import shorten
from envopt.core.errors import Outage
from envopt.core.values import Json
from envopt.trajectory.model import Turn
from envopt.trajectory.wire.base import MALFORMED
from envopt.trajectory.wire.protocols import WIRES

if TYPE_CHECKING:
    from envopt.agents.session import Session

SYSTEM = (
    "You work in a folder through the bash tool. Each command starts afresh in that folder; files persist. "
    "When the task is done, reply without a tool call: that reply is your answer."
)


class Shell(CommandLoop):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        assert session.grant.access, "a metered agent has a model"
        self._access = session.grant.access
        protocol = session.grant.choose_protocol(tuple(FORMATS))
        self._format, self._wire = FORMATS[protocol], WIRES[protocol]
        self._replies: dict[int, list[Json]] = {}
        """The model's replies as they came, by position in `turns`: providers check signed reasoning."""
        self._http = aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(str(session.runtime.gateway.socket)),
            headers={"Authorization": f"Bearer {session.grant.token}"},
            timeout=aiohttp.ClientTimeout(total=None),
        )

    @classmethod
    def identify(cls, agent: Agent, settings: Settings) -> Agent:
        return agent.model_copy(update={"version": version("envopt-agents")})

    def opening(self, prompt: str) -> str:
        return prompt

    def transcript(self) -> None:
        return None

    async def close(self) -> None:
        await self._http.close()

    async def next_turn(self) -> Turn:
        system = "\n\n".join(filter(None, (SYSTEM, self.session.instructions())))
        body = await self._post(self._format.request(system, self._history(), self._access))
        try:
            kept, turn = self._format.reply(body), self._wire.read_reply(body)
        except (*MALFORMED, IndexError) as error:
            raise Outage(f"the provider's reply was malformed: {shorten(json.dumps(body), 200)}") from error
        if self._wire.was_cut(body) and not turn.tool_calls:
            raise LimitReached("the reply was cut short")
        self._replies[len(self.turns)] = kept
        return turn

    def _history(self) -> list[Json]:
        history: list[Json] = []
        for position, turn in enumerate(self.turns):
            history += (
                self._replies[position] if turn.source == "agent" else [self._format.prompt(turn.message)]
            )
            if turn.tool_calls:
                history += self._format.results(turn.tool_calls)
        return history

    async def _post(self, request: Json) -> Json:
        request = {"model": self.session.plan.agent.model} | request
        try:
            async with self._http.post(f"http://gateway/v1/{self._format.path}", json=request) as response:
                text = await response.text(errors="replace")
            body = json.loads(text) if response.ok else {}
        except (aiohttp.ClientError, ValueError) as error:
            raise Outage(f"the provider's reply was broken: {error}") from error
        if not response.ok or not isinstance(body, dict) or body.get("error"):
            # A request that the provider cannot take, such as one beyond its context, is the agent's doing.
            fault = LimitReached if response.status in (400, 413) else Outage
            raise fault(f"the provider answered {response.status}: {shorten(text, 300)}")
        return body
