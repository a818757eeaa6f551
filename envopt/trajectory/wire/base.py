"""What the protocols have in common."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from envopt.core.values import Json, Usage
from envopt.trajectory.model import ToolCall, Turn

ProtocolName = Literal["chat", "responses", "messages", "gemini"]

MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError)
"""What a parser raises on JSON of the wrong shape."""


@dataclass
class Prompt:
    """All that one request shows the model."""

    tools: list[Json] = field(default_factory=list)
    """As OpenAI function schemas."""
    turns: list[Turn] = field(default_factory=list)
    follows: str | None = None
    """The id of a reply that the provider stored, and that this request continues."""
    loose_results: list[ToolCall] = field(default_factory=list)
    """Results of tool calls that the request does not repeat."""

    def add_message(self, source: Literal["system", "user"], text: str) -> None:
        if text:
            self.turns.append(Turn(source=source, message=text))

    def add_result(self, call_id: str | None, text: str, *, failed: bool = False) -> None:
        """Give a tool's result to its call. Without an id, it answers the first call still open."""
        for turn in reversed(self.turns):
            for call in turn.tool_calls:
                if call.result is None and (not call_id or call.id == call_id):
                    call.result, call.failed = text, failed
                    return
        self.loose_results.append(
            ToolCall(id=call_id or "", name="", arguments={}, result=text, failed=failed)
        )


@dataclass
class Bill:
    """What a reply says about its own price."""

    usage: Usage
    searches: int = 0
    service: dict[str, str] = field(default_factory=dict)
    cache_write_12h: int | None = None
    """The part of the cache writes that is kept for 12 hours, where the reply says."""
    refusal: str = ""
    """Why the provider stopped the model, if it did."""


class Wire(Protocol):
    """A protocol's module."""

    def read_request(self, body: Json) -> Prompt: ...

    def read_reply(self, body: Json) -> Turn:
        """The agent's turn, without its usage."""

    def read_bill(self, body: Json) -> Bill | None:
        """None until the final usage has come. It does not depend on the content being well formed."""

    def was_cut(self, body: Json) -> bool:
        """The reply ended at the limit on output tokens."""

    def fold(self, body: Json, event: Json) -> bool:
        """Add a streamed event to `body`, which grows into the unstreamed reply. True if it was the last."""

    def is_output(self, event: Json) -> bool:
        """A streamed event shows that the model has begun to write."""


def objects(value: object) -> list[Json]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def dig(value: Any, *keys: str) -> Any:
    """A nested field, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def count(value: object, *keys: str) -> int:
    return int(amount(value, *keys))


def amount(value: object, *keys: str) -> float:
    """Zero where there is none. ValueError for one that no call can come to, or that is not finite."""
    number = dig(value, *keys)
    if not isinstance(number, int | float):
        return 0
    if not abs(number) < 1e12:
        raise ValueError(f"{'.'.join(keys)} is out of range")
    return max(0, number)


def service_of(body: object) -> dict[str, str]:
    """The fields of a request or reply that choose between a model's prices."""
    fields = {
        "service_tier": dig(body, "service_tier") or dig(body, "serviceTier"),
        "speed": dig(body, "speed"),
    }
    return {name: value.lower() for name, value in fields.items() if value and isinstance(value, str)}


def kept_for_12_hours(details: object, written: int) -> int | None:
    """From the details of an OpenAI reply's input tokens."""
    lifetimes = dig(details, "cache_write_tokens_details")
    return min(written, count(lifetimes, "ttl_12h_tokens")) if lifetimes else None


def text_of(content: object) -> str:
    """The text of a string or a list of parts. Any other part is named, as in `[image]`."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if not isinstance(content, dict):
        return "" if content is None else str(content)
    for key in ("text", "refusal"):
        if isinstance(content.get(key), str):
            return str(content[key])
    if "type" not in content:
        return json.dumps(content, ensure_ascii=False)
    return "[image]" if "image" in str(content["type"]) else f"[{content['type']}]"


def arguments_of(raw: object) -> Json:
    """A tool call's arguments. Whatever is not a JSON object, such as a program, stands under `input`."""
    if isinstance(raw, dict) or not raw:
        return dict(raw) if isinstance(raw, dict) else {}
    try:
        parsed = json.loads(str(raw))
    except ValueError:
        parsed = None
    return parsed if isinstance(parsed, dict) else {"input": raw}


def tool_definition(tool: Json, schema: object) -> Json:
    function = {"name": tool.get("name") or tool.get("type", ""), "description": tool.get("description", "")}
    return {"type": "function", "function": function | {"parameters": schema or {}}}


def append_text(target: Json, key: str, text: object) -> None:
    if isinstance(text, str):
        target[key] = (target.get(key) or "") + text


def slot(items: list[Json], index: object) -> Json:
    """The item that streamed pieces with this index belong to."""
    for item in items:
        if item.get("index") == index:
            return item
    items.append({"index": index})
    return items[-1]


def as_context(turn: Turn) -> Turn:
    """An agent's turn that was copied from elsewhere is text that the model read, not one of its calls."""
    if turn.source != "agent":
        return turn
    calls = [
        f"{c.name} {json.dumps(c.arguments, ensure_ascii=False)}\n{c.result or ''}" for c in turn.tool_calls
    ]
    return Turn(source="user", message="\n".join([turn.message, *calls]).strip())
