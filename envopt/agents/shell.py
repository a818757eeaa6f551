"""The `shell` harness: a model with one tool, over Chat Completions or Messages."""

import json
from importlib.metadata import version
from typing import TYPE_CHECKING

import aiohttp

from envopt.agents.agent import Agent
from envopt.agents.harness import LimitReached
from envopt.agents.loop import CommandLoop
from envopt.agents.settings import Settings
from envopt.core.display import shorten
from envopt.core.errors import Outage
from envopt.core.values import Json
from envopt.gateway.meter import MALFORMED
from envopt.gateway.upstreams import PROTOCOLS
from envopt.trajectory.model import ToolCall, Turn
from envopt.trajectory.wire import chat, messages

if TYPE_CHECKING:
    from envopt.agents.session import Session

SYSTEM = (
    "You work in a folder through the bash tool. Each command starts afresh in that folder; files persist. "
    "When the task is done, reply without a tool call: that reply is your answer."
)
TOOL = {"name": "bash", "description": "Run a bash command and see its output."}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
INTERRUPTED = "[interrupted]"
_CACHED = {"cache_control": {"type": "ephemeral"}}


class Shell(CommandLoop):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._speaks_messages = PROTOCOLS[session.plan.agent.provider or ""][0] == "messages"
        self._replies: dict[int, Json] = {}
        """The model's messages as they came, by position in `turns`: providers check signed reasoning."""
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
        try:
            return await self._ask()
        except MALFORMED as error:
            raise Outage(f"the provider's reply was malformed: {shorten(repr(error), 200)}") from error

    async def _ask(self) -> Turn:
        system = "\n\n".join(filter(None, (SYSTEM, self.session.instructions())))
        if self._speaks_messages:
            body = await self._post("messages", self._messages_request(system))
            self._replies[len(self.turns)] = {
                "role": "assistant",
                "content": body.get("content") or "(empty)",
            }
            return messages.read_reply(body)
        body = await self._post("chat/completions", self._chat_request(system))
        if not body.get("choices") or not isinstance(message := body["choices"][0].get("message"), dict):
            raise Outage(f"the provider's reply holds no message: {shorten(json.dumps(body), 200)}")
        kept = {key: value for key, value in message.items() if value}
        self._replies[len(self.turns)] = {"role": "assistant", "content": ""} | kept
        return chat.read_reply(body)

    def _chat_request(self, system: str) -> Json:
        history: list[Json] = [{"role": "system", "content": system}]
        for position, turn in enumerate(self.turns):
            history.append(self._replies.get(position) or {"role": "user", "content": turn.message})
            history += [
                {"role": "tool", "tool_call_id": c.id, "content": _result(c)} for c in turn.tool_calls
            ]
        tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
        effort = self.session.plan.agent.effort
        return {"messages": history, "tools": tools} | ({"reasoning_effort": effort} if effort else {})

    def _messages_request(self, system: str) -> Json:
        history: list[Json] = []
        for position, turn in enumerate(self.turns):
            said = {"role": "user", "content": [{"type": "text", "text": turn.message}]}
            history.append(self._replies.get(position) or said)
            results = [
                {"type": "tool_result", "tool_use_id": c.id, "content": _result(c)} for c in turn.tool_calls
            ]
            if results:
                history.append({"role": "user", "content": results})
        history[-1]["content"][-1] |= _CACHED
        effort = self.session.plan.agent.effort
        return {
            "system": [{"type": "text", "text": system} | _CACHED],
            "messages": history,
            "tools": [TOOL | {"input_schema": SCHEMA}],
            "max_tokens": self.session.runtime.settings.max_output_tokens,
        } | ({"output_config": {"effort": effort}} if effort else {})

    async def _post(self, path: str, request: Json) -> Json:
        request = {"model": self.session.plan.agent.model} | request
        try:
            async with self._http.post(f"http://gateway/v1/{path}", json=request) as response:
                text = await response.text(errors="replace")
            body = json.loads(text) if response.ok else {}
        except (aiohttp.ClientError, ValueError) as error:
            raise Outage(f"the provider's reply was broken: {error}") from error
        if not response.ok or not isinstance(body, dict):
            # A request that the provider cannot take, such as one beyond its context, is the agent's doing.
            fault = LimitReached if response.status in (400, 413) else Outage
            raise fault(f"the provider answered {response.status}: {shorten(text, 300)}")
        return body


def _result(call: ToolCall) -> str:
    return INTERRUPTED if call.result is None else call.result
