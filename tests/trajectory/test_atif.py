import json

import atif
import pytest

from envopt.core.errors import BadInput
from envopt.core.values import Usage
from envopt.trajectory.atif import from_atif, to_atif
from envopt.trajectory.model import ToolCall, Trajectory, Turn

USAGE = Usage(input=100, cache_read=800, cache_write=300, cache_write_1h=50, output=30, reasoning=10)


def sample(**fields):
    calls = [
        ToolCall(id="a", name="bash", arguments={"command": "ls"}, result="no such file", failed=True),
        ToolCall(id="b", name="bash", arguments={}),
    ]
    turns = [
        Turn(source="system", message="Rules"),
        Turn(source="user", message="Task", timestamp="2026-01-01T00:00:00+00:00"),
        Turn(source="agent", reasoning="Hm", tool_calls=calls, model="m", usage=USAGE, cost_usd=0.25),
    ]
    return Trajectory(harness="shell", model="m", turns=turns, **fields)


@pytest.mark.parametrize(
    "trajectory",
    [
        Trajectory(harness="shell"),
        sample(task="Task", guide="Guide", brief="Brief", session_id="s"),
        sample(subagents=[sample(subagents=[sample()]), sample()]),
    ],
)
def test_it_is_valid_and_comes_back_whole(trajectory):
    document = json.loads(json.dumps(to_atif(trajectory)))
    atif.Trajectory.model_validate(document)
    assert from_atif(document) == trajectory


def test_totals_include_subagents_and_unknown_is_left_out():
    totals = to_atif(sample(subagents=[sample()]))["final_metrics"]
    assert (totals["total_prompt_tokens"], totals["total_cached_tokens"], totals["total_cost_usd"]) == (
        2400,
        1600,
        0.5,
    )
    unmetered = Trajectory(harness="probe", turns=[Turn(source="agent")])
    assert to_atif(sample(subagents=[unmetered]))["final_metrics"] == {"total_steps": 3}


def test_what_other_writers_do():
    metrics = {"prompt_tokens": 1200, "cached_tokens": 800, "extra": {"cache_write_input_tokens": 300}}
    parts = [{"type": "text", "text": "Look"}, {"type": "image", "source": {"path": "a.png"}}]
    steps = [
        {"source": "agent", "message": "Earlier", "metrics": metrics, "is_copied_context": True},
        {
            "source": "agent",
            "message": parts,
            "metrics": metrics,
            "observation": {"results": [{"content": "seen"}]},
        },
    ]
    trajectory = from_atif({"agent": {"name": "other"}, "steps": steps})
    [call] = trajectory.calls()
    assert (call.usage, call.cost_usd) == (Usage(input=100, cache_read=800, cache_write=300), None)
    assert [turn.message for turn in trajectory.turns] == ["Earlier", "Look\n[image]", "seen"]


@pytest.mark.parametrize("document", [{}, {"steps": [{"source": "nobody"}]}])
def test_something_else_is_bad_input(document):
    with pytest.raises(BadInput, match="ATIF"):
        from_atif(document)
