"""A winner that is too good to be true."""

import math
from types import SimpleNamespace

import pytest

from envopt import api
from envopt.research.doubts import find_doubts, stated_best
from tests.research.scripted import Team, submit


@pytest.mark.parametrize(
    ("statement", "best"),
    [
        ("The best known total for 26 discs in a unit square is 2.63598844. Beat it.", 2.63598844),
        ("Best-known time: **2,198** microseconds", 2198),
        ("Beat the best known packing. The side is 1.", None),
    ],
)
def test_the_stated_best(statement, best):
    assert stated_best(statement) == best


@pytest.mark.parametrize(
    ("better", "known", "scores", "doubts"),
    [
        ("higher", 2.636, {"a": [13]}, 1),
        ("higher", None, {"a": [13, 12.9], "b": [2.6, 2.1]}, 1),
        ("higher", None, {"a": [13, 2.6, 2.1]}, 1),
        ("higher", 2.636, {"a": [2.6361], "b": [2.158, 2.158]}, 0),
        ("higher", None, {"a": [160], "b": [100, 40, 10]}, 0),
        ("lower", 0.3809, {"a": [0.01], "b": [0.5, 0.39]}, 2),
        ("lower", 0.3809, {"a": [0.3808], "b": [0.5, 0.5]}, 0),
        ("lower", 0.3809, {"a": [0.9]}, 0),
    ],
)
def test_only_a_score_far_beyond_is_doubted(better, known, scores, doubts):
    made = [SimpleNamespace(id=(by, x), assignment=by, score=x) for by in scores for x in scores[by]]
    best = made[0]
    winner = SimpleNamespace(approach="a", submission=best.id, score=best.score, submitted_score=best.score)
    assert len(find_doubts(winner, made, known, better)) == doubts


@pytest.mark.isolation
def test_a_run_refuses_nan_and_flags_its_winner_wherever_it_is_shown(research, problem, out):
    (problem / "INSTRUCTION.md").write_text("Find a large x. The best known x is 2.6.")
    team = Team({"a": [submit(99, unchecked=[math.nan]), submit(13)]})
    best = research(team).best
    assert "unchecked[0] is NaN" in team.outputs("a")[0]
    assert (best.score, best.doubts) == (13, ("It is far beyond the best known score, 2.6.",))
    shown = [(out / name).read_text() for name in ("report.html", "best/README.md")]
    shown += [api.watch(out).text, api.report(out, redact=True).summary]
    assert all("Check it before you believe it" in text for text in shown)
    assert not api.resume(out, best_known=12.9).best.doubts
