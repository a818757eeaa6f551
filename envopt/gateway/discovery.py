"""Finding a provider's address and key by its name."""

from pkgutil import resolve_name

from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.gateway.upstreams import Upstream

_FINDERS = {
    "openai": "envopt.gateway.upstreams:find_openai",
    "anthropic": "envopt.gateway.upstreams:find_anthropic",
    "gemini": "envopt.gateway.upstreams:find_gemini",
    "azure": "envopt.gateway.upstreams:find_azure",
    "bedrock": "envopt.gateway.bedrock:Bedrock",
    "vertex": "envopt.gateway.vertex:Vertex",
}
"""Imported when needed: the last two need libraries that are extras, and large."""


def find_upstream(provider: str) -> Upstream:
    """From the environment. Raises BadInput if the provider is unknown, or its key or address is missing."""
    if provider not in _FINDERS:
        raise BadInput(f"{provider!r} is not among the providers: {', '.join(_FINDERS)}")
    upstream: Upstream = resolve_name(_FINDERS[provider])()
    return upstream


def require_model(provider: str, model: str, prices: Prices) -> None:
    """Raise BadInput unless the model can be called and priced. It calls no model."""
    prices.require(model, find_upstream(provider).price_source)
