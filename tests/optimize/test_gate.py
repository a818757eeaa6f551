from types import SimpleNamespace

import pytest

from benchmarks.gate import meets_targets, simulate
from envopt.optimize.gate import Gate


def arm(costs, passes, repeats=1):
    return [
        SimpleNamespace(task=task, group=task, cost=cost, passed=bool(passed), counts=True)
        for _ in range(repeats)
        for task, (cost, passed) in enumerate(zip(costs, passes, strict=True))
    ]


COSTS = [10, 20, 15, 30, 12, 25, 18, 22]
ALL = [1] * 8
HALF = [cost / 2 for cost in COSTS]


def outcome(gate, candidate, kept, bare=None, last=False):
    return gate.judge(candidate, kept, bare or kept, last=last).outcome


def test_error_rates_in_seeded_simulation():
    assert meets_targets(simulate(Gate(), runs=400, seed=7))
    assert not meets_targets(simulate(Gate("paper", repeats=1), runs=400, seed=7))


def test_a_noisy_rise_rolls_back_only_under_the_plain_rule():
    candidate = arm([14, 15, 20, 24, 17, 21, 24, 19], ALL)
    assert outcome(Gate("paper"), candidate, arm(COSTS, ALL)) == "rolled_back"
    assert outcome(Gate(), candidate, arm(COSTS, ALL), last=True) == "discarded"


def test_clear_cases_are_decided_on_one_repeat():
    assert outcome(Gate(), arm(HALF, ALL), arm(COSTS, ALL)) == "kept"
    assert outcome(Gate(), arm(COSTS, ALL), arm(HALF, ALL)) == "rolled_back"
    assert outcome(Gate(), arm(COSTS, ALL), arm(COSTS, ALL)) == "discarded"


def test_one_lost_answer_is_a_close_call_until_it_repeats():
    lost = [0, *ALL[1:]]
    assert outcome(Gate(), arm(HALF, lost), arm(COSTS, ALL)) == "measure_more"
    assert outcome(Gate(), arm(HALF, lost, 2), arm(COSTS, ALL, 2)) == "rolled_back"
    assert outcome(Gate(max_pass_drop=0.2), arm(HALF, lost, 2), arm(COSTS, ALL, 2)) == "kept"


@pytest.mark.parametrize("rule", ["default", "paper"])
def test_accuracy_is_held_against_the_bare_workspace_too(rule):
    lost = [0, 0, *ALL[2:]]
    assert outcome(Gate(rule), arm(HALF, lost, 2), arm(COSTS, lost, 2), arm(COSTS, ALL, 2)) == "rolled_back"


def test_the_winner_of_a_race_needs_a_clearer_saving():
    candidate = arm([8, 19, 12, 28, 12, 21, 18, 20], ALL)
    assert outcome(Gate(), candidate, arm(COSTS, ALL), last=True) == "kept"
    assert outcome(Gate(tried=3), candidate, arm(COSTS, ALL), last=True) == "discarded"
