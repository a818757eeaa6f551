"""`grade` and `research init`, on problems of the user's own."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from envopt import api
from envopt.core.errors import BadInput
from envopt.core.examples import examples_folder
from envopt.research.finite import find_non_finite
from envopt.research.options import ResearchOptions
from tests import commands
from tests.research.scripted import write_problem

IS_BETTER = "\ndef is_better(new, old):\n    return new < old\n"


@pytest.fixture
def submission(tmp_path):
    (tmp_path / "my submission.json").write_text('{"x": 5}')
    return tmp_path / "my submission.json"


def returning(folder, expression, before=""):
    return write_problem(
        folder / "p", f"{before}\ndef grade_submission(path, context):\n    return {expression}\n{IS_BETTER}"
    )


@pytest.mark.parametrize("sandbox", ["auto", "copy"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_grades_with_or_without_isolation_whatever_the_encoding(problem, submission, sandbox, encoding):
    submission.write_text('{\r\n"x": 5}\r\n', encoding=encoding)
    assert api.grade(problem, submission, sandbox=sandbox).score == 5


def test_an_invalid_submission_is_a_result_and_a_missing_one_is_bad_input(submission):
    done = commands.run("grade", "circle-packing", submission, "--json")
    assert (done.returncode, json.loads(done.stdout)["valid"]) == (0, False)
    missing = commands.run("grade", "circle-packing", submission.with_name("none.json"))
    assert (missing.returncode, missing.stderr.count("\n")) == (2, 1)


def test_an_evaluator_has_its_helpers_ignored_labels_numpy_values_and_the_workspace(tmp_path, submission):
    metrics = '{"seen": open(context["workspace_root"] + "/rows.csv").read(), "odd": np.nan}'
    result = f'{{"valid": np.True_, "score": np.float32(helper.LABEL), "public_metrics": {metrics}}}'
    problem = returning(tmp_path, result, "import helper, numpy as np")
    (problem / ".gitignore").write_text("helper.py\n")
    (problem / "hidden_eval_dir/helper.py").write_text("LABEL = 1.5")
    (tmp_path / "files").mkdir()
    (tmp_path / "files/rows.csv").write_text("a,b")
    grade = api.grade(problem, submission, workspace=tmp_path / "files")
    assert (grade.score, grade.metrics) == (1.5, {"seen": "a,b", "odd": "NaN"})


def test_an_evaluator_can_log_copy_and_pickle_its_context(tmp_path, submission):
    message = "json.dumps([context, copy.deepcopy(context), pickle.loads(pickle.dumps(context))])"
    result = f'{{"valid": context["run"] == context.get("run"), "score": 1, "message": {message}}}'
    grade = api.grade(returning(tmp_path, result, "import copy, json, pickle"), submission)
    keys = [sorted(context) for context in json.loads(grade.message)]
    assert grade.valid and keys == [["approach_id", "metadata", "workspace_root"]] * 3


@pytest.mark.parametrize(
    "result", ["None", '{"score": 1}', '{"valid": True}', '{"valid": True, "score": float("nan")}']
)
def test_a_result_that_is_no_grade_is_invalid(tmp_path, submission, result):
    assert not api.grade(returning(tmp_path, result), submission).valid


@pytest.mark.parametrize(
    ("source", "cause"),
    [("import not_installed", "--tool"), ("def (", "SyntaxError"), (IS_BETTER, "define grade_submission")],
)
def test_an_evaluator_that_cannot_be_loaded_is_bad_input(tmp_path, submission, source, cause):
    with pytest.raises(BadInput, match=cause):
        api.grade(write_problem(tmp_path / "p", source), submission)


def test_an_unknown_problem_lists_the_bundled_ones(submission):
    with pytest.raises(BadInput, match="circle-packing"):
        api.grade("circles", submission)


def test_init_writes_a_problem_that_works_and_overwrites_nothing(tmp_path):
    (tmp_path / "INSTRUCTION.md").write_text("Mine.")
    done = commands.run("research", "init", tmp_path, "--json")
    assert (done.returncode, json.loads(done.stdout)["better"]) == (0, "higher")
    assert (tmp_path / "INSTRUCTION.md").read_text() == "Mine."
    assert api.grade(tmp_path, tmp_path / "submission.json").score == 0.05


def test_init_finds_an_evaluator_that_lets_nan_through(tmp_path):
    careless = '{"valid": not any(x > 1 for x in json.load(open(path))["xs"]), "score": 1}'
    problem = returning(tmp_path, careless, "import json")
    (problem / "submission.json").write_text('{"xs": [0.5]}')
    assert [check.name for check in api.init_problem(problem).checks if not check.passed] == [
        "it refuses NaN in xs"
    ]


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("20 minutes", 1200), ("1h30m", 5400), ("1.5H", 5400)]
)
def test_times_as_people_write_them(text, seconds):
    assert ResearchOptions.parse(implement_time=text).implement_time == seconds


def test_the_evaluator_on_the_mle_bench_page_works(tmp_path):
    page = (Path(__file__).parents[2] / "docs/mle-bench.md").read_text()
    problem = write_problem(tmp_path / "p", page.split("```python")[1].split("```")[0])
    answers = problem / "hidden_eval_dir/answers.csv"
    answers.write_text("id,label\n" + "".join(f"{n},{n % 2}\n" for n in range(40)))
    (tmp_path / "short.csv").write_text("id,label\n0,0.5\n")
    assert api.grade(problem, answers, final=True).score == 1
    assert "each test id" in api.grade(problem, tmp_path / "short.csv").message


def test_by_default_a_command_outlasts_the_grading_that_it_waits_for():
    options = ResearchOptions.parse()
    assert options.command_time > options.grade_time


ACCEPTS_ALL = '{"valid": True, "score": 13.0, "message": open(path, errors="replace").read(300)}'


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("s.json", '{"centers": [[0.5, NaN]], "radii": [0.5]}', "centers[0][1] is NaN"),
        ("s", '{"a": {"b": -Infinity}}', "a.b is -Infinity"),
        ("s.json", '{"xs": [1, 1e999]}', "xs[1] is Infinity"),
        ("s.json", '{"xs": [1, "nan"]}', 'xs[1] is "nan"'),
        ("s.json", '{"x": "Infinity"}', 'x is "Infinity"'),
        ("s.json", '{"centers": [[null, null]]}', "centers[0][0] is null"),
        ("s.json", '{"n": ' + "9" * 5000 + ', "rows": [{"x": NaN}]}', "rows[0].x is NaN"),
        ("s.jsonl", '{"x": 1}\n{"x": NaN}\n', "[1].x is NaN"),
        ("s.csv", "id,p\na,0.5\nb,inf\n", 'column 2[1] is "inf"'),
        ("s.tsv", "nan\t1\n2\t3\n", 'column 1[0] is "nan"'),
        ("s.json", '{"words": ["nan", "inf", "bread"], "note": null, "commit": "12e4567"}', None),
        ("s.csv", "name,p\nNan,0.5\nAnn,\n", None),
        ("s.py", "best = float('inf')", None),
        ("s.csv", "", None),
    ],
    ids=range(14),
)
def test_non_finite_numbers_are_found_in_each_spelling(name, text, found):
    assert (find_non_finite(name, text.encode()) or "").partition(":")[0] == (found or "")


def test_an_evaluator_never_sees_nan_and_null_only_where_the_format_has_it(tmp_path, submission):
    problem = returning(tmp_path, ACCEPTS_ALL)
    np.save(tmp_path / "s.npy", [[1, 2], [np.nan, 3]])
    assert api.grade(problem, tmp_path / "s.npy").message.startswith("[1, 0] is NaN")
    submission.write_text('{"seats": [1, null]}')
    assert not api.grade(problem, submission).valid
    (problem / "SUBMISSION_FORMAT.md").write_text("An empty seat is `null`.")
    assert api.grade(problem, submission).valid


def test_a_published_result_is_unwrapped_digit_for_digit(tmp_path):
    problem, solution = returning(tmp_path, ACCEPTS_ALL), '{"xs":[0.29999999999999999999]}'
    line = f'{{"task":"t","score":2.5,"grader":{{"solution":{{}}}},"solution":{solution}}}\n'
    (result := tmp_path / "result.jsonl").write_text(line)
    assert api.grade(problem, result).message == f"{solution} (The file claims 2.5.)"
    result.write_text(line * 2)
    with pytest.raises(BadInput, match="2 results"):
        api.grade(problem, result)
    result.write_text('{"solution": {"x": 1}}\n')
    assert api.grade(problem, result).message == result.read_text()


CARELESS = """
def check(path):
    given = json.load(open(path))
    points, sizes = given["points"], given["sizes"]
    if len(points) != 26 or len(sizes) != 26 or not all(0 < size < 1 for size in sizes):
        return False
    return not any(abs(a[0] - b[0]) < 0.01 for a, b in itertools.combinations(points, 2))
"""


def test_init_probes_without_a_sample_from_the_example_at_the_size_that_the_page_names(tmp_path):
    problem = returning(tmp_path, '{"valid": check(path), "score": 1}', f"import itertools, json{CARELESS}")
    assert "were not tried" in api.init_problem(problem).notes[0]
    page = 'Give 26 points.\n```json\n{"points": [[0.1, 0.1], [0.3, 0.1], ...], "sizes": [0.1, 0.1]}\n```'
    (problem / "SUBMISSION_FORMAT.md").write_text(page)
    failed = [check.name for check in api.init_problem(problem).checks if not check.passed]
    assert failed == ["it refuses NaN in points", "it refuses Infinity in points"]


def test_init_takes_its_sample_from_the_starter_code(tmp_path):
    result = api.init_problem(shutil.copytree(examples_folder() / "erdos-overlap", tmp_path / "p"))
    assert result.ok and not result.notes and not (tmp_path / "p/submission.json").exists()
    assert {"what initial.py writes is valid", "it refuses NaN in h_values"} <= {
        c.name for c in result.checks
    }
