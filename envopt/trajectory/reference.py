"""Reference cost: what a transcript would cost at typical cache-aware prices, in input tokens."""

import json
from collections.abc import Iterator

from envopt.core.values import Usage
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.trajectory.tokens import TokenCounter

CACHED, NEW, OUTPUT = 0.1, 1.25, 5.0
"""The price of a token already in context, of new input, and of output."""

CALL_TOKENS = 30
"""Output of every model call on top of what the transcript shows."""


def reference_cost(trajectory: Trajectory, counter: TokenCounter) -> float:
    """The cost of every model call, subagents' included."""
    return price(reference_usage(trajectory, counter))


def price(usage: Usage) -> float:
    return CACHED * usage.cache_read + NEW * (usage.input + usage.cache_write) + OUTPUT * usage.output


def reference_usage(trajectory: Trajectory, counter: TokenCounter) -> Usage:
    """The tokens behind the reference cost. New input stands in `cache_write`."""
    usage = sum(_calls(trajectory, counter), Usage())
    return sum((reference_usage(subagent, counter) for subagent in trajectory.subagents), usage)


def call_text(call: ToolCall) -> str:
    """What the model wrote to make a tool call: its one argument (a command), or all of them as JSON."""
    values = list(call.arguments.values())
    if len(values) == 1 and isinstance(values[0], str):
        return values[0]
    return json.dumps(call.arguments, ensure_ascii=False) if values else ""


def _calls(trajectory: Trajectory, counter: TokenCounter) -> Iterator[Usage]:
    listed = counter.count(trajectory.tool_list)
    context, new = trajectory.harness_tokens + listed, -listed
    for turn in trajectory.turns:
        if turn.source == "user":
            new += counter.count(turn.message)
        elif turn.source == "agent":
            output = _output_tokens(turn, counter)
            yield Usage(cache_read=context, cache_write=new, output=output)
            context += new
            # A provider bills the model's own output again, as new input of the next call.
            new = output + sum(counter.count(call.result or "") for call in turn.tool_calls)


def _output_tokens(turn: Turn, counter: TokenCounter) -> int:
    written = [turn.message, turn.reasoning, *map(call_text, turn.tool_calls)]
    return CALL_TOKENS + sum(map(counter.count, written))
