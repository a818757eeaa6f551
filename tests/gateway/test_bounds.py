import pytest

from envopt.core.errors import BadInput
from envopt.core.values import Usage
from envopt.gateway.bounds import PromptSizes
from envopt.gateway.calls import Call, find_endpoint
from tests.gateway.callers import PROVIDERS, request


def make_call(protocol, *arguments, fields=None, **options):
    path, body = request(protocol, *arguments, **options)
    return Call(find_endpoint(path.partition("?")[0]), body | (fields or {}))


@pytest.mark.parametrize("protocol", PROVIDERS)
def test_a_byte_may_be_a_token_until_the_provider_has_counted_it(protocol):
    sizes, first = PromptSizes(), make_call(protocol, "語" * 20_000)
    bound = sizes.bound(first)
    assert 60_000 < bound.tokens < 62_000
    sizes.learn(first, bound, Usage(input=15_000, output=100), None)
    assert 20_100 < sizes.bound(make_call(protocol, "語" * 20_000, result="y" * 5000)).tokens < 22_000
    assert sizes.bound(make_call(protocol, "話" * 20_000)).tokens > 60_000


def test_a_repeated_message_is_counted_each_time():
    sizes, message = PromptSizes(), {"role": "user", "content": "x" * 10_000}
    first = make_call("chat", fields={"messages": [message]})
    sizes.learn(first, sizes.bound(first), Usage(input=2500), None)
    assert sizes.bound(make_call("chat", fields={"messages": [message] * 3})).tokens > 22_500


@pytest.mark.parametrize("size", [10, 2_000_000])
def test_an_image_counts_by_its_most_pixels_and_not_its_bytes(size):
    image = {"type": "image", "source": {"type": "base64", "data": "A" * size}}
    result = {"role": "user", "content": [{"type": "tool_result", "content": [image, image]}]}
    assert 16_000 < PromptSizes().bound(make_call("messages", fields={"messages": [result]})).tokens < 18_000


def test_a_stored_response_counts_in_full():
    sizes, first = PromptSizes(), make_call("responses")
    sizes.learn(first, sizes.bound(first), Usage(input=70_000, output=5000), "resp_1")
    assert (
        75_000
        < sizes.bound(make_call("responses", fields={"previous_response_id": "resp_1"})).tokens
        < 78_000
    )
    assert sizes.bound(make_call("responses", fields={"previous_response_id": "resp_9"})).open_ended


@pytest.mark.parametrize(
    ("protocol", "fields", "most", "sent"),
    [
        ("chat", {}, 2000, {"max_tokens": 2000}),
        ("chat", {"model": "gpt-5.5"}, 2000, {"max_completion_tokens": 2000}),
        ("chat", {"max_tokens": 100, "n": 3}, 300, {"max_tokens": 100}),
        (
            "chat",
            {"max_tokens": -1, "max_completion_tokens": 9999},
            2000,
            {"max_tokens": 2000, "max_completion_tokens": 2000},
        ),
        ("responses", {"max_output_tokens": None}, 2000, {"max_output_tokens": 2000}),
        ("messages", {"thinking": {"budget_tokens": 31999}}, 2000, {"thinking": {"budget_tokens": 1500}}),
        (
            "gemini",
            {"generation_config": {"max_output_tokens": 9999, "candidate_count": 2}},
            4000,
            {"generationConfig": {"maxOutputTokens": 2000, "candidateCount": 2}},
        ),
        ("gemini", {"generationConfig": {"thinkingConfig": {"thinkingBudget": 500}}}, 2500, {}),
    ],
)
def test_the_limit_on_output_holds_for_every_way_of_asking(protocol, fields, most, sent):
    call = make_call(protocol, fields=fields)
    assert call.limit_output(2000, is_openai=False) == most
    assert {name: call.body[name] for name in sent} == sent


def test_thinking_is_dropped_where_the_limit_leaves_no_room_for_it():
    call = make_call("messages", fields={"thinking": {"type": "enabled", "budget_tokens": 4000}})
    call.limit_output(1000, is_openai=False)
    assert "thinking" not in call.body


@pytest.mark.parametrize("fields", [{"n": "many"}, {"max_tokens": float("inf")}])
def test_a_count_that_is_no_number_is_refused(fields):
    with pytest.raises(BadInput, match="must be a number"):
        make_call("chat", fields=fields).limit_output(100, is_openai=False)
