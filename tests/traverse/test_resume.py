"""An episode that was cut short goes on from its recorded actions."""

import pytest

from envopt import api
from envopt.store.run import Run
from envopt.traverse import variants
from envopt.traverse.environments.counter import Counter
from tests.model_server import Reply, in_turn
from tests.traverse.scripts import install_plugins, move

pytestmark = pytest.mark.isolation


@pytest.fixture
def cut_short(play, tmp_path):
    def interrupt(event):
        if event.data.get("to") == "continue":
            raise KeyboardInterrupt

    def run(*replies, environment="counter", **options):
        with pytest.raises(KeyboardInterrupt):
            play(in_turn(*replies, "I doubt."), environment, progress=interrupt, **options)
        return tmp_path / "run"

    return run


def test_it_keeps_its_steps_its_observations_and_their_cost(cut_short, server):
    run = cut_short(move("INC", "INC"))
    [journal] = (run / "unfinished").iterdir()
    journal.write_text(journal.read_text() + '{"action": {"id": "IN')
    before = len(server.requests)
    look = Reply(command="cat observations/step_* observations/actions/*")
    server.script = in_turn(look, move("INC"), "Done.")
    result = api.resume(run)
    [episode] = result.episodes
    assert (episode.solved, episode.actions, episode.replayed) == (True, 3, 2)
    assert episode.transitions == ("resume",) and variants.RESUME in server.requests[before].prompt
    history = server.requests[-1].outputs[0]
    assert all(f"counter: {n}" in history for n in range(3)) and history.count("INC") == 2
    # The call after the last action of the first attempt bought nothing that was kept.
    assert result.spent_usd * 0.7 < episode.cost < result.spent_usd
    with Run.open(run) as stored:
        assert stored.blobs.get(episode.action_log).count(b"INC") == 3
    assert not journal.exists()


def test_the_controller_s_resets_are_replayed_too(cut_short, server, tmp_path, monkeypatch):
    install_plugins(tmp_path / "site", monkeypatch)
    run = cut_short(move("JUMP"), "Lost.", move("INC"), environment="cliff", variants=["controlled-reset"])
    server.script = in_turn(move("INC", "INC"), "Done.")
    [episode] = api.resume(run).episodes
    assert (episode.solved, episode.actions, episode.resets, episode.replayed) == (True, 5, 1, 3)


def test_a_maze_is_the_same_maze(cut_short, server):
    run = cut_short(move("up", "left", "down"), environment="maze:3")
    server.script = in_turn("No.")
    assert api.resume(run).episodes[0].replayed == 3


@pytest.mark.parametrize("change", [("count", 1), ("deterministic", False)])
def test_a_game_that_may_not_repeat_itself_starts_over(cut_short, server, monkeypatch, change):
    run = cut_short(move("INC"))
    monkeypatch.setattr(Counter, *change)
    server.script = in_turn("No.")
    [episode] = api.resume(run).episodes
    assert (episode.status, episode.actions, episode.transitions[0]) == ("done", 0, "begin")
