"""Google's generateContent. It takes each field's name in camelCase or snake_case."""

import functools
import re
from typing import Any

from envopt.core.values import Json, Usage
from envopt.trajectory.model import ToolCall, Turn
from envopt.trajectory.wire.base import (
    Bill,
    Prompt,
    arguments_of,
    count,
    dig,
    objects,
    service_of,
    slot,
    text_of,
    tool_definition,
)


@functools.cache
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def field(holder: object, name: str) -> Any:
    return dig(holder, name) or dig(holder, snake_case(name))


def listed(value: object) -> list[Json]:
    """One object may stand where a list of them is expected."""
    return [value] if isinstance(value, dict) else objects(value)


def read_request(body: Json) -> Prompt:
    functions = [f for tool in listed(body.get("tools")) for f in listed(field(tool, "functionDeclarations"))]
    prompt = Prompt(
        [tool_definition(f, field(f, "parametersJsonSchema") or f.get("parameters")) for f in functions]
    )
    prompt.add_message("system", text_of(dig(field(body, "systemInstruction"), "parts")))
    for content in listed(body.get("contents")):
        if content.get("role") == "model":
            prompt.turns.append(_read_content(content))
            continue
        said = []
        for part in listed(content.get("parts")):
            if answer := field(part, "functionResponse"):
                response = answer.get("response")
                error = dig(response, "error")
                text = text_of(error or dig(response, "output") or response)
                prompt.add_result(answer.get("id"), text, failed=bool(error))
            else:
                said.append(part.get("text", "[file]"))
        prompt.add_message("user", text_of(said))
    return prompt


def _read_content(content: object) -> Turn:
    parts = listed(dig(content, "parts"))
    calls = [
        ToolCall(
            id=str(call.get("id") or ""), name=call.get("name", ""), arguments=arguments_of(call.get("args"))
        )
        for part in parts
        if (call := field(part, "functionCall"))
    ]
    return Turn(
        source="agent",
        message="".join(part.get("text", "") for part in parts if not part.get("thought")),
        reasoning="".join(part.get("text", "") for part in parts if part.get("thought")),
        tool_calls=calls,
    )


def read_reply(body: Json) -> Turn:
    candidates = objects(body.get("candidates"))
    return _read_content(candidates[0].get("content") if candidates else None)


def read_bill(body: Json) -> Bill | None:
    usage, candidates = body.get("usageMetadata"), objects(body.get("candidates"))
    if dig(usage, "promptTokenCount") is None:
        return None
    read, thoughts = count(usage, "cachedContentTokenCount"), count(usage, "thoughtsTokenCount")
    tokens = Usage(
        input=max(0, count(usage, "promptTokenCount") - read) + count(usage, "toolUsePromptTokenCount"),
        cache_read=read,
        output=count(usage, "candidatesTokenCount") + thoughts,
        reasoning=thoughts,
    )
    queries = [dig(candidate, "groundingMetadata", "webSearchQueries") or [] for candidate in candidates]
    # Vertex AI names the tier as in ON_DEMAND_PRIORITY.
    traffic = re.sub("^(ON_DEMAND|TRAFFIC_TYPE)_", "", dig(usage, "trafficType") or "")
    service = service_of({"service_tier": traffic}) | service_of(usage)
    return Bill(tokens, sum(map(len, queries)), service)


def was_cut(body: Json) -> bool:
    return any(candidate.get("finishReason") == "MAX_TOKENS" for candidate in objects(body.get("candidates")))


def fold(body: Json, event: Json) -> bool:
    body.update({key: value for key, value in event.items() if key not in ("candidates", "usageMetadata")})
    for piece in objects(event.get("candidates")):
        candidate = slot(body.setdefault("candidates", []), piece.get("index", 0))
        candidate.update({key: value for key, value in piece.items() if key != "content"})
        parts = candidate.setdefault("content", {"parts": []})["parts"]
        parts.extend(objects(dig(piece, "content", "parts")))
    # Every event carries the counts so far. They are a bill only once the reply has ended.
    if event.get("usageMetadata"):
        body["runningUsage"] = event["usageMetadata"]
    candidates = body.get("candidates", [])
    if dig(body, "promptFeedback", "blockReason") or any(c.get("finishReason") for c in candidates):
        body["usageMetadata"] = body.get("runningUsage")
    return False  # No event marks the end.


def is_output(event: Json) -> bool:
    return bool(event.get("candidates"))
