"""What tokens cost: the user's `--price` entries first, then the table in genai-prices."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from envopt.core.errors import BadInput
from envopt.core.values import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

PRICE_SYNTAX = "MODEL=IN,OUT[,CACHE_READ[,CACHE_WRITE]]"
_TABLE_NAMES = {"gemini": "google", "bedrock": "aws"}
_PROVIDERS = ("openai", "anthropic", "gemini", "azure", "bedrock")

# What providers that charge for cache writes ask, as a multiple of the input price.
_WRITE_PREMIUM = 1.25
_HOUR_PREMIUM = 2.0


@dataclass(frozen=True)
class Rates:
    """Dollars a million tokens, at one price tier."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    search_usd: float = 0.0
    """One web search that the provider runs."""
    request_usd: float = 0.0

    def cost(self, usage: Usage, searches: int = 0) -> float:
        millionths = (
            usage.input * self.input
            + usage.cache_read * self.cache_read
            + (usage.cache_write - usage.cache_write_1h) * self.cache_write
            + usage.cache_write_1h * self.cache_write_1h
            + usage.output * self.output
        )
        return millionths / 1e6 + searches * self.search_usd + self.request_usd


class Prices:
    """Wherever a method takes `provider`, it is a provider's name or its API's address."""

    def __init__(self, overrides: Iterable[str] = ()) -> None:
        self._overrides = dict(_read_override(text) for text in overrides)
        self._listings: dict[tuple[str, str | None], ModelInfo | None] = {}
        for name, price in self._overrides.items():
            if isinstance(price, str) and self.rates(name) is None:
                raise BadInput(f"--price {name}={price}: {price!r} has no known price; write {PRICE_SYNTAX}")

    def cost(self, model: str, usage: Usage, provider: str | None = None) -> float | None:
        """Dollars for one call (the tier depends on a call's size), or None if the model has no price."""
        rates = self.rates(model, provider, usage.prompt)
        return rates.cost(usage) if rates else None

    def require(self, model: str, provider: str | None = None) -> None:
        if self.rates(model, provider) is None:
            raise BadInput(
                f"the model {model!r} has no known price: add --price {model}=IN,OUT in dollars a million "
                f"tokens (0,0 if it is free), or --price {model}=MODEL if it is a deployment of a known model"
            )

    def rates(
        self,
        model: str,
        provider: str | None = None,
        prompt_tokens: int = 0,
        service: Mapping[str, str] | None = None,
    ) -> Rates | None:
        """`service` is how the call is served, such as `{"service_tier": "priority"}`."""
        price = self._override(model)
        if isinstance(price, Rates):
            return price
        listing = self._listing(price, provider)
        if listing is None:
            return None
        return _rates_at(listing.get_prices(datetime.now(UTC), dict(service or {})), prompt_tokens)

    def context_window(self, model: str, provider: str | None = None) -> int | None:
        price = self._override(model)
        listing = self._listing(price if isinstance(price, str) else model, provider)
        return listing.context_window if listing else None

    def _override(self, model: str) -> Rates | str:
        """The user's rates for a model, or else the name to look up."""
        name = _plain_name(model)
        price = self._overrides.get(name, name)
        return self._overrides.get(price, price) if isinstance(price, str) else price

    def _listing(self, name: str, provider: str | None) -> "ModelInfo | None":
        if (name, provider) not in self._listings:
            self._listings[name, provider] = _look_up(name, provider)
        return self._listings[name, provider]


def _plain_name(model: str) -> str:
    name = model.strip().lower()
    provider, slash, rest = name.partition("/")
    return rest if slash and provider in _PROVIDERS else name


def _read_override(text: str) -> tuple[str, Rates | str]:
    name, _, price = (part.strip() for part in text.rpartition("="))
    if name and price[:1].isalpha() and "," not in price:
        return _plain_name(name), _plain_name(price)
    try:
        numbers = [float(number.strip().removeprefix("$")) for number in price.split(",")]
    except ValueError:
        numbers = []
    if not name or not 2 <= len(numbers) <= 4 or not all(0 <= number < math.inf for number in numbers):
        raise BadInput(f"--price {text!r}: write {PRICE_SYNTAX} in dollars a million tokens, none below 0")
    fresh, output = numbers[:2]
    read = numbers[2] if len(numbers) > 2 else fresh
    write = numbers[3] if len(numbers) > 3 else fresh * _WRITE_PREMIUM
    return _plain_name(name), Rates(fresh, output, read, write, max(write, fresh * _HOUR_PREMIUM))


def _look_up(name: str, provider: str | None) -> "ModelInfo | None":
    """The price that this provider lists for the model; failing that, its maker's."""
    from genai_prices.data_snapshot import get_snapshot

    attempts: list[tuple[str, str | None, str | None]] = []
    if provider and "://" in provider:
        attempts += [(known_as, None, provider) for known_as in (name, *(f"{p}/{name}" for p in _PROVIDERS))]
    elif provider:
        attempts.append((name, _TABLE_NAMES.get(provider, provider), None))
    if "anthropic." in name:
        attempts.append((name, "aws", None))
    attempts.append((name.removeprefix("models/"), None, None))
    for known_as, provider_id, address in attempts:
        with suppress(LookupError):
            return get_snapshot().find_provider_model(known_as, None, provider_id, address)[1]
    return None


def _rates_at(price: "ModelPrice", prompt_tokens: int) -> Rates | None:
    from genai_prices.types import calc_unit_price

    def rate(key: str, otherwise: float = 0.0) -> float:
        listed = vars(price).get(key)
        return otherwise if listed is None else float(calc_unit_price(listed, 1, prompt_tokens, 1))

    # A free model lists no price at all; one that is sold by the hour or the page lists other units.
    if vars(price).get("input_mtok") is None and any(vars(price).values()):
        return None
    fresh = rate("input_mtok")
    write = rate("cache_write_mtok", fresh)
    return Rates(
        input=fresh,
        output=rate("output_mtok"),
        cache_read=rate("cache_read_mtok", fresh),
        cache_write=write,
        cache_write_1h=rate("cache_write_1h_mtok", max(write, fresh * _HOUR_PREMIUM)),
        search_usd=rate("web_searches_kcount") / 1000,
        request_usd=rate("requests_kcount") / 1000,
    )
