"""What tokens cost: the user's `--price` entries first, then the table in genai-prices."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from envopt.core.errors import BadInput
from envopt.core.values import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

PRICE_SYNTAX = "MODEL=IN,OUT[,CACHE_READ[,CACHE_WRITE]]"
_TABLE_NAMES = {"gemini": "google", "bedrock": "aws", "vertex": "google"}
_PROVIDERS = ("openai", "anthropic", "gemini", "azure", "bedrock", "vertex")

# What providers that charge for cache writes ask, as a multiple of the input price.
_WRITE_PREMIUM = 1.25
_HOUR_PREMIUM = 2.0
# OpenAI's list prices that the table lacks, as multiples of an ordinary cache write and of the standard tier.
_12_HOUR_PREMIUM = 2.0
_ULTRAFAST_PREMIUM = 6.0
_STANDARD_TIERS = ("auto", "default", "on_demand", "standard", "standard_only", "unspecified")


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

    def cost(self, usage: Usage, searches: int = 0, cache_write_12h: int = 0) -> float:
        millionths = (
            usage.input * self.input
            + usage.cache_read * self.cache_read
            + (usage.cache_write - usage.cache_write_1h) * self.cache_write
            + usage.cache_write_1h * self.cache_write_1h
            + cache_write_12h * self.cache_write * (_12_HOUR_PREMIUM - 1)
            + usage.output * self.output
        )
        return millionths / 1e6 + searches * self.search_usd + self.request_usd

    def times(self, factor: float) -> "Rates":
        """Fees stay as they are."""
        buckets = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
        return replace(self, **{bucket: getattr(self, bucket) * factor for bucket in buckets})


class Prices:
    """Wherever a method takes `provider`, it is a provider's name or its API's address.

    `service` is how a call is served, such as `{"service_tier": "priority"}`.
    """

    def __init__(self, overrides: Iterable[str] = ()) -> None:
        entries = dict(map(_read_entry, overrides))
        self._overrides = {name: _as_rates(price) for name, price in entries.items()}
        self._rates_given = {name: len(price) for name, price in entries.items() if isinstance(price, list)}
        self._found: dict[tuple[str, str | None], list[ModelInfo]] = {}
        for name, price in self._overrides.items():
            if isinstance(price, str) and self.rates(name) is None:
                raise BadInput(f"--price {name}={price}: {price!r} has no known price; write {PRICE_SYNTAX}")

    def cost(self, model: str, usage: Usage, provider: str | None = None) -> float | None:
        """Dollars for one call (the tier depends on a call's size), or None if the model has no price."""
        rates = self.rates(model, provider, usage.prompt)
        return rates.cost(usage) if rates else None

    def require(
        self,
        model: str,
        provider: str | None = None,
        prompt_tokens: int = 0,
        service: Mapping[str, str] | None = None,
    ) -> Rates:
        """Like `rates`, but an unknown price is BadInput."""
        if rates := self.rates(model, provider, prompt_tokens, service):
            return rates
        advice = "=IN,OUT,CACHE_READ,CACHE_WRITE in dollars a million tokens"
        if tier := "+".join(_special_tiers(service).values()):
            raise BadInput(
                f"the model {model!r} has no known price at the service tier {tier!r}: "
                f"add --price {model}@{tier}{advice}"
            )
        raise BadInput(
            f"the model {model!r} has no known price: add --price {model}{advice} (0,0 if it is free), "
            f"or --price {model}=MODEL if it is a deployment of a known model"
        )

    def rates(
        self,
        model: str,
        provider: str | None = None,
        prompt_tokens: int = 0,
        service: Mapping[str, str] | None = None,
    ) -> Rates | None:
        tiers = _special_tiers(service)
        if tiers and isinstance(own := self._override(f"{model}@{'+'.join(tiers.values())}"), Rates):
            return own
        price = self._override(model)
        if isinstance(price, str):
            for listing in self._listings(price, provider):
                if _lists_tiers(listing, tiers):
                    return _rates_at(listing.get_prices(datetime.now(UTC), tiers), prompt_tokens)
        elif not tiers or not (price.input or price.output):
            return price
        if tiers == {"service_tier": "ultrafast"} and (rates := self.rates(model, provider, prompt_tokens)):
            return rates.times(_ULTRAFAST_PREMIUM)
        return None

    def context_window(self, model: str, provider: str | None = None) -> int | None:
        listings = self._listings(self.known_as(model), provider)
        return listings[0].context_window if listings else None

    def known_as(self, model: str) -> str:
        """The model that a deployment's name stands for, or else its own name."""
        name = _plain_name(model)
        alias = self._overrides.get(name)
        return alias if isinstance(alias, str) else name

    def guesses_cache_rates(self, model: str, usage: Usage) -> bool:
        """Some of this usage is cache traffic whose rate the model's `--price` leaves out."""
        price, given = self._override(model), self._rates_given.get(self.known_as(model), 4)
        needed = 4 if usage.cache_write else 3 if usage.cache_read else 2
        return isinstance(price, Rates) and price.input > 0 and given < needed

    def _override(self, model: str) -> Rates | str:
        """The user's rates for a model, or else the name to look up."""
        name = self.known_as(model)
        return self._overrides.get(name, name)

    def _listings(self, name: str, provider: str | None) -> "list[ModelInfo]":
        if (name, provider) not in self._found:
            self._found[name, provider] = _look_up(name, provider)
        return self._found[name, provider]


def _special_tiers(service: Mapping[str, str] | None) -> dict[str, str]:
    return {name: tier for name, tier in (service or {}).items() if tier not in _STANDARD_TIERS}


def _lists_tiers(listing: "ModelInfo", tiers: dict[str, str]) -> bool:
    """The table itself would give the standard price for a tier that it lacks."""
    variants = listing.price_variants or ()
    return all(any(variant.when.get(name) == tier for variant in variants) for name, tier in tiers.items())


def _plain_name(model: str) -> str:
    name = model.strip().lower()
    provider, slash, rest = name.partition("/")
    return rest if slash and provider in _PROVIDERS else name


def _read_entry(text: str) -> tuple[str, list[float] | str]:
    """A model's name, and its rates or the model that it is priced as."""
    name, _, price = (part.strip() for part in text.rpartition("="))
    if name and price[:1].isalpha() and "," not in price:
        return _plain_name(name), _plain_name(price)
    try:
        numbers = [float(number.strip().removeprefix("$")) for number in price.split(",")]
    except ValueError:
        numbers = []
    if not name or not 2 <= len(numbers) <= 4 or not all(0 <= number < math.inf for number in numbers):
        raise BadInput(f"--price {text!r}: write {PRICE_SYNTAX} in dollars a million tokens, none below 0")
    return _plain_name(name), numbers


def _as_rates(price: list[float] | str) -> Rates | str:
    if isinstance(price, str):
        return price
    fresh, output = price[:2]
    read = price[2] if len(price) > 2 else fresh
    write = price[3] if len(price) > 3 else fresh * _WRITE_PREMIUM
    return Rates(fresh, output, read, write, max(write, fresh * _HOUR_PREMIUM))


def _look_up(name: str, provider: str | None) -> "list[ModelInfo]":
    """The prices that this provider lists for the model, and then its maker's."""
    from genai_prices.data_snapshot import get_snapshot

    attempts: list[tuple[str, str | None, str | None]] = []
    if provider and "://" in provider:
        attempts += [(known_as, None, provider) for known_as in (name, *(f"{p}/{name}" for p in _PROVIDERS))]
    elif provider:
        attempts.append((name, _TABLE_NAMES.get(provider, provider), None))
    if "anthropic." in name:
        attempts.append((name, "aws", None))
    attempts.append((name.removeprefix("models/"), None, None))
    listings = []
    for known_as, provider_id, address in attempts:
        with suppress(LookupError):
            listings.append(get_snapshot().find_provider_model(known_as, None, provider_id, address)[1])
    return listings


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
