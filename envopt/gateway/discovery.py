"""Finding a provider's address and key by its name."""

from collections.abc import Callable

from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.gateway import upstreams
from envopt.gateway.bedrock import Bedrock
from envopt.gateway.upstreams import Upstream
from envopt.gateway.vertex import Vertex

_FINDERS: dict[str, Callable[[], Upstream]] = {
    "openai": upstreams.find_openai,
    "anthropic": upstreams.find_anthropic,
    "gemini": upstreams.find_gemini,
    "azure": upstreams.find_azure,
    "bedrock": Bedrock,
    "vertex": Vertex,
}


def find_upstream(provider: str) -> Upstream:
    """From the environment. Raises BadInput if the provider is unknown, or its key or address is missing."""
    if provider not in _FINDERS:
        raise BadInput(f"{provider!r} is not among the providers: {', '.join(_FINDERS)}")
    return _FINDERS[provider]()


def require_model(provider: str, model: str, prices: Prices) -> None:
    """Raise BadInput unless the model can be called and priced. It calls no model."""
    prices.require(model, find_upstream(provider).price_source)
