"""`grade` and `research init`, on problems of the user's own."""

import json
from pathlib import Path

import pytest

from envopt import api
from envopt.core.errors import BadInput
from envopt.research.options import ResearchOptions
from tests.research.scripted import envopt, write_problem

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
    done = envopt("grade", "circle-packing", submission, "--json")
    assert (done.returncode, json.loads(done.stdout)["valid"]) == (0, False)
    missing = envopt("grade", "circle-packing", submission.with_name("none.json"))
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
    done = envopt("research", "init", tmp_path, "--json")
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
