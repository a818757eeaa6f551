"""Each expected value is worked out from the published formula, not from our code."""

import pytest

from envopt.core.values import Usage
from envopt.traverse.metrics import cost_tokens, rhae, rhae70


@pytest.mark.parametrize(
    ("human", "agent", "expected"),
    [
        ([10, 20, 30], [], 0),
        ([10, 20, 30], [10, 20, 30], 100),
        ([10, 20, 30], [20, 40], 12.5),  # (1/4 + 2/4) / 6
        ([10, 20, 30], [1], 100 / 6),  # 1.15 / 6, capped at the first level's share
        ([10, 20], [5, 40], 55),  # (1.15 + 2/4) / 3
        ([10, 20], [1, 1], 100),
    ],
)
def test_rhae(human, agent, expected):
    assert rhae(human, agent) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("solved", "actions", "expected"),
    [(True, 10, 100), (True, 70, 100), (True, 100, 49), (True, 140, 25), (False, 0, 0)],
)
def test_rhae70(solved, actions, expected):
    assert rhae70(solved, actions, budget=100) == pytest.approx(expected)


def test_cost_tokens():
    assert cost_tokens(Usage(cache_read=6000, input=500, cache_write=100, output=7)) == pytest.approx(207)
