"""The most that a request's prompt can come to, worked out before it is sent.

No tokenizer makes more than one token of a byte. That bound is about four times too high, so the parts that a
recent request of the session also had are taken at the provider's own count for that request.
"""

import re
from collections import Counter, deque
from dataclasses import dataclass, field

from envopt.core.values import Usage
from envopt.gateway.calls import Call, encode
from envopt.trajectory.wire.base import ProtocolName, dig

PREAMBLE_TOKENS = 1024
"""For what a provider adds unasked: a chat template, or its instructions on calling tools."""
_UNKNOWN_TOKENS = 10**9
"""Stands for a document, a recording or stored context, whose size in tokens the request does not show."""
_BUILT_IN_TOOL_TOKENS = 2048
_IMAGE_TOKENS: dict[ProtocolName, int] = {"messages": 8000, "gemini": 8000, "chat": 50000, "responses": 50000}

_MAY_HOLD_MEDIA = re.compile(
    rb'"(?:source|image_url|input_|file|inline_?[dD]ata|item_reference|audio|video_url)\w*"'
)
_CACHE_MARK = re.compile(rb',"cache_control":\{"type":"ephemeral"(?:,"ttl":"\w\w")?\}')
_LIFETIME = re.compile(rb'"ttl":"(\w+)"')
_FILE_PARTS = ("document", "file", "input_file", "input_audio", "audio_url", "video_url", "item_reference")
_STORED_CONTEXT = ("conversation", "prompt", "cachedContent", "cached_content", "container")
_NOT_CONTENT = ("input", "args", "response", "tools")  # Tools' arguments, results and schemas.


@dataclass
class PromptBound:
    tokens: int = PREAMBLE_TOKENS
    fetches: bool = False
    """It has the provider fetch an address."""
    lifetimes: set[str] = field(default_factory=set)
    """How long it asks for parts to be cached, such as `1h`."""
    parts: Counter[tuple[int, int]] = field(default_factory=Counter)
    """The hash and most tokens of each part that costs the same whenever it is sent."""

    @property
    def open_ended(self) -> bool:
        return self.tokens >= _UNKNOWN_TOKENS

    def take_count(self, counted: int) -> None:
        """With a margin, since providers call their counts estimates."""
        self.tokens = PREAMBLE_TOKENS + counted * 11 // 10


class PromptSizes:
    """What the provider counted for one session's requests."""

    def __init__(self) -> None:
        self._recent: deque[tuple[str, Counter[tuple[int, int]], int]] = deque(maxlen=4)
        self._stored: dict[str, int] = {}

    def bound(self, call: Call) -> PromptBound:
        bound = _measure(call)
        new = _total(bound.parts)
        for model, parts, tokens in self._recent:
            if model == call.model:
                new = min(new, tokens + _total(bound.parts - parts))
        bound.tokens += new
        if previous := call.body.get("previous_response_id"):
            bound.tokens += self._stored.get(str(previous), _UNKNOWN_TOKENS)
        return bound

    def learn(self, call: Call, bound: PromptBound, usage: Usage, reply_id: str | None) -> None:
        # With the output, since reasoning that comes back as a short signature is billed in full.
        tokens = usage.prompt + usage.output
        self._recent.append((call.model, bound.parts, tokens))
        if reply_id and call.protocol == "responses":
            self._stored[reply_id] = tokens


def _total(parts: Counter[tuple[int, int]]) -> int:
    return sum(tokens * times for (_, tokens), times in parts.items())


def _measure(call: Call) -> PromptBound:
    bound = PromptBound()
    if any(call.body.get(name) for name in _STORED_CONTEXT):
        bound.tokens += _UNKNOWN_TOKENS
    for name, value in call.body.items():
        for part in value if isinstance(value, list) else [value]:
            data = encode(part)
            bound.lifetimes.update(map(bytes.decode, _LIFETIME.findall(data)))
            data = _CACHE_MARK.sub(b"", data)  # It moves to the last message with each request.
            tokens = len(data)
            if name != "tools" and _MAY_HOLD_MEDIA.search(data):
                tokens += _media_tokens(part, call.protocol, bound)
            if name == "tools" and dig(part, "type") not in (None, "function", "custom", "tool_search"):
                tokens += _BUILT_IN_TOOL_TOKENS
            if b'"defer_loading":true' in data:  # Not counted last time, perhaps, and loaded now.
                bound.tokens += tokens
            else:
                bound.parts[hash((name, data)), tokens] += 1
    return bound


def _media_tokens(value: object, protocol: ProtocolName, bound: PromptBound) -> int:
    """What to add to a part's size, for an image counts by its pixels and not by its bytes."""
    if isinstance(value, list):
        return sum(_media_tokens(item, protocol, bound) for item in value)
    if not isinstance(value, dict):
        return 0
    kind = str(value.get("type"))
    blob = (
        value.get("inlineData") or value.get("inline_data") or value.get("fileData") or value.get("file_data")
    )
    is_image = kind in ("image", "image_url", "input_image", "computer_screenshot") or str(
        dig(blob, "mimeType") or dig(blob, "mime_type")
    ).startswith("image/")
    is_file = bool(blob) or (kind in _FILE_PARTS and dig(value, "source", "type") not in ("text", "content"))
    if not is_image and not is_file:
        inner = [item for name, item in value.items() if name not in _NOT_CONTENT]
        return _media_tokens(inner, protocol, bound)
    bound.fetches |= _has_address(value)
    return _IMAGE_TOKENS[protocol] - len(encode(value)) if is_image else _UNKNOWN_TOKENS


def _has_address(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_has_address, value.values()))
    return isinstance(value, str) and bool(re.match(r"\s*[a-zA-Z][\w+.-]{0,15}://", value))
