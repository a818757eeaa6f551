"""OpenAI's Chat Completions, which most other servers speak too."""

from envopt.core.values import Json, Usage
from envopt.trajectory.model import ToolCall, Turn
from envopt.trajectory.wire.base import (
    Bill,
    Prompt,
    append_text,
    arguments_of,
    count,
    dig,
    kept_for_12_hours,
    objects,
    service_of,
    slot,
    text_of,
)


def read_request(body: Json) -> Prompt:
    """Also reads a log's plain list of messages, as `{"messages": [...]}`."""
    prompt = Prompt(tools=objects(body.get("tools")))
    for message in objects(body.get("messages")):
        role, text = message.get("role"), text_of(message.get("content"))
        if role == "assistant":
            prompt.turns.append(read_message(message))
        elif role in ("tool", "function"):
            prompt.add_result(message.get("tool_call_id"), text)
        else:
            prompt.add_message("system" if role in ("system", "developer") else "user", text)
    return prompt


def read_message(message: Json) -> Turn:
    calls = objects(message.get("tool_calls"))
    if message.get("function_call"):
        calls = [*calls, {"function": message["function_call"]}]
    return Turn(
        source="agent",
        message=text_of(message.get("content") or message.get("refusal")),
        reasoning=text_of(message.get("reasoning_content") or message.get("reasoning")),
        tool_calls=[_read_call(call) for call in calls],
    )


def _read_call(call: Json) -> ToolCall:
    tool = call.get("function") or call.get("custom")
    arguments = arguments_of(dig(tool, "arguments") or dig(tool, "input"))
    return ToolCall(id=str(call.get("id") or ""), name=str(dig(tool, "name") or ""), arguments=arguments)


def read_reply(body: Json) -> Turn:
    choices = objects(body.get("choices"))
    return read_message((choices[0].get("message") if choices else None) or {})


def read_bill(body: Json) -> Bill | None:
    usage = body.get("usage")
    if dig(usage, "prompt_tokens") is None:
        return None
    prompt, details = count(usage, "prompt_tokens"), dig(usage, "prompt_tokens_details")
    # Besides OpenAI's names, those of DeepSeek, of Moonshot and of LiteLLM in front of Anthropic.
    read = (
        count(details, "cached_tokens")
        or count(usage, "prompt_cache_hit_tokens")
        or count(usage, "cached_tokens")
        or count(usage, "cache_read_input_tokens")
    )
    written = count(details, "cache_write_tokens") or count(usage, "cache_creation_input_tokens")
    for_an_hour = count(details, "cache_creation_token_details", "ephemeral_1h_input_tokens")
    # Gemini and xAI leave reasoning out of `completion_tokens`, but not out of the total.
    completion = count(usage, "completion_tokens")
    unlisted = max(0, count(usage, "total_tokens") - max(prompt, read + written) - completion)
    tokens = Usage(
        input=max(0, prompt - read - written),
        cache_read=read,
        cache_write=written,
        cache_write_1h=min(written, for_an_hour),
        output=completion + unlisted,
        reasoning=count(usage, "completion_tokens_details", "reasoning_tokens") or unlisted,
    )
    return Bill(tokens, service=service_of(body), cache_write_12h=kept_for_12_hours(details, written))


def was_cut(body: Json) -> bool:
    return any(choice.get("finish_reason") == "length" for choice in objects(body.get("choices")))


def fold(body: Json, event: Json) -> bool:
    body.update({key: value for key, value in event.items() if key not in ("choices", "usage") and value})
    for piece in objects(event.get("choices")):
        choice = slot(body.setdefault("choices", []), piece.get("index", 0))
        choice["finish_reason"] = piece.get("finish_reason") or choice.get("finish_reason")
        message = choice.setdefault("message", {})
        for key in ("content", "refusal", "reasoning", "reasoning_content"):
            append_text(message, key, dig(piece, "delta", key))
        for part in objects(dig(piece, "delta", "tool_calls")):
            call = slot(message.setdefault("tool_calls", []), part.get("index", part.get("id")))
            call["id"] = part.get("id") or call.get("id")
            function = call.setdefault("function", {})
            function["name"] = dig(part, "function", "name") or function.get("name")
            append_text(function, "arguments", dig(part, "function", "arguments"))
    # Some servers send the counts so far with every event. They are a bill only once the reply has ended.
    if counted := any(dig(event, "usage", name) for name in ("prompt_tokens", "completion_tokens")):
        body["running_usage"] = event["usage"]
    if any(choice["finish_reason"] for choice in body.get("choices", [])):
        body["usage"] = body.get("running_usage")
    elif event.get("choices"):
        body["usage"] = None
    elif counted:
        body["usage"] = event["usage"]
    return False  # The stream ends with `[DONE]`, which is not an event.


def is_output(event: Json) -> bool:
    deltas = (choice.get("delta") or {} for choice in objects(event.get("choices")))
    return any(value for delta in deltas for name, value in delta.items() if name != "role")
