"""Agents that run inside the sandbox, with the scripted model behind them."""

import pytest

from envopt import api
from envopt.traverse import variants
from tests.model_server import in_turn
from tests.real_clis import AGENTS, PRICES, use_clis
from tests.traverse.scripts import move


@pytest.mark.clis
@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_a_real_cli_is_continued_across_several_returns_in_one_conversation(
    play, server, monkeypatch, harness
):
    use_clis(monkeypatch)
    script = in_turn(
        move("INC"), "First report.", "Second report.", move("INC"), "Third report.", move("INC"), "Won."
    )
    result = play(script, agent=AGENTS[harness], price=PRICES, variants=["stop-and-report"])
    [episode] = result.episodes
    assert (episode.solved, episode.transitions) == (True, ("begin", "continue", "remind", "continue"))
    last = server.requests[-1].text
    order = [
        variants.MAIN,
        "counter: 1",
        "First report.",
        "Second report.",
        variants.REMIND,
        "Third report.",
        "counter: 3",
    ]
    assert [last.index(text) for text in order] == sorted(last.index(text) for text in order)
    assert episode.cost == pytest.approx(server.cost_usd)


@pytest.mark.isolation
def test_a_program_that_is_killed_is_started_again(tmp_path):
    program = f"{move('INC').command}; test -e crashed || {{ touch crashed; kill -KILL $BASHPID; }}"
    [episode] = api.traverse("counter", agent="command", agent_command=program, out=tmp_path).episodes
    assert (episode.solved, episode.transitions) == (True, ("begin", "recover", "continue"))
