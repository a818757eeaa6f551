"""Anthropic's Messages."""

from typing import Literal

from envopt.core.values import Json, Usage
from envopt.trajectory.model import ToolCall, Turn
from envopt.trajectory.wire.base import (
    Bill,
    Prompt,
    append_text,
    arguments_of,
    count,
    dig,
    objects,
    service_of,
    slot,
    text_of,
    tool_definition,
)

_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
"""Before any output, a refusal of any other category reports its usage but is free."""


def read_request(body: Json) -> Prompt:
    prompt = Prompt(
        tools=[tool_definition(tool, tool.get("input_schema")) for tool in objects(body.get("tools"))]
    )
    prompt.add_message("system", text_of(body.get("system")))
    for message in objects(body.get("messages")):
        if message.get("role") == "assistant":
            prompt.turns.append(read_reply(message))
        else:
            add_input(prompt, message, "system" if message.get("role") == "system" else "user")
    return prompt


def add_input(prompt: Prompt, message: Json, source: Literal["system", "user"]) -> None:
    """A message to the model: its results go to their calls, and the rest is a turn."""
    said = []
    for block in _blocks(message):
        if block.get("type") == "tool_result":
            text = text_of(block.get("content"))
            prompt.add_result(block.get("tool_use_id"), text, failed=bool(block.get("is_error")))
        else:
            said.append(block)
    prompt.add_message(source, text_of(said))


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def read_reply(body: Json) -> Turn:
    blocks = _blocks(body)
    calls = [
        ToolCall(
            id=str(block.get("id") or ""),
            name=str(block.get("name") or ""),
            arguments=arguments_of(block.get("partial_json") or block.get("input")),
        )
        for block in blocks
        if block.get("type") in ("tool_use", "server_tool_use", "mcp_tool_use")
    ]
    return Turn(
        source="agent",
        message=text_of([block for block in blocks if block.get("type") == "text"]),
        reasoning=text_of([block.get("thinking") for block in blocks]),
        tool_calls=calls,
    )


def read_bill(body: Json) -> Bill | None:
    usage = body.get("usage")
    if dig(usage, "output_tokens") is None:
        return None
    # Where the provider compacts the context, the top-level counts leave that work out.
    compactions = [part for part in objects(dig(usage, "iterations")) if part.get("type") == "compaction"]
    tokens = sum(map(_read_usage, compactions), _read_usage(usage))
    bill = Bill(tokens, count(usage, "server_tool_use", "web_search_requests"), service_of(usage))
    if body.get("stop_reason") == "refusal":
        category = dig(body, "stop_details", "category")
        bill.refusal = str(dig(body, "stop_details", "explanation") or category or "no reason was given")
        if not body.get("content") and category not in _BILLED_REFUSALS:
            bill.usage = Usage()
    return bill


def _read_usage(usage: object) -> Usage:
    for_an_hour = count(usage, "cache_creation", "ephemeral_1h_input_tokens")
    for_minutes = count(usage, "cache_creation", "ephemeral_5m_input_tokens")
    return Usage(
        input=count(usage, "input_tokens"),
        cache_read=count(usage, "cache_read_input_tokens"),
        cache_write=max(count(usage, "cache_creation_input_tokens"), for_an_hour + for_minutes),
        cache_write_1h=for_an_hour,
        output=count(usage, "output_tokens"),
        reasoning=count(usage, "output_tokens_details", "thinking_tokens"),
    )


def was_cut(body: Json) -> bool:
    return body.get("stop_reason") == "max_tokens"


def fold(body: Json, event: Json) -> bool:
    kind = event.get("type")
    if kind == "message_start":
        body.update(event.get("message") or {}, content=[])
        # Its output count is a placeholder, so it is not yet a bill.
        body["opening_usage"] = (body.pop("usage", None) or {}) | {"output_tokens": None}
    elif kind == "content_block_start":
        slot(body.setdefault("content", []), event.get("index")).update(event.get("content_block") or {})
    elif kind == "content_block_delta":
        block = slot(body.setdefault("content", []), event.get("index"))
        for key in ("text", "thinking", "partial_json"):
            append_text(block, key, dig(event, "delta", key))
    elif kind == "message_delta":
        for key in ("stop_reason", "stop_details"):
            body[key] = dig(event, "delta", key) or body.get(key)
        if event.get("usage"):
            body["usage"] = _updated(body.get("usage") or body.get("opening_usage") or {}, event["usage"])
    elif kind == "error":
        body["error"] = event.get("error") or event
    return kind in ("message_stop", "error")


def is_output(event: Json) -> bool:
    return str(event.get("type")).startswith("content_block")


def _updated(so_far: Json, new: Json) -> Json:
    """Counts are cumulative, and a proxy may send a zero or null for one that it does not repeat."""
    counts = dict(so_far)
    for key, value in new.items():
        if isinstance(value, dict):
            counts[key] = _updated(so_far.get(key) or {}, value)
        elif value or so_far.get(key) is None:
            counts[key] = value
    return counts
