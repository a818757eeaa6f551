import os
from collections import defaultdict
from statistics import fmean

import pytest

from envopt.core.errors import BadInput
from envopt.trajectory import tokens
from envopt.trajectory.logs.read import Logs
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.trajectory.reference import reference_cost
from envopt.trajectory.tokens import ENCODING, ESTIMATE, TokenCounter, estimate_tokens, token_counter

CHARACTERS = TokenCounter("characters", len)


@pytest.mark.parametrize("content", [None, b"damaged"])
def test_without_an_intact_encoding_tokens_are_estimated(tmp_path, monkeypatch, content):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    if content:
        (tmp_path / tokens._FILE_NAME).write_bytes(content)
    assert token_counter().name == ESTIMATE
    assert len(os.listdir(tmp_path)) == bool(content)
    with pytest.raises(BadInput, match="doctor"):
        token_counter(ENCODING)


def test_an_unknown_counter_is_bad_input():
    with pytest.raises(BadInput, match="unknown token counter"):
        token_counter("words")


@pytest.mark.parametrize(
    ("text", "counted_by_o200k"),
    [
        ("The quarterly report is in the shared folder, next to last year's invoices.\n", 15),
        ("2024-03-01,North,1520.75,shipped\n", 16),
    ],
)
@pytest.mark.parametrize("repeats", [20, 5000])
def test_the_estimate_is_near_the_encoding(text, counted_by_o200k, repeats):
    assert estimate_tokens(text * repeats) == pytest.approx(counted_by_o200k * repeats, rel=0.2)


def test_any_text_can_be_estimated():
    assert estimate_tokens("") == 0
    assert all(estimate_tokens(text) >= 1 for text in (" ", "\ud800", "\0", "漢字"))


def test_reference_cost_follows_its_definition():
    call = ToolCall(id="1", name="bash", arguments={"command": "c" * 10}, result="r" * 200)
    turns = [
        Turn(source="system", message="s" * 5000),
        Turn(source="user", message="u" * 100),
        Turn(source="agent", tool_calls=[call]),
        Turn(source="agent", message="a" * 20),
    ]
    first = 0.1 * 1000 + 1.25 * 100 + 5 * 40
    second = 0.1 * 1100 + 1.25 * (40 + 200) + 5 * 50
    alone = Trajectory(harness="shell", turns=turns)
    assert reference_cost(alone, CHARACTERS) == pytest.approx(first + second)
    with_subagent = Trajectory(harness="shell", turns=turns, subagents=[alone])
    assert reference_cost(with_subagent, CHARACTERS) == pytest.approx(2 * (first + second))


def test_reference_cost_gives_the_first_trials_table(shared_data):
    counter, costs = TokenCounter("trial", lambda text: round(len(text) / 3.3)), defaultdict(list)
    for path in (shared_data / "transcripts" / "trials").iterdir():
        [logged] = Logs([path])
        costs[path.name[0], path.suffixes[0]].append(reference_cost(logged.trajectory, counter))
    assert sorted(round(fmean(arm), -1) for arm in costs.values()) == [6590, 7460, 8890, 8960, 13420]
