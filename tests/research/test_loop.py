"""The loop, its artifacts, and why it stops."""

import hashlib
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from envopt import api
from envopt.core.errors import BadInput, EnvoptError
from tests import commands
from tests.model_server import Reply
from tests.research.scripted import EVALUATOR, OPTIONS, Team, started, submit, until

pytestmark = pytest.mark.isolation


def git(run, *arguments):
    return subprocess.check_output(["git", "-C", run / "history", *arguments], text=True)


def test_two_rounds_leave_a_ranked_record_and_a_solution_that_reproduces(research, server, out):
    team = Team(
        {"low": [submit(10), submit(5)], "high": ["echo 'print(30)' > solve.py", submit(30)], "idle": []},
        {
            "next": [
                "cat $HISTORY/approaches/*high/{notes.md,best/solve.py}; python -c 'import tip'",
                submit(40),
                "echo later > s.json",
            ]
        },
        prepare=["mkdir packages; echo 'print(\"from prepare\")' > packages/tip.py"],
    )
    result = research(team)
    assert (result.stop_reason, result.rounds, result.best.score, result.best.approach) == (
        "rounds",
        2,
        40,
        "r2-1-next",
    )
    assert result.spent_usd == pytest.approx(server.cost_usd)
    assert all(text in team.outputs("next")[0] for text in ("Report of high", "print(30)", "from prepare"))
    assert "Report of prepare" in team.seen["next"].prompt
    assert "| r1-2-high | 30.0 |" in team.seen["proposer 2"].prompt
    assert "Nothing valid has come from you" in team.seen["idle"].prompts[-1]

    ranking = json.loads((out / "ranking.json").read_text())
    assert [row["score"] for row in ranking] == [40, 30, 10, None]
    submitted = git(out, "show", f"{result.best.commit}:s.json").encode()
    assert hashlib.sha256(submitted).hexdigest() == result.best.sha256
    assert (out / "best/submission.json").read_bytes() == submitted
    assert git(out, "log", "--format=%s", "r1-1-low").count("Submission") == 2
    [command] = [
        line.split() for line in (out / "best/README.md").read_text().splitlines() if "envopt grade" in line
    ]
    assert json.loads(commands.run(*command[1:], "--json", cwd=out / "best").stdout)["score"] == 40
    page = (out / "report.html").read_text()
    assert all(text in page for text in ("<h1>Best score: 40", "Report of high"))


def test_the_report_gives_every_score_and_cost_and_can_leave_out_the_words(research, server, out):
    research(
        Team({"confidential": [submit(3), submit(-1), "seq 900 > confidential.txt", "cat confidential.txt"]})
    )
    report = api.report(out)
    assert [(score.valid, score.score) for score in report.scores] == [(True, 3), (False, None)]
    parts = [part.cost for role in report.breakdowns.values() for part in role.categories.values()]
    assert sum(parts) == pytest.approx(server.cost_usd)
    assert report.breakdowns["implement"].files[0].name == "confidential.txt"
    assert all("Where the cost goes" in text for text in (report.summary, (out / "report.html").read_text()))
    for path in api.report(out, redact=True).files.values():
        with open(path) as file:
            assert "confidential" not in file.read()


@pytest.mark.parametrize(
    ("scores", "options", "reason", "rounds"),
    [
        ([1, 100, 2], {}, "target", 2),
        ([7, 8, 9], {"target_score": 7}, "target", 1),
        ([5, 5 + 1e-12, 4, 9], {"plateau": 2}, "plateau", 3),
    ],
)
def test_it_stops_early(research, scores, options, reason, rounds):
    result = research(Team(*({f"a{n}": [submit(x)]} for n, x in enumerate(scores))), **options)
    assert (result.stop_reason, result.rounds) == (reason, rounds)


def test_the_evaluator_says_what_is_better_and_a_tie_keeps_the_first(research, problem):
    (problem / "hidden_eval_dir/evaluate.py").write_text(
        EVALUATOR.replace("new > old", "abs(new - 9) <= abs(old - 9)")
    )
    assert research(Team({"a": [submit(1), submit(8), submit(50), submit(8)]})).best.submission == "2"


NOISY = """
import json, os
from pathlib import Path

def grade_submission(path, context):
    submission = json.load(open(path))
    calls = Path(submission["counter"])
    calls.write_text(calls.read_text() + "." if calls.exists() else "")
    luck = 0 if calls.read_text() else submission["luck"]
    return {"valid": True, "score": submission["x"] + luck - 0.5 * context["metadata"]["final"]}

def is_better(new, old):
    return new > old
"""


def test_a_lucky_score_does_not_win_and_the_result_is_the_held_out_one(research, problem, tmp_path):
    # Without isolation, so that the evaluator can remember that it has seen a submission.
    (problem / "hidden_eval_dir/evaluate.py").write_text(NOISY)
    steps = [submit(1, luck=50, counter=f"{tmp_path}/lucky"), submit(5, luck=0, counter=f"{tmp_path}/sound")]
    result = research(Team({"a": steps}), sandbox="copy", allow_unisolated=True)
    assert (result.best.submission, result.best.remeasured, result.best.score) == ("2", (5,), 4.5)
    assert not result.isolated


def test_a_bad_proposal_is_explained_and_no_proposal_ends_the_run(server, problem, out):
    many = json.dumps({"approaches": [{"name": "a", "description": "b"}] * 4})
    commands = ["echo '{}' > p; research propose p", f"echo '{many}' > p; research propose p"]
    server.script = lambda c: Reply(command=commands[c.turn]) if c.turn < 2 else "I give up."
    result = api.research(problem, out=out, prepare=False, **OPTIONS)
    assert (result.stop_reason, result.best) == ("no_proposal", None)
    first, second = server.requests[-1].outputs
    assert "approaches: Field required" in first
    assert "at most 3" in second
    server.script = Team({"a": [submit(1)]})
    assert api.resume(out, rounds=1).best.score == 1


def test_a_model_that_refuses_every_call_fails_the_run(server, problem, out):
    server.script = lambda _: Reply("unknown parameter", status=400)
    with pytest.raises(EnvoptError, match="unknown parameter"):
        api.research(problem, out=out, prepare=False, **OPTIONS)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"agent": None}, "--agent"),
        ({"agent": "probe"}, "cannot be the implementer"),
        ({"budget": None}, "--budget"),
        ({"price": []}, "--price"),
        ({"implement_time": "soon"}, "--implement-time"),
        ({"gpus": "77"}, "no GPU"),
    ],
)
def test_bad_options_are_refused_before_a_run_is_made(server, problem, out, options, cause):
    with pytest.raises(BadInput, match=cause):
        api.research(problem, out=out, **OPTIONS | options)
    assert not out.exists()


def test_an_external_agent_can_run_a_bundled_problem(out):
    proposal = json.dumps({"approaches": [{"name": "Grid", "description": "Use the starter."}]})
    commands = [
        "ls",
        f"echo '{proposal}' > p; research propose p",
        "python initial.py; research submit submission.json",
    ]
    with started(
        "research", "circle-packing", "--agent", "external", "--rounds", 1, "--out", out, "--json"
    ) as process:
        until((out / "run.db").exists)
        for command in commands:
            claim = api.external_next(out, wait=90)
            assert "26 circles" in claim.prompt
            api.external_exec(claim.id, command)
            api.external_answer(claim.id, "Done.")
        result = json.loads(process.stdout.read())
    assert (result["best"]["score"], result["estimated"], result["spent_usd"]) == (2.158, True, 0)
    breakdowns = api.report(out).breakdowns.values()
    assert result["reference_cost"] == pytest.approx(sum(role.cost for role in breakdowns)) != 0


def test_an_external_agent_keeps_its_turn_when_it_is_interrupted(out):
    options = ["--agent", "external", "--no-prepare", "--out", out]
    with started("research", "circle-packing", *options):
        until((out / "run.db").exists)
        turn = api.external_next(out, wait=90).id
        with ThreadPoolExecutor() as pool:
            running = pool.submit(api.external_exec, turn, "touch begun; sleep 600")
            until(lambda: any(out.glob("work/*/begun")))
            api.watch(out, do=["message r1-proposal Try hexagons."])
            assert "Try hexagons." in running.result().output
        assert api.external_exec(turn, "ls begun").output == "begun"


def test_code_that_reads_the_data_runs_when_graded_and_when_exported(research, problem, out):
    (problem / "data").mkdir()
    (problem / "data/rows.csv").write_text("a,b")
    result = research(Team({"a": [submit(run="cat data/rows.csv")]}))
    assert result.best.message == "a,b"
    assert (out / "best/work/data/rows.csv").read_text() == "a,b"
