import random

import pytest

from benchmarks.coverage import saving_coverage
from envopt.analysis.caching import CacheUse, cache_scenarios, cache_use
from envopt.analysis.intervals import ANYTHING, wilcoxon_p
from envopt.analysis.meter import Meter
from envopt.analysis.statistics import compare
from envopt.budget.prices import Prices
from envopt.core.values import Usage
from envopt.store.records import Rollout
from envopt.trajectory.model import Trajectory, Turn

COSTS = [1 + (number * 7 % 20) / 4 for number in range(20)]
HALVED = [cost * (0.4 + number % 3 / 10) for number, cost in enumerate(COSTS)]


def rollout(task, cost, **fields):
    usual = {
        "id": f"{task}-{cost}",
        "group": str(task),
        "agent": "shell:openai/m",
        "status": "done",
        "passed": True,
    }
    fields = usual | {"cost_unit": "usd"} | fields
    return Rollout(task=str(task), prompt="", layer=None, phase="test", cost=cost, **fields)


def arm(costs, **fields):
    return [rollout(task, cost, **fields) for task, cost in enumerate(costs)]


def test_a_clear_saving_is_proven_in_any_order():
    found = compare(arm(COSTS), arm(HALVED))
    assert found.saving == pytest.approx(1 - sum(HALVED) / sum(COSTS))
    assert 0.4 < found.interval[0] < found.saving < found.interval[1] < 0.6
    assert found.proven and found.p_value == pytest.approx(2 / 2**20)
    assert compare(random.Random(0).sample(arm(COSTS), 20), reversed(arm(HALVED))) == found


def test_the_probe_proves_nothing():
    found = compare(arm(COSTS, agent="probe"), arm(HALVED, agent="probe"))
    assert found.cheaper and not found.proven


def test_a_layer_that_loses_answers_proves_nothing():
    found = compare(arm(COSTS), arm(HALVED, passed=False))
    assert found.cheaper and found.loses_answers and not found.proven


def test_identical_arms_show_no_gain_and_cannot_rule_out_a_loss():
    found = compare(arm(COSTS), arm(COSTS))
    assert (found.saving, found.interval, found.p_value, found.cheaper) == (0, (0, 0), 1, False)
    assert found.pass_change == 0 and 0.1 < found.possible_pass_loss < 0.2


@pytest.mark.parametrize(
    ("before", "after", "saving", "interval"),
    [
        ([], [], None, None),
        ([2], [1], 0.5, ANYTHING),
        ([0, 0], [0, 0], 0, (0, 0)),
        ([0, 0], [1, 1], None, None),
    ],
)
def test_too_little_to_go_on(before, after, saving, interval):
    found = compare(arm(before), arm(after))
    assert (found.saving, found.interval, found.proven) == (saving, interval, False)


@pytest.mark.parametrize(
    ("before", "after"), [([2, 9], [1, 8]), ([5] + [0] * 9, [0] * 9 + [4]), ([1] * 9, [1] * 8 + [0])]
)
def test_odd_costs_give_a_finite_interval_that_proves_nothing(before, after):
    found = compare(arm(before), arm(after))
    assert -99.01 < found.interval[0] <= 0 < found.saving <= found.interval[1] <= 1


def test_repeats_are_averaged_first():
    before = [rollout("a", cost, repeat=repeat, passed=cost > 1) for repeat, cost in enumerate([1, 2, 3])]
    found = compare([*before, rollout("b", 10)], [rollout("a", 1), rollout("b", 5)])
    assert (found.pairs, found.baseline.cost) == (2, 6)
    assert found.baseline.pass_rate == pytest.approx(5 / 6)


def test_copies_of_a_task_in_one_group_do_not_narrow_the_interval():
    def copied(costs):
        return [
            rollout(f"{task}.{n}", cost, group=str(task)) for task, cost in enumerate(costs) for n in range(5)
        ]

    once, five_times = compare(arm(COSTS), arm(HALVED)), compare(copied(COSTS), copied(HALVED))
    assert five_times.interval == pytest.approx(once.interval, abs=0.005)
    assert five_times.pass_interval == pytest.approx(once.pass_interval)


@pytest.mark.parametrize(("statuses", "proven"), [(["error"], True), (["error", "budget"], False)])
def test_above_one_pair_in_twenty_dropped_no_saving_is_claimed(statuses, proven):
    after = [rollout(task, 0, status=status) for task, status in enumerate(statuses)] + arm(HALVED)[
        len(statuses) :
    ]
    found = compare(arm(COSTS), after)
    assert (found.dropped, found.pairs, found.proven) == (len(statuses), 20 - len(statuses), proven)


def test_cheap_failure_is_told_from_cheap_success():
    found = compare(arm([4, 4]), [rollout(0, 4), rollout(1, 1, status="limit", passed=False)])
    assert (found.optimized.cost, found.optimized.cost_per_solved, found.pass_change) == (2.5, 5, -0.5)
    assert (found.both_solved.pairs, found.both_solved.saving) == (1, 0)


def test_without_verdicts_pass_rates_are_unknown():
    found = compare(arm(COSTS, passed=None), arm(HALVED, passed=None))
    assert found.baseline.pass_rate is found.pass_interval is found.both_solved is None


def test_units_are_never_mixed():
    with pytest.raises(ValueError, match="dollars"):
        compare(arm([1]), arm([1], cost_unit="reference"))


def test_the_interval_covers_the_truth():
    assert 0.93 <= saving_coverage(20, sigma=1.0, shared=0.5, trials=1000) <= 0.97


def test_cache_use_is_read_from_the_calls():
    turn = Turn(source="agent", model="m", usage=Usage(cache_read=1_000_000, cache_write=1_000_000, output=5))
    use = cache_use(Trajectory(harness="shell", turns=[turn]), Meter(Prices(["m=2,10,0.2,2.5"])))
    assert use == pytest.approx((1.8 - 0.5, 2_000_000, 1_000_000, 1.8e-6))


def test_a_cold_first_call_is_credited_with_the_usual_warm_read():
    before, after = arm([10, 1.5]), arm([1, 1.25])
    uses = {
        r.id: CacheUse(discount=9, first_prompt=1200, first_read=1000, first_gain=0.009)
        for r in before + after
    }
    uses[before[0].id] = CacheUse(discount=0, first_prompt=1200, first_read=0, first_gain=0.009)
    costs = {s.pricing: (s.baseline_cost, s.optimized_cost) for s in cache_scenarios(before, after, uses)}
    assert costs == {
        "billed": (5.75, 1.125),
        "no_cache": (10.25, 10.125),
        "cold_cache_adjusted": (1.25, 1.125),
    }


@pytest.mark.parametrize("size", [1, 2, 7, 50, 51, 400])
@pytest.mark.parametrize("digits", [0, 6], ids=["ties", "no ties"])
def test_the_signed_rank_test_agrees_with_scipy(size, digits):
    from scipy.stats import wilcoxon

    chance = random.Random(size)
    moved = [round(chance.gauss(0.5, 3), digits) or 1 for _ in range(size)]
    expected = wilcoxon(moved, method="exact" if size <= 50 else "approx").pvalue
    assert wilcoxon_p([0, *moved]) == pytest.approx(expected)
    assert (wilcoxon_p([]), wilcoxon_p([0, 0])) == (None, 1)
