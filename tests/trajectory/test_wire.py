import json

import pytest

from envopt.core.values import Usage
from envopt.trajectory.model import ToolCall, Turn
from envopt.trajectory.wire import chat, messages, responses
from envopt.trajectory.wire.recorder import Recorder

TOOLS = [{"type": "function", "function": {"name": "bash"}}]


def said(role, text):
    return {"role": role, "content": text}


def ran(call_id, result):
    call = {"id": call_id, "function": {"name": "bash", "arguments": "{}"}}
    return [{"role": "assistant", "tool_calls": [call]}, said("tool", result) | {"tool_call_id": call_id}]


def runs(call_id):
    return Turn(source="agent", tool_calls=[ToolCall(id=call_id, name="bash", arguments={})])


def answers(text):
    return Turn(source="agent", message=text)


def record(*exchanges):
    recorder = Recorder()
    for history, tools, reply in exchanges:
        recorder.add(chat.read_request({"messages": history, "tools": tools}), reply)
    trajectory = recorder.trajectory("test")
    assert len(trajectory.calls()) == len(exchanges)
    return trajectory


def outline(trajectory):
    return [turn.message or turn.tool_calls[0].result for turn in trajectory.turns]


def test_side_calls_and_interleaved_subagents_are_separate_conversations():
    main, one, two = ([said("system", "rules"), said("user", task)] for task in ("main", "one", "two"))
    trajectory = record(
        ([said("user", "name this")], [], answers("A title")),
        (main, TOOLS, runs("m")),
        (one, TOOLS, runs("a")),
        (two, TOOLS, runs("b")),
        (one + ran("a", "first"), TOOLS, answers("Done")),
        (two + ran("b", "second"), TOOLS, answers("Done")),
        (main + ran("m", "both done"), TOOLS, answers("Done")),
    )
    assert outline(trajectory) == ["rules", "main", "both done", "Done"]
    assert [outline(subagent) for subagent in trajectory.subagents] == [
        ["rules", "one", "first", "Done"],
        ["rules", "two", "second", "Done"],
        ["name this", "A title"],
    ]


def test_a_conversation_goes_on_when_its_harness_rewrites_the_past():
    task = said("user", "task")
    trajectory = record(
        ([said("system", "Monday"), task], TOOLS, runs("a")),
        ([said("system", "Monday"), task, *ran("a", "long")], TOOLS, runs("b")),
        (
            [said("system", "Tuesday"), task, *ran("a", "[trimmed]"), *ran("b", "short")],
            TOOLS,
            answers("Done"),
        ),
    )
    assert outline(trajectory) == ["Monday", "task", "long", "short", "Done"]


def test_a_reply_that_the_harness_dropped_is_kept():
    trajectory = record(
        ([said("user", "task")], TOOLS, answers("malformed")),
        ([said("user", "task"), said("user", "try again")], TOOLS, answers("Done")),
    )
    assert outline(trajectory) == ["task", "malformed", "try again", "Done"]


def test_copied_history_is_context_and_not_calls():
    trajectory = record(([said("user", "task"), *ran("a", "copied")], TOOLS, answers("Done")))
    assert trajectory.turns[1].source == "user" and "copied" in trajectory.turns[1].message


def test_a_stored_response_is_continued():
    recorder = Recorder()
    recorder.add(responses.read_request({"instructions": "rules", "input": "task"}), runs("a"), "resp_1")
    output = {"type": "function_call_output", "call_id": "a", "output": "result"}
    body = {"instructions": "rules", "previous_response_id": "resp_1", "input": [output]}
    recorder.add(responses.read_request(body), answers("Done"), "resp_2")
    assert outline(recorder.trajectory("test")) == ["rules", "task", "result", "Done"]


def test_codex_code_mode(shared_data):
    shapes = (shared_data / "transcripts/clis/codex/default_model/request_shapes.jsonl").read_text()
    prompt = responses.read_request(json.loads(shapes.splitlines()[-1])["body"])
    [call] = prompt.turns[-1].tool_calls
    assert call.name == "exec" and "tools.exec_command" in call.arguments["input"] and call.result
    assert {"exec", "spawn_agent"} <= {tool["function"]["name"] for tool in prompt.tools}


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (
            {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": None},
            Usage(input=100, output=5),
        ),
        ({"prompt_tokens": 100, "prompt_cache_hit_tokens": 60}, Usage(input=40, cache_read=60)),
        ({"prompt_tokens": 100, "cached_tokens": 60}, Usage(input=40, cache_read=60)),
        (
            {"prompt_tokens": 100, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30},
            Usage(input=10, cache_read=60, cache_write=30),
        ),
        (
            {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 125},
            Usage(input=100, output=25, reasoning=20),
        ),
    ],
)
def test_the_usage_of_servers_that_imitate_openai(usage, expected):
    assert chat.read_bill({"usage": usage}).usage == expected


def test_running_counts_are_no_bill_until_the_reply_ends():
    body, usage = {}, {"prompt_tokens": 9, "completion_tokens": 1}
    chat.fold(body, {"choices": [{"delta": {"content": "a"}}], "usage": usage})
    assert chat.read_bill(body) is None
    chat.fold(body, {"choices": [{"finish_reason": "stop"}], "usage": usage | {"completion_tokens": 4}})
    assert chat.read_bill(body).usage == Usage(input=9, output=4)


def test_compaction_and_searches_at_the_provider_are_billed():
    own = {"input_tokens": 20, "output_tokens": 2}
    iterations = [{"type": "compaction", "input_tokens": 900, "output_tokens": 30}, own | {"type": "message"}]
    usage = own | {"iterations": iterations, "server_tool_use": {"web_search_requests": 3}}
    bill = messages.read_bill({"usage": usage})
    assert (bill.usage, bill.searches) == (Usage(input=920, output=32), 3)


def test_counts_that_come_before_the_reply_or_as_zeros_after_it_are_no_bill():
    body = {}
    chat.fold(body, {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 0}})
    chat.fold(body, {"choices": [{"delta": {"content": "a"}}]})
    assert chat.read_bill(body) is None
    chat.fold(body, {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 4}})
    chat.fold(body, {"choices": [], "usage": {"prompt_tokens": 0, "completion_tokens": 0}})
    assert chat.read_bill(body).usage == Usage(input=9, output=4)


def test_zeros_in_a_streams_last_counts_keep_the_hour_and_drop_the_placeholder():
    body, usage = {}, {"input_tokens": 9, "cache_creation": {"ephemeral_1h_input_tokens": 20}}
    messages.fold(body, {"type": "message_start", "message": {"usage": usage | {"output_tokens": 1}}})
    zeros = {"input_tokens": 0, "cache_creation": {"ephemeral_1h_input_tokens": 0}, "output_tokens": 0}
    messages.fold(body, {"type": "message_delta", "usage": zeros})
    assert messages.read_bill(body).usage == Usage(input=9, cache_write=20, cache_write_1h=20)
