"""A request for a model, checked against a session's access and held to its limit on output."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from envopt.core.errors import BadInput
from envopt.core.values import Json
from envopt.trajectory.wire import gemini, responses
from envopt.trajectory.wire.base import ProtocolName, dig, objects

_ENDPOINTS: dict[str, tuple[ProtocolName, bool]] = {
    "chat/completions": ("chat", False),
    "responses": ("responses", False),
    "responses/input_tokens": ("responses", True),
    "messages": ("messages", False),
    "messages/count_tokens": ("messages", True),
}
_GEMINI_PATH = re.compile(r"/v1\w*/models/(.+):(generateContent|streamGenerateContent|countTokens)")

# Tools that the caller runs. Any other kind, also one that is newer than this list, runs at the provider.
_CALLER_TOOLS = re.compile(
    r"function|custom|local_shell|apply_patch|computer(_use_preview)?|(bash|text_editor|computer|memory)_\d+"
)
_PROVIDER_FIELDS = ("mcp_servers", "container", "web_search_options", "plugins", "data_sources", "prompt")
_COUNTED_FIELDS = (
    *("model", "tools", "tool_choice", "system", "messages", "thinking", "output_config"),
    *("instructions", "input", "conversation", "previous_response_id", "reasoning", "text"),
)
_NEEDS_COMPLETION_TOKENS = re.compile(r"(openai/)?(o\d|gpt-([5-9]|\d\d\b(?!-turbo)))")
_SMALLEST_THINKING_BUDGET = 1024


@dataclass(frozen=True)
class Endpoint:
    protocol: ProtocolName
    path: str
    """Below the API's version; for Gemini, the method alone."""
    counts_only: bool
    """It counts tokens, which is free."""
    model: str | None = None


def find_endpoint(path: str) -> Endpoint | None:
    if match := _GEMINI_PATH.fullmatch(path):
        return Endpoint("gemini", match[2], match[2] == "countTokens", match[1])
    name = path.removeprefix("/v1").strip("/")
    return Endpoint(_ENDPOINTS[name][0], name, _ENDPOINTS[name][1]) if name in _ENDPOINTS else None


def encode(value: object) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:  # The fast encoder refuses a lone surrogate, which JSON can escape.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def decode(data: bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:  # The fast parser refuses a lone surrogate too, and bytes that are not UTF-8.
        return json.loads(data.decode("utf-8-sig", errors="replace"))


@dataclass
class Call:
    endpoint: Endpoint
    body: Json
    headers: dict[str, str] = field(default_factory=dict)
    """With lower-case names, and without credentials."""
    query: dict[str, str] = field(default_factory=dict)
    hides_usage: bool = False
    """The caller did not ask for a stream's usage, and may fail on an event without choices."""

    @property
    def protocol(self) -> ProtocolName:
        return self.endpoint.protocol

    @property
    def model(self) -> str:
        return str(self.endpoint.model or self.body.get("model"))

    @property
    def passes(self) -> int:
        """How often the model may run: a provider that compacts the context first writes a summary."""
        management = self.body.get("context_management")
        edits = objects(dig(management, "edits") or management)
        return 2 if any(str(edit.get("type")).startswith("compact") for edit in edits) else 1

    def counting(self) -> "Call | None":
        """The request that asks the provider for the size of this one's prompt."""
        if self.protocol == "chat":
            return None
        if self.protocol == "gemini":
            body = {"generateContentRequest": self.body | {"model": f"models/{self.model}"}}
            return Call(Endpoint("gemini", "countTokens", True, self.model), body, self.headers)
        path = "messages/count_tokens" if self.protocol == "messages" else "responses/input_tokens"
        body = {name: self.body[name] for name in _COUNTED_FIELDS if name in self.body}
        return Call(Endpoint(self.protocol, path, True), body, self.headers, self.query)

    def models(self) -> list[str]:
        """Every model that could serve it: routers take fallbacks."""
        fallbacks = [self.body.get(key) or [] for key in ("models", "fallbacks")]
        named = [item for value in fallbacks for item in (value if isinstance(value, list) else [value])]
        return [self.model, *(str(dig(item, "model") or item) for item in named)]

    def provider_tools(self) -> list[str]:
        """What the request would have the provider run."""
        if self.protocol == "gemini":
            names = [name for tool in gemini.listed(self.body.get("tools")) for name in tool]
            return [name for name in names if name not in ("functionDeclarations", "function_declarations")]
        tools = responses.offered_tools(self.body)
        names = [str(tool["type"]) for tool in tools if not _runs_at_caller(tool)]
        return names + [name for name in _PROVIDER_FIELDS if self.body.get(name) not in (None, [])]

    def limit_output(self, limit: int, *, is_openai: bool) -> int:
        """Hold each reply to `limit` tokens. Returns the most output tokens that the call can bill."""
        if self.protocol == "chat":
            return self._limit_chat(limit, is_openai)
        if self.protocol == "messages":
            return _limit_messages(self.body, limit)
        if self.protocol == "gemini":
            return _limit_gemini(self.body, limit)
        if self.body.get("background"):
            raise BadInput("a background response cannot be metered")
        return _lower(self.body, "max_output_tokens", limit)

    def _limit_chat(self, limit: int, is_openai: bool) -> int:
        body = self.body
        if body.get("stream") and not dig(body, "stream_options", "include_usage"):
            body["stream_options"] = _object(body, "stream_options") | {"include_usage": True}
            self.hides_usage = True
        names = [name for name in ("max_tokens", "max_completion_tokens") if body.get(name) is not None]
        if not names:
            # OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
            new_name = is_openai or _NEEDS_COMPLETION_TOKENS.match(self.model)
            names = ["max_completion_tokens" if new_name else "max_tokens"]
        if "n_predict" in body:  # llama.cpp's own name wins over the others there.
            names.append("n_predict")
        each = max(_lower(body, name, limit) for name in names)
        return each * max(_whole(body, "n") or 1, _whole(body, "best_of") or 1)


def _runs_at_caller(tool: Json) -> bool:
    kind = str(tool.get("type") or "custom")
    if kind == "shell":
        return dig(tool, "environment", "type") in (None, "local")
    # A search among the request's own tools reaches nothing outside it.
    return kind.startswith("tool_search") or bool(_CALLER_TOOLS.fullmatch(kind))


def _object(holder: Json, name: str) -> Json:
    value = holder.get(name) or {}
    if not isinstance(value, dict):
        raise BadInput(f"{name} must be an object")
    return value


def _whole(holder: Json, name: str) -> int | None:
    """A field's value, where it is above zero."""
    value = holder.get(name)
    if value is None:
        return None
    if not isinstance(value, int | float) or not abs(value) < 2**63:
        raise BadInput(f"{name} must be a number")
    return int(value) if value >= 1 else None


def _lower(holder: Json, name: str, limit: int) -> int:
    holder[name] = lowered = min(_whole(holder, name) or limit, limit)
    return lowered


def _limit_messages(body: Json, limit: int) -> int:
    asked = _whole(body, "max_tokens")
    most = _lower(body, "max_tokens", limit)
    thinking = _object(body, "thinking")
    # Thinking is part of `max_tokens`, and the provider refuses a budget that leaves no room beside it.
    if most != asked and (_whole(thinking, "budget_tokens") or 0) >= most:
        if most > _SMALLEST_THINKING_BUDGET:
            thinking["budget_tokens"] = max(_SMALLEST_THINKING_BUDGET, most * 3 // 4)
        else:
            del body["thinking"]
    return most


def _limit_gemini(body: Json, limit: int) -> int:
    config = _object(_respell(body, "generationConfig"), "generationConfig")
    body["generationConfig"] = _respell(config, "maxOutputTokens", "candidateCount", "thinkingConfig")
    thinking = _respell(_object(config, "thinkingConfig"), "thinkingBudget")
    # Google counts thoughts toward the limit, but a budget that the caller names is allowed for on top.
    each = _lower(config, "maxOutputTokens", limit) + (_whole(thinking, "thinkingBudget") or 0)
    return each * (_whole(config, "candidateCount") or 1)


def _respell(holder: Json, *names: str) -> Json:
    """Leave one spelling of each field, so that the provider reads the one that was checked."""
    for name in names:
        if gemini.snake_case(name) in holder:
            holder.setdefault(name, holder.pop(gemini.snake_case(name)))
    return holder
