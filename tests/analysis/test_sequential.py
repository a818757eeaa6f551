import numpy as np
import pytest

from benchmarks.field_trial import COSTS, conversations_to_prove, null_rates, times
from envopt.analysis.sequential import conversations_needed, estimate, proves_saving


@pytest.mark.parametrize("costs", ["lognormal 1.8", "Pareto 1.3"])
def test_daily_looks_call_no_effect_a_saving_in_at_most_5_percent(costs):
    called, missed, by_t_test = null_rates(COSTS[costs], trials=100, days=40, daily=15)
    assert called <= missed <= 0.05 < by_t_test


def test_a_saving_is_proven_in_about_as_many_conversations_as_forecast():
    draw = COSTS["lognormal 0.8"]
    forecast = conversations_needed(draw(np.random.default_rng(0), 1000), 0.3)
    needed = conversations_to_prove(draw, times(0.7), trials=25, days=60, daily=20)
    assert 0.6 * forecast < np.quantile(needed, 0.8) < 1.2 * forecast


@pytest.mark.parametrize("saving", [0.3, 0, -0.5])
def test_the_interval_holds_the_saving_whatever_one_giant_costs(saving):
    costs = np.random.default_rng(0).lognormal(0, 1, 1000)
    found = estimate(costs * (1 - saving), [*costs, 1e6])
    assert found.low < saving < found.high < found.low + 0.6
    assert found.saving == pytest.approx(saving, abs=0.03)


def test_a_layer_whose_arm_spent_more_is_never_called_a_saving():
    costs = np.random.default_rng(0).lognormal(0, 1, 1000)
    assert proves_saving(costs * 0.7, costs) and not proves_saving([*costs * 0.7, 1e4], costs)


def test_too_little_proves_nothing():
    for layer, control in [([], []), ([1], []), ([0, 0], [0]), ([1], [100]), ([1] * 5, [100] * 5)]:
        assert estimate(layer, control).low is None and not proves_saving(layer, control)
    assert not proves_saving([1] * 90, [1] * 10)
    assert 500 < conversations_needed([], 0.3) < 1500
