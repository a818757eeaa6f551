"""The scripted target plays each recipe's agent. This proves the race's plumbing, and no saving."""

import re
from pathlib import Path

import pytest

from envopt import api
from envopt.core.advice import ADVICE
from envopt.optimize.measure.race import rounds
from tests.depot import PAID, code
from tests.model_server import Reply

pytestmark = pytest.mark.isolation

GREP, CAT, NOTHING, AT_ONCE = "grep PART, stock.csv", "cat stock.csv", "true", None


def playing(**commands):
    """What the target runs under each recipe. In the bare workspace it prints the whole list twice."""

    def play(talk):
        told, part = talk.system + talk.prompt, re.findall(r"What is the code of (part-\d+)", talk.prompt)[0]
        marks = {"full": "Workspace catalog", "lean": "ws sql", "advice": ADVICE}
        recipe = next((name for name, mark in marks.items() if mark in told), None)
        command = commands.get(recipe, f"{CAT} stock.csv")
        if command is AT_ONCE:
            return str(code(int(part[5:])))
        if not talk.outputs:
            return Reply(command=command.replace("PART", part))
        found = re.search(rf"{part},(\d+)", talk.outputs[-1])
        return found[1] if found else "unknown"

    return play


@pytest.fixture
def race(depot, server, tmp_path):
    def run(play, **options):
        server.script = play
        own = {"compile": True, "researcher": "compiler", "steps": 1}
        return api.optimize(*depot, out=tmp_path / "run", **PAID | own | options)

    return run


def test_the_sentence_wins_where_the_layers_are_dearer(race):
    result = race(playing(lean=CAT, full=CAT, advice=GREP), steps=2)
    first, second = result.steps
    assert [(one.recipe, one.dropped, one.rollouts) for one in first.race] == [
        ("advice", False, 4),
        ("lean", True, 4),
        ("full", True, 4),
    ]
    assert (first.decision, second.reason) == ("kept", "there is no compiled layer to tune")
    assert Path(result.layer, ".envopt/guide.md").read_text().strip() == ADVICE
    assert result.test.saving > 0.5 and result.test.saving_over_control == 0


def test_a_layer_that_beats_the_sentence_wins_and_is_then_tuned(race):
    result = race(playing(lean=AT_ONCE, full=CAT, advice=CAT), steps=2)
    assert (result.steps[0].race[0].recipe, result.steps[0].decision) == ("lean", "kept")
    assert "Set brief_tokens from 600 to 480" in result.steps[1].notes
    assert result.test.saving_over_control > 0


def test_a_winner_that_loses_answers_gives_way_to_the_next(race):
    [step] = race(playing(lean=GREP, full=CAT, advice=NOTHING)).steps
    assert step.race[0].recipe == "advice"
    assert (step.decision, step.pass_rate, step.layer) == ("kept", 1, step.race[1].layer)


def test_a_tight_budget_buys_the_step_and_the_test_but_no_race(race, server):
    result = race(playing(lean=GREP, full=GREP, advice=GREP), budget=0.35, max_output_tokens=200)
    assert (result.kept_step, result.steps[0].race, result.test.dropped) == (1, (), 0)
    assert "no room to race" in result.steps[0].notes
    assert server.cost_usd <= 0.35


def test_rounds_double_the_tasks_and_then_repeat_them():
    assert list(rounds(18, 8)) == [(4, 1), (8, 1), (16, 1), (18, 1), (18, 2)]
    assert list(rounds(3, 1)) == [(3, 1)]
