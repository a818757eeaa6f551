"""OpenAI's Responses, also in Codex's code mode: tools among the input, and calls that are programs."""

from envopt.core.values import Json, Usage
from envopt.trajectory.model import ToolCall, Turn
from envopt.trajectory.wire.base import (
    Bill,
    Prompt,
    arguments_of,
    count,
    dig,
    kept_for_12_hours,
    objects,
    service_of,
    text_of,
    tool_definition,
)


def offered_tools(body: Json) -> list[Json]:
    """Every tool of a request, wherever it stands, out of its namespace."""
    holders = [body, *objects(body.get("input"))]
    return _flatten([tool for holder in holders for tool in objects(holder.get("tools"))])


def _flatten(tools: list[Json]) -> list[Json]:
    flat = []
    for tool in tools:
        flat += _flatten(objects(tool.get("tools"))) if tool.get("type") == "namespace" else [tool]
    return flat


def read_request(body: Json) -> Prompt:
    tools = [
        tool_definition(tool, tool.get("parameters") or tool.get("format")) for tool in offered_tools(body)
    ]
    prompt = Prompt(tools=tools, follows=body.get("previous_response_id"))
    prompt.add_message("system", text_of(body.get("instructions")))
    if isinstance(body.get("input"), str):
        prompt.add_message("user", body["input"])
    turn = None  # One reply is several items in a row.
    for item in objects(body.get("input")):
        kind, role = str(item.get("type") or "message"), item.get("role")
        if kind.endswith("_output"):
            prompt.add_result(item.get("call_id"), text_of(item.get("output", item.get("tools"))))
            turn = None
        elif kind == "message" and role != "assistant":
            prompt.add_message("user" if role == "user" else "system", text_of(item.get("content")))
            turn = None
        elif kind in ("message", "reasoning") or kind.endswith("_call"):
            if turn is None:
                turn = Turn(source="agent")
                prompt.turns.append(turn)
            _add_item(turn, item)
    return prompt


def _add_item(turn: Turn, item: Json) -> None:
    kind = str(item.get("type") or "message")
    if kind == "message":
        turn.message = text_of([turn.message, item.get("content")])
    elif kind == "reasoning":
        turn.reasoning = text_of([turn.reasoning, item.get("content") or item.get("summary")])
    elif kind.endswith("_call"):
        raw = item.get("arguments") or item.get("input") or item.get("action") or item.get("operation")
        name = str(item.get("name") or kind.removesuffix("_call"))
        call_id = str(item.get("call_id") or item.get("id") or "")
        turn.tool_calls.append(ToolCall(id=call_id, name=name, arguments=arguments_of(raw)))


def read_reply(body: Json) -> Turn:
    turn = Turn(source="agent")
    for item in objects(body.get("output")):
        _add_item(turn, item)
    return turn


def read_bill(body: Json) -> Bill | None:
    usage = body.get("usage")
    if dig(usage, "input_tokens") is None:
        return None
    read = count(usage, "input_tokens_details", "cached_tokens")
    written = count(usage, "input_tokens_details", "cache_write_tokens")
    tokens = Usage(
        input=max(0, count(usage, "input_tokens") - read - written),
        cache_read=read,
        cache_write=written,
        output=count(usage, "output_tokens"),
        reasoning=count(usage, "output_tokens_details", "reasoning_tokens"),
    )
    searches = sum(item.get("type") == "web_search_call" for item in objects(body.get("output")))
    return Bill(
        tokens, searches, service_of(body), kept_for_12_hours(dig(usage, "input_tokens_details"), written)
    )


def was_cut(body: Json) -> bool:
    return dig(body, "incomplete_details", "reason") in ("max_output_tokens", "max_tokens")


def fold(body: Json, event: Json) -> bool:
    kind = event.get("type")
    if kind == "response.output_item.done":
        body.setdefault("output", []).append(event.get("item"))
    elif kind in ("response.completed", "response.incomplete", "response.failed"):
        # The last event may leave out the items that came before it.
        body.update({key: value for key, value in (event.get("response") or {}).items() if value})
        if kind == "response.failed":
            body.setdefault("error", {"message": "the response failed"})
        return True
    elif kind == "error":
        body["error"] = event.get("error") or event
    elif kind == "response.created":
        body["id"] = dig(event, "response", "id")
    return False


def is_output(event: Json) -> bool:
    return "output_index" in event or "item" in event or "delta" in event
