"""Every transition, with a scripted model behind the real gateway and commands in the real sandbox."""

import pytest

from envopt.core.errors import EnvoptError
from envopt.core.values import Usage
from envopt.traverse import controller, variants
from tests.model_server import Reply, in_turn
from tests.traverse.scripts import in_order, install_plugins, move

pytestmark = pytest.mark.isolation

WIN = move("INC", "INC", "INC")
CRASH = Reply("prompt is too long", status=400)
OUTAGE = Reply("down", status=503, headers={"Retry-After": "0"})


@pytest.fixture(autouse=True)
def plugins(tmp_path, monkeypatch):
    install_plugins(tmp_path / "site", monkeypatch)


def course(result):
    [episode] = result.episodes
    return " ".join(episode.transitions), episode.status, episode.ending


def test_an_agent_that_finishes_is_sent_one_message(play, server):
    result = play(in_turn(WIN, "Done."))
    assert course(result) == ("begin", "done", "terminal")
    [episode] = result.episodes
    assert (episode.solved, episode.score, episode.actions) == (True, 1, 3)
    assert episode.cost == result.spent_usd == pytest.approx(server.cost_usd)
    assert 0 < episode.curve[0][0] < episode.cost
    assert "counter: 0" in server.requests[0].prompt


def test_each_report_gets_the_same_continuation_in_one_conversation(play, server):
    script = in_turn(move("INC"), "I doubt.", move("INC"), "Help me!", move("INC"), "Done.")
    result = play(script, variants=["stop-and-report"])
    assert course(result) == ("begin continue continue", "done", "terminal")
    _, second, third = server.requests[-1].prompts
    assert second == third == f"{variants.CONTINUE}\n\n{variants.read_variant('stop-and-report').instruction}"


@pytest.mark.parametrize("reminders", [0, 3])
def test_the_number_of_reminders_is_an_option_and_only_the_last_is_final(play, server, reminders):
    transitions = "begin continue" + " remind" * reminders
    assert course(play(in_turn("No."), reminders=reminders)) == (transitions, "done", "stuck")
    final = [variants.REMIND in request.prompts[-1] for request in server.requests]
    assert final == [False] * (1 + reminders) + [reminders > 0]


def test_an_agent_that_never_acts_gets_three_calls(play, server):
    assert course(play(in_turn("No."))) == ("begin continue remind", "done", "stuck")
    assert [variants.REMIND in request.prompts[-1] for request in server.requests] == [False, False, True]


def test_an_action_clears_the_reminder_and_a_refused_one_does_not(play):
    result = play(in_turn("No.", "No.", move("INC"), "No.", move("DEC"), "No."))
    assert course(result) == ("begin continue remind continue remind", "done", "stuck")


def test_a_crashed_agent_carries_on_in_its_conversation(play, server):
    result = play(in_order(move("INC"), CRASH, move("INC", "INC"), "Done."))
    assert course(result) == ("begin recover", "done", "terminal")
    first, second = server.requests[-1].prompts
    assert variants.MAIN in first
    assert variants.RECOVER in second
    assert "counter: 1" in second


def test_a_conversation_that_cannot_be_resumed_is_replaced_and_keeps_its_files(play, server):
    notes = Reply(command=f"echo remember > notes; {move('INC').command}")
    result = play(in_order(notes, CRASH, CRASH, Reply(command="cat notes"), move("INC", "INC"), "Done."))
    assert course(result) == ("begin recover restart", "done", "terminal")
    [prompt] = server.requests[-1].prompts
    assert variants.MAIN in prompt
    assert server.requests[-1].outputs[0] == "remember"


def test_a_crash_does_not_undo_the_reminder(play):
    result = play(in_order("No.", "No.", CRASH, "No.", WIN))
    assert course(result) == ("begin continue remind recover", "done", "stuck")


def test_an_agent_that_only_crashes_fails(play):
    assert course(play(in_turn(CRASH))) == ("begin recover restart", "limit", "crashes")


def test_recoveries_are_limited_even_when_the_agent_acts(play, monkeypatch):
    monkeypatch.setattr(controller, "MOST_RECOVERIES", 2)
    result = play(in_order(*[move("RESET"), CRASH] * 5))
    assert course(result) == ("begin recover recover", "limit", "crashes")


@pytest.mark.usefixtures("quick_retries")
def test_a_lasting_outage_is_no_failure_of_the_agent(play):
    def script(conversation):
        return OUTAGE if "confident" in conversation.prompt else in_turn(WIN, "Done.")(conversation)

    result = play(script, variants=["baseline", "stop-and-report"])
    assert [episode.status for episode in result.episodes] == ["done", "error"]
    assert result.episodes[1].ending == "outage"
    assert (result.stop_reason, result.comparisons) == ("errors", [])


def test_controlled_reset_is_enforced_and_done_for_the_agent(play, server):
    script = in_turn(move("INC", "JUMP"), move({"id": "RESET", "please": True}), "Lost.", WIN, "Done.")
    result = play(script, "cliff", variants=["controlled-reset"])
    assert course(result) == ("begin reset", "done", "terminal")
    assert (result.episodes[0].actions, result.episodes[0].resets) == (6, 1)
    assert "you may not reset" in server.requests[-1].outputs[1]
    assert "step 3" in server.requests[-1].prompts[1]


def test_a_reset_comes_before_the_stuck_exit(play):
    script = in_order("No.", "No.", move("JUMP"), CRASH, "No.", "No.")
    result = play(script, "cliff", variants=["controlled-reset"])
    assert course(result) == ("begin continue remind recover reset remind", "done", "stuck")


def test_other_variants_reset_for_themselves(play, server):
    hint = Reply(command="cat tools/hint.txt")
    result = play(in_turn(hint, move("JUMP"), "Lost.", move("RESET"), WIN, "Done."), "cliff")
    assert course(result) == ("begin continue", "done", "terminal")
    assert server.requests[-1].outputs[0] == "Do not jump."


def test_the_cap_on_actions(play):
    result = play(in_turn(WIN, "Done."), max_actions=2)
    assert course(result) == ("begin", "limit", "actions")
    assert (result.episodes[0].actions, result.episodes[0].solved) == (2, False)


def test_the_cap_on_time_is_over_all_messages(play):
    result = play(lambda c: Reply("Thinking.", delay=0.4) if c.turn % 2 else move("RESET"), timeout=1.5)
    assert course(result)[1:] == ("limit", "time")


@pytest.mark.parametrize(
    ("cap", "expected"), [("max_episode_cost", ("limit", "cost")), ("budget", ("budget", "budget"))]
)
def test_the_caps_on_money(play, server, cap, expected):
    costly = Reply(command=move("RESET").command, usage=Usage(output=2000))
    result = play(in_turn(costly), **{cap: 0.25})
    assert course(result)[1:] == expected
    assert 0 < server.cost_usd <= 0.25


def test_an_agent_that_will_not_stop_after_the_end_is_stopped(play, monkeypatch):
    monkeypatch.setattr(controller, "GRACE_SECONDS", 0.1)
    assert course(play(in_turn(WIN, Reply(command="sleep 600")))) == ("begin", "done", "terminal")


def test_a_broken_environment_is_an_error(play):
    with pytest.raises(EnvoptError, match="no episode could be played: RuntimeError: a bug"):
        play(in_turn(move("BREAK"), "It broke."), "cliff")


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [("nan", "finite number"), ("details", "JSON"), ("reset", "then refused it"), ("stop", "cannot stop")],
)
def test_a_flaw_in_an_environment_costs_one_episode_once_and_not_the_run(play, server, flaw, cause):
    def script(conversation):
        spoiled = move({"id": "JUMP" if flaw == "reset" else "INC", "flaw": flaw}, "INC", "INC")
        first = spoiled if "may not reset" in conversation.prompts[0] else WIN
        return in_turn(first, "Done.")(conversation)

    result = play(script, "cliff", variants=["baseline", "controlled-reset"])
    sound, flawed = result.episodes
    assert sound.solved and flawed.status == "error" and cause in flawed.detail
    assert sum(conversation.turn == 0 for conversation in server.requests) == 2
