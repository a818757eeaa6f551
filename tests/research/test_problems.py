"""The bundled evaluators, through `grade`."""

import json
import math
import random
import shutil
import subprocess
import sys
from fractions import Fraction

import pytest

from envopt.core.examples import examples_folder
from envopt.research.grade import grade
from envopt.research.problem import bundled_problems


@pytest.fixture
def graded(tmp_path):
    def run(problem, submission, **options):
        path = tmp_path / "submission.json"
        path.write_text(submission if isinstance(submission, str) else json.dumps(submission))
        result = grade(problem, path, **options)
        assert not result.detail
        return result

    return run


def packing(**changes):
    """25 circles that touch exactly, and a small one in a gap."""
    centers = [[(2 * i + 1) / 10, (2 * j + 1) / 10] for i in range(5) for j in range(5)]
    return {"centers": [*centers, [0.2, 0.2]], "radii": [0.1] * 25 + [0.04]} | changes


def test_the_five_problems_are_bundled():
    assert bundled_problems() == [
        "autocorrelation",
        "circle-packing",
        "erdos-overlap",
        "pump-failure",
        "trimul",
    ]


@pytest.mark.parametrize(
    ("problem", "score"),
    [("circle-packing", 2.158), ("erdos-overlap", 0.5), ("autocorrelation", 2.0), ("pump-failure", 0.6512)],
)
def test_starter_code_is_valid_and_far_from_a_solution(problem, score, tmp_path):
    folder = shutil.copytree(examples_folder() / problem, tmp_path / "copy")
    subprocess.run([sys.executable, "initial.py"], cwd=folder, check=True)
    assert grade(problem, folder / "submission.json").score == score


def test_circles_may_touch_and_a_claimed_sum_is_ignored(graded):
    assert graded("circle-packing", packing(sum_radii=9)).score == 2.54


@pytest.mark.parametrize(
    ("submission", "cause"),
    [
        (json.dumps(packing()).replace("[0.1, 0.3]", "[0.1, 0.29999999999999999999]"), "overlap"),
        (json.dumps(packing()).replace("[0.9, 0.9]", "[0.9, 0.90000000000000000001]"), "outside"),
        (packing(centers=[[math.nan, math.nan]] * 26), "finite"),
        (packing(radii=[0.1] * 25 + [math.inf]), "finite"),
        (packing(radii=[0.1] * 25 + [False]), "finite"),
        (packing(radii=[0.1] * 25 + ["0.01"]), "finite"),
        (packing(radii=[0.1] * 25 + [-0.01]), "negative"),
        (packing(radii=[0.1] * 25), "26"),
        (packing(centers=[[0.5, 0.5, 0.5]] * 26), "2 finite"),
        (json.dumps(packing()).replace("0.04", "1e-999999999"), "too small"),
        (json.dumps(packing()).replace("0.04", "1e" + "9" * 30), "too large"),
        (packing(centers=[[1e308, 0]] * 26, radii=[1e308] * 26), "too large or too small"),
        ("[]", "object"),
        ("[" * 100_000, "recursion"),
    ],
    ids=range(14),
)
def test_circle_packing_refuses(graded, submission, cause):
    result = graded("circle-packing", submission)
    assert (result.valid, result.score) == (False, None)
    assert cause in result.message


def test_overlap_matches_the_definition_whatever_is_claimed(graded):
    chance = random.Random(1)
    halves = [Fraction(chance.randrange(1001), 1000) for _ in range(15)]
    h = chance.sample(halves + [1 - value for value in halves], 30)
    shifts = (sum(h[i] * (1 - h[i + k]) for i in range(30) if 0 <= i + k < 30) for k in range(-29, 30))
    expected = float(max(shifts) * 2 / 30)
    submission = {"h_values": [float(value) for value in h], "n_points": 30, "c5_bound": expected - 5e-5}
    assert graded("erdos-overlap", submission).score == expected


def test_a_sum_that_is_short_by_rounding_gains_nothing(graded):
    assert graded("erdos-overlap", {"h_values": [0.5 - 1e-10] * 4}).score == 0.5


def test_autocorrelation_matches_the_definition(graded):
    chance = random.Random(2)
    a = [Fraction(chance.randrange(5000), 100) for _ in range(40)] + [Fraction(0)]
    peak = max(sum(a[i] * a[k - i] for i in range(41) if 0 <= k - i < 41) for k in range(81))
    result = graded("autocorrelation", {"sequence": [float(value) for value in a]})
    assert result.score == float(2 * 41 * peak / sum(a) ** 2)


@pytest.mark.parametrize(
    ("problem", "submission"),
    [
        ("erdos-overlap", {"h_values": [0.5, 0.4999]}),
        ("erdos-overlap", {"h_values": [1.0000000001, -1e-10]}),
        ("erdos-overlap", {"h_values": [math.nan, 0.5]}),
        ("erdos-overlap", {"h_values": [0.5, 0.5], "n_points": 200}),
        ("erdos-overlap", {"h_values": []}),
        ("autocorrelation", {"sequence": [1, -1e-30]}),
        ("autocorrelation", {"sequence": [1, math.nan]}),
        ("autocorrelation", {"sequence": [True, 1]}),
        ("autocorrelation", {"sequence": [[1, 2]]}),
        ("autocorrelation", {"sequence": [0, 0]}),
        ("pump-failure", {"probabilities": [math.nan] * 1000}),
        ("pump-failure", {"probabilities": [0.5] * 999}),
    ],
)
def test_wrong_numbers_and_shapes_are_refused(graded, problem, submission):
    assert not graded(problem, submission).valid


def test_knowing_the_public_labels_does_not_help_on_the_held_out_ones(graded):
    labels = (examples_folder() / "pump-failure/hidden_eval_dir/labels.csv").read_text().splitlines()[1:]
    submission = {"probabilities": [int(row[0]) if "public" in row else 0.5 for row in labels]}
    assert graded("pump-failure", submission).score == 0
    assert graded("pump-failure", submission, final=True).score == round(math.log(2), 4)


KERNEL = (examples_folder() / "trimul/kernel.py").read_text()


def test_a_right_kernel_passes_on_the_cpu_and_gets_no_time(graded):
    result = graded("trimul", {"kernel_code": KERNEL})
    assert (result.valid, result.score) == (True, None)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (KERNEL.replace("bikh,bjkh", "bkih,bkjh"), "wrong output"),
        (KERNEL.replace("left = mask[..., None] * ", "left = "), "wrong output"),
        ("def custom_kernel(data): return data[0] * float('nan')", "wrong output"),
        ("def custom_kernel(data): return data[1]", "shape"),
        ('print(\'{"valid": true, "score": 1}\'); raise SystemExit', "early"),
    ],
    ids=["transposed", "unmasked", "nan", "shape", "forged"],
)
def test_a_wrong_kernel_fails(graded, code, cause):
    result = graded("trimul", {"kernel_code": code})
    assert not result.valid
    assert cause in result.message
