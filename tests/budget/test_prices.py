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
    with pytest.raises(BadInput, match="--price unheard-of=IN,OUT"):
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
