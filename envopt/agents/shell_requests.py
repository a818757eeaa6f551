"""How the `shell` harness writes its conversation in each protocol."""

from typing import Protocol

from envopt.core.values import Json
from envopt.gateway.grant import Access
from envopt.trajectory.model import ToolCall
from envopt.trajectory.wire.base import ProtocolName

TOOL = {"name": "bash", "description": "Run a bash command and see its output."}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
INTERRUPTED = "[interrupted]"
_CACHED = {"cache_control": {"type": "ephemeral"}}


class Format(Protocol):
    path: str

    def prompt(self, text: str) -> Json: ...

    def reply(self, body: Json) -> list[Json]:
        """What later requests repeat of a reply."""

    def results(self, calls: list[ToolCall]) -> list[Json]: ...

    def request(self, system: str, history: list[Json], access: Access) -> Json: ...


class Messages:
    path = "messages"

    def prompt(self, text: str) -> Json:
        return {"role": "user", "content": [{"type": "text", "text": text}]}

    def reply(self, body: Json) -> list[Json]:
        return [{"role": "assistant", "content": body.get("content") or "(empty)"}]

    def results(self, calls: list[ToolCall]) -> list[Json]:
        blocks = [{"type": "tool_result", "tool_use_id": call.id, "content": _result(call)} for call in calls]
        return [{"role": "user", "content": blocks}]

    def request(self, system: str, history: list[Json], access: Access) -> Json:
        history[-1]["content"][-1] |= _CACHED
        return {
            "system": [{"type": "text", "text": system} | _CACHED],
            "messages": history,
            "tools": [TOOL | {"input_schema": SCHEMA}],
            "max_tokens": access.highest_output_limit,
        } | ({"output_config": {"effort": access.effort}} if access.effort else {})


class Responses:
    """The provider stores nothing, so each request carries the model's encrypted reasoning back."""

    path = "responses"

    def prompt(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def reply(self, body: Json) -> list[Json]:
        return [{key: value for key, value in item.items() if value is not None} for item in body["output"]]

    def results(self, calls: list[ToolCall]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": call.id, "output": _result(call)} for call in calls
        ]

    def request(self, system: str, history: list[Json], access: Access) -> Json:
        request = {
            "instructions": system,
            "input": history,
            "tools": [TOOL | {"type": "function", "parameters": SCHEMA, "strict": False}],
            "store": False,
        }
        if not access.models[0].startswith(("gpt-3", "gpt-4")):  # These do not reason, and refuse it.
            request["include"] = ["reasoning.encrypted_content"]
        return request | ({"reasoning": {"effort": access.effort}} if access.effort else {})


class Chat:
    path = "chat/completions"

    def prompt(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def reply(self, body: Json) -> list[Json]:
        kept = {key: value for key, value in body["choices"][0]["message"].items() if value}
        return [{"role": "assistant", "content": ""} | kept]

    def results(self, calls: list[ToolCall]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": call.id, "content": _result(call)} for call in calls]

    def request(self, system: str, history: list[Json], access: Access) -> Json:
        return {
            "messages": [{"role": "system", "content": system}, *history],
            "tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}],
        } | ({"reasoning_effort": access.effort} if access.effort else {})


FORMATS: dict[ProtocolName, Format] = {"messages": Messages(), "responses": Responses(), "chat": Chat()}
"""In order of preference."""


def _result(call: ToolCall) -> str:
    return INTERRUPTED if call.result is None else call.result
