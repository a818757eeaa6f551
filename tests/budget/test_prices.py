import genai_prices
import pytest

from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.core.values import Usage

MILLION = 1_000_000


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-haiku-4-5", "gpt-5.5", "gemini-2.5-pro"])
@pytest.mark.parametrize("fresh", [1000, 400_000])
def test_listed_prices_and_their_tiers_equal_the_librarys(model, fresh):
    hour = 200 if "claude" in model else 0
    usage = Usage(input=fresh, cache_read=5000, cache_write=700, cache_write_1h=hour, output=300)
    theirs = genai_prices.Usage(
        input_tokens=usage.prompt,
        cache_read_tokens=5000,
        cache_write_tokens=700,
        cache_write_1h_tokens=hour,
        output_tokens=300,
    )
    assert Prices().cost(model, usage) == pytest.approx(
        float(genai_prices.calc_price(theirs, model).total_price)
    )


def test_an_override_wins_and_has_defaults_for_the_cache():
    prices = Prices(["GPT-5.5 = 2, 10", "openai/full=$2,10,0.5,3"])
    buckets = [Usage(**{bucket: MILLION}) for bucket in ("input", "output", "cache_read", "cache_write")]
    buckets.append(Usage(cache_write=MILLION, cache_write_1h=MILLION))
    assert [prices.cost("gpt-5.5", usage) for usage in buckets] == [2, 10, 2, 2.5, 4]
    assert [prices.cost("full", usage) for usage in buckets] == [2, 10, 0.5, 3, 4]


def test_free_is_not_unpriced():
    prices, usage = Prices(["local=0,0"]), Usage(input=10, output=10)
    prices.require("local")
    assert prices.cost("local", usage) == 0
    assert prices.cost("meta-llama/llama-3.3-70b-instruct:free", usage, "https://openrouter.ai/api/v1") == 0
    assert prices.cost("unheard-of", usage) is None
    assert prices.cost("whisper-1", usage, "openai") is None
    with pytest.raises(BadInput, match="--price unheard-of=IN,OUT,CACHE_READ,CACHE_WRITE "):
        prices.require("unheard-of")


def test_deployment_names_map_to_prices():
    prices, usage = Prices(["prod-east=gpt-4o", "alias=own", "own=1,2"]), Usage(input=MILLION)
    assert prices.cost("prod-east", usage, "azure") == prices.cost("gpt-4o", usage) > 0
    assert prices.cost("alias", usage) == 1


def test_a_resellers_own_price_comes_before_the_makers():
    prices, usage = Prices(), Usage(input=1000)
    maker = prices.cost("claude-sonnet-4-6", usage)
    assert prices.cost("us.anthropic.claude-sonnet-4-6", usage, "bedrock") == pytest.approx(1.1 * maker)
    assert prices.cost("claude-sonnet-4-6", usage, "http://127.0.0.1:1/v1") == maker


@pytest.mark.parametrize(
    "text", ["", "m", "m=", "=1,2", "m=1", "m=1,2,3,4,5", "m=-1,2", "m=nan,1", "m=1,inf", "m=what"]
)
def test_a_bad_override_shows_the_syntax(text):
    with pytest.raises(BadInput, match="MODEL=IN,OUT"):
        Prices([text])


def test_a_tier_has_its_own_price_or_none():
    prices = Prices(["own=1,2", "own@scale=5,6", "local=0,0"])

    def rate(model, tier):
        rates = prices.rates(model, "openai", 0, {"service_tier": tier})
        return rates and (rates.input, rates.output)

    assert rate("gpt-6-astra", "default") == rate("gpt-6-astra", "auto") == (10, 50)
    assert rate("gpt-6-astra", "ultrafast") == (60, 300)
    assert rate("gpt-6-astra", "flex") == (5, 25)
    assert rate("gpt-6-astra", "scale") is rate("own", "priority") is None
    assert (rate("own", "scale"), rate("local", "priority")) == ((5, 6), (0, 0))


@pytest.mark.parametrize(
    ("price", "usage", "guessed"),
    [
        ("m=3,15", Usage(cache_read=1), True),
        ("m=3,15", Usage(input=1), False),
        ("m=3,15,0.3", Usage(cache_read=1), False),
        ("m=3,15,0.3", Usage(cache_write=1), True),
        ("m=3,15,0.3,3.75", Usage(cache_write=1), False),
        ("m=0,0", Usage(cache_read=1), False),
        ("m=gpt-5.5", Usage(cache_read=1), False),
    ],
)
def test_cache_traffic_at_a_default_rate_is_known(price, usage, guessed):
    assert Prices([price]).guesses_cache_rates("m", usage) is guessed
