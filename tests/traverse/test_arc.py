import json
import subprocess

import pytest

from envopt.core.errors import BadInput
from envopt.traverse.choices import choose_environment
from envopt.traverse.contract import InvalidAction, Setting
from envopt.traverse.environments import arc as adapter
from envopt.traverse.metrics import rhae
from tests.model_server import in_turn
from tests.traverse.scripts import move

LEFT, RIGHT = "ACTION3", "ACTION4"

TOOLKIT_SCORE = """
import json, sys
from arc_agi import EnvironmentScoreCalculator
for human, agent in json.load(sys.stdin):
    game = EnvironmentScoreCalculator()
    for n, baseline in enumerate(human):
        game.add_level(n + 1, n < len(agent), agent[n] if n < len(agent) else 0, baseline)
    print(game.to_score().score)
"""


async def test_frames_actions_and_the_cap_on_a_level(arc, tmp_path, monkeypatch):
    monkeypatch.setattr(adapter, "ACTIONS_A_LEVEL", 3)
    choice = choose_environment(arc)
    game = choice.kind(Setting(choice.parsed_options(), choice.games[0], 0, tmp_path))
    try:
        files = (await game.start()).observation.files
        assert files["final.txt"].splitlines()[0] == "9" * 8 + "0" * 8 + "E" * 8 + "0" * 40
        assert len(files["final.txt"].splitlines()) == 64
        assert files["final.png"].startswith(b"\x89PNG")
        for bad in ({"id": "ACTION1"}, {"id": "ACTION6"}, {"id": "ACTION6", "data": {"x": 64, "y": 0}}):
            with pytest.raises(InvalidAction):
                await game.move(bad)
        won = await game.move({"id": "ACTION6", "data": {"x": 16, "y": 0}})
        assert {"intermediate_00.txt", "intermediate_00.png", "final.txt"} <= set(won.files)
        # Left to itself, the toolkit would take a reset at the start of a level for a new game.
        again = await game.move({"id": "RESET"})
        assert json.loads(again.files["metadata.txt"])["levels_completed"] == 1
        assert (await game.move({"id": LEFT})).needs_reset
        with pytest.raises(InvalidAction, match="GAME_OVER"):
            await game.move({"id": RIGHT})
        assert (await game.move({"id": "RESET"})).terminal
        assert (game.score().solved, game.score().value) == (False, pytest.approx(100 / 3))
    finally:
        await game.stop()


@pytest.mark.isolation
def test_a_game_is_won_after_a_controlled_reset(arc, play):
    script = in_turn(move(RIGHT, RIGHT, RIGHT, LEFT, LEFT), "GAME_OVER.", move(RIGHT, RIGHT, RIGHT), "Won.")
    [episode] = play(script, arc, variants=["controlled-reset"]).episodes
    assert (episode.game, episode.solved, episode.transitions) == ("walk-v1", True, ("begin", "reset"))
    assert episode.details["level_actions"] == [2, 7]
    assert episode.score == pytest.approx(100 * (1 + 2 * 9 / 49) / 3)
    assert [round(score) for _, score in episode.curve] == [33, 46]


def test_rhae_agrees_with_the_toolkit(arc, tmp_path):
    cases = [
        ([9, 20, 31], agent[:done]) for agent in ([3, 50, 31], [40, 19, 2], [1, 1, 1]) for done in range(4)
    ]
    command = [choose_environment(arc).options["python"], "-c", TOOLKIT_SCORE]
    printed = subprocess.check_output(command, input=json.dumps(cases), text=True, cwd=tmp_path)
    assert [rhae(*case) for case in cases] == pytest.approx(list(map(float, printed.split())))


def test_a_missing_game_is_not_fetched_unasked(arc):
    with pytest.raises(BadInput, match="download=true"):
        choose_environment(f"{arc},game=zz99")


def test_a_python_without_the_toolkit_is_bad_input():
    with pytest.raises(BadInput, match="does not have the ARC-AGI-3 toolkit"):
        choose_environment("arc:python=/no/such/python")
