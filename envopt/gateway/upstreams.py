"""The providers behind the gateway: where each is, how to sign in, and what it speaks."""

import base64
import os
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from envopt.core.errors import BadInput
from envopt.gateway.calls import Call, encode
from envopt.trajectory.wire.base import ProtocolName

if TYPE_CHECKING:
    from aiohttp import ClientResponse

PROTOCOLS: dict[str, tuple[ProtocolName, ...]] = {
    "openai": ("chat", "responses"),
    "anthropic": ("messages",),
    "gemini": ("gemini", "chat"),
    "azure": ("chat", "responses"),
    "bedrock": ("messages",),
    "vertex": ("messages", "gemini", "chat"),
}
_FIRST_AZURE_RESPONSES = "2025-03-01"
_CLOUD_BETAS = {
    "advanced-tool-use-2025-11-20": "tool-search-tool-2025-10-19",
    "prompt-caching-scope-2026-01-05": "",
    "redact-thinking-2026-02-12": "",
}
"""Anthropic's betas that Bedrock and Vertex AI refuse, each with its name there, if it has one."""
_NAMES_A_SECRET = re.compile("auth|key|token|secret|password|credential|cookie|sig|code", re.IGNORECASE)
_LOOKS_SECRET = re.compile(r"(Bearer )?\S{20,}")
_SHORTEST_SECRET = 8  # A shorter key is a placeholder such as "none", and a word of ordinary text.


def protocols_of(provider: str, model: str) -> tuple[ProtocolName, ...]:
    """Vertex AI serves each maker's models in that maker's protocols."""
    if provider == "vertex":
        provider = "anthropic" if model.startswith("claude") else "gemini"
    return PROTOCOLS[provider]


@dataclass
class Outgoing:
    url: str
    headers: dict[str, str] = field(repr=False)
    data: bytes = field(repr=False)


class Upstream:
    """A provider that takes requests as they come: OpenAI, or a server or company gateway like it."""

    counts_tokens = True

    def __init__(self, provider: str, address: str, headers: dict[str, str]) -> None:
        self.provider = provider
        parts = urlsplit(address)
        self.base = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self.host = parts.hostname or ""
        self.has_responses = self.is_openai
        """Many servers that imitate OpenAI's have Chat Completions alone."""
        self._query = dict(parse_qsl(parts.query))
        self._headers = {name.lower(): value for name, value in headers.items() if value}
        self._secrets: set[bytes] = set()
        if parts.username:
            login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
            self._headers.setdefault("authorization", f"Basic {login}")
            self.keep_secret(unquote(parts.password or ""))
        self._headers |= _custom_headers(f"{provider.upper()}_CUSTOM_HEADERS")
        for name, value in (self._headers | self._query).items():
            # Not every value: a team's name in a header may well stand in a reply too.
            if _NAMES_A_SECRET.search(name) or _LOOKS_SECRET.fullmatch(value):
                self.keep_secret(value.removeprefix("Bearer ").removeprefix("Basic "))

    @property
    def price_source(self) -> str:
        """Whose price list applies. OpenRouter and its like have their own, known by their address."""
        return self.base if self.provider == "openai" else self.provider

    @property
    def is_openai(self) -> bool:
        """It is OpenAI's own service, and not a server that imitates it."""
        return self.provider == "azure" or self.host.endswith("api.openai.com")

    def known_protocols(self, model: str) -> tuple[ProtocolName, ...]:
        spoken = protocols_of(self.provider, model)
        return tuple(name for name in spoken if name != "responses" or self.has_responses)

    def keep_secret(self, secret: str) -> None:
        if len(secret) >= _SHORTEST_SECRET:
            self._secrets.add(secret.encode())

    def redact(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"[redacted]")
        return data

    async def prepare(self, call: Call) -> Outgoing:
        return Outgoing(self.url(call, call.query), self.headers(call.headers), encode(call.body))

    def url(self, call: Call, query: dict[str, str]) -> str:
        encoded = urlencode(query | self._query)
        return self.base + self.path(call) + (f"?{encoded}" if encoded else "")

    def headers(self, callers: dict[str, str]) -> dict[str, str]:
        return callers | {"content-type": "application/json"} | self._headers

    def path(self, call: Call) -> str:
        return f"/{call.endpoint.path}"

    def stream(self, response: "ClientResponse") -> AsyncIterator[bytes] | None:
        """A streamed reply, as server-sent events in pieces of any size. None for a whole reply."""
        return response.content.iter_any() if response.content_type == "text/event-stream" else None


class _Anthropic(Upstream):
    def path(self, call: Call) -> str:
        return ("" if self.base.endswith("/v1") else "/v1") + super().path(call)

    async def prepare(self, call: Call) -> Outgoing:
        call.headers.setdefault("anthropic-version", "2023-06-01")
        return await super().prepare(call)


class _Gemini(Upstream):
    def path(self, call: Call) -> str:
        version = "" if re.search(r"/v1\w*$", self.base) else "/v1beta"
        if call.protocol == "chat":
            return f"{version}/openai/chat/completions"
        return f"{version}/models/{quote(call.model)}:{call.endpoint.path}"

    async def prepare(self, call: Call) -> Outgoing:
        outgoing = await super().prepare(call)
        if call.protocol == "chat" and (key := outgoing.headers.pop("x-goog-api-key", None)):
            outgoing.headers.setdefault("authorization", f"Bearer {key}")
        return outgoing


class _Azure(Upstream):
    """The model's name is the deployment's. With a dated API version it also stands in the path."""

    def __init__(self, address: str, headers: dict[str, str], version: str) -> None:
        super().__init__("azure", address, headers)
        self.base = re.sub(r"/openai(/v1.*|/deployments/.*|/responses)?$", "", self.base)
        if version:
            self._query["api-version"] = version
        version = self._query.get("api-version", "")
        self.has_responses = not version[:1].isdigit() or version >= _FIRST_AZURE_RESPONSES

    def path(self, call: Call) -> str:
        if not self._query.get("api-version", "")[:1].isdigit():
            return f"/openai/v1/{call.endpoint.path}"
        deployment = f"/deployments/{quote(call.model, safe='')}" if call.protocol == "chat" else ""
        return f"/openai{deployment}/{call.endpoint.path}"


def variable(*names: str) -> str:
    """The first of these environment variables that is set."""
    for name in names:
        if value := os.environ.get(name, "").strip():
            if not value.isascii() or not value.isprintable():
                raise BadInput(f"{name} holds a line break or a character outside ASCII: set it again")
            return value
    return ""


def address_in(*names: str) -> str:
    address = variable(*names)
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if address and not usable:
        name = next(name for name in names if variable(name))
        raise BadInput(f"{name} must be an address that starts with http:// or https://")
    return address


def bearer(token: str) -> str:
    return token and f"Bearer {token}"


def cloud_betas(call: Call) -> list[str]:
    asked = map(str.strip, call.headers.get("anthropic-beta", "").split(","))
    return list(dict.fromkeys(filter(None, (_CLOUD_BETAS.get(beta, beta) for beta in asked))))


def _custom_headers(name: str) -> dict[str, str]:
    headers = {}
    for line in filter(str.strip, os.environ.get(name, "").replace("\\n", "\n").splitlines()):
        match = re.fullmatch(r"\s*([\w-]+)\s*:\s*([ -~]*?)\s*", line, re.ASCII)
        if not match:
            raise BadInput(f"{name} must hold one `Name: value` header a line")
        headers[match[1].lower()] = match[2]
    return headers


def _choose(provider: str, custom: str, default: str, key: str, names: str) -> str:
    """A provider's own address needs a key. Another server may do without."""
    own = not custom or urlsplit(custom).hostname == urlsplit(default).hostname
    if own and not key:
        raise BadInput(f"the provider {provider} needs a key: set {names} for another server")
    return custom or default


def find_openai() -> Upstream:
    key, custom = variable("OPENAI_API_KEY"), address_in("OPENAI_BASE_URL", "OPENAI_API_BASE")
    address = _choose(
        "openai", custom, "https://api.openai.com/v1", key, "OPENAI_API_KEY, or OPENAI_BASE_URL"
    )
    headers = {
        "authorization": bearer(key),
        "openai-organization": variable("OPENAI_ORG_ID"),
        "openai-project": variable("OPENAI_PROJECT_ID"),
    }
    return Upstream("openai", address, headers)


def find_anthropic() -> Upstream:
    key, token = variable("ANTHROPIC_API_KEY"), variable("ANTHROPIC_AUTH_TOKEN")
    custom, names = address_in("ANTHROPIC_BASE_URL"), "ANTHROPIC_API_KEY, or ANTHROPIC_BASE_URL"
    address = _choose("anthropic", custom, "https://api.anthropic.com", key or token, names)
    return _Anthropic("anthropic", address, {"x-api-key": key, "authorization": bearer(token)})


def find_gemini() -> Upstream:
    key, custom = variable("GEMINI_API_KEY", "GOOGLE_API_KEY"), address_in("GOOGLE_GEMINI_BASE_URL")
    names = "GEMINI_API_KEY, or GOOGLE_GEMINI_BASE_URL"
    address = _choose("gemini", custom, "https://generativelanguage.googleapis.com", key, names)
    return _Gemini("gemini", address, {"x-goog-api-key": key})


def find_azure() -> Upstream:
    address = address_in("AZURE_OPENAI_ENDPOINT")
    if not address:
        raise BadInput(
            "the provider azure needs AZURE_OPENAI_ENDPOINT, such as https://NAME.openai.azure.com"
        )
    key, token = variable("AZURE_OPENAI_API_KEY"), variable("AZURE_OPENAI_AD_TOKEN")
    if not key and not token and (urlsplit(address).hostname or "").endswith(".azure.com"):
        raise BadInput("the provider azure needs a key: set AZURE_OPENAI_API_KEY or AZURE_OPENAI_AD_TOKEN")
    version = variable("AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION")
    return _Azure(address, {"authorization": bearer(token)} if token else {"api-key": key}, version)
