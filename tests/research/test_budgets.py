"""Time, money, fresh contexts, and resuming."""

import re

import pytest

from envopt import api
from envopt.research.records import Assignment, Submission
from envopt.store.run import Run
from tests import commands
from tests.model_server import Reply
from tests.research.scripted import EVALUATOR, Team, started_research, submit, until

pytestmark = pytest.mark.isolation


def records(out, kind):
    with Run.open(out) as run:
        return {record.id: record for record in kind.every(run)}


def test_a_spender_is_held_to_its_share_and_goes_on_with_more_money(research, server, out):
    dear = Reply(command="research left", output_tokens=8000)
    team = Team({"spender": [submit(1), *[dear] * 8, submit(9)], "thrifty": [submit(2)]})
    result = research(team, budget=1)
    spender, thrifty = (records(out, Assignment)[id] for id in ("r1-1-spender", "r1-2-thrifty"))
    assert (spender.state, thrifty.state, result.best.score) == ("budget", "done", 2)
    assert 0.25 < spender.spent_usd <= 0.5
    assert re.fullmatch(r"Left: .*, \$0\.3\d", team.outputs("spender")[1])

    result = api.resume(out, budget=10)
    assert result.best.score == 9
    assert result.spent_usd == pytest.approx(server.cost_usd)
    assert records(out, Assignment)["r1-2-thrifty"].contexts == 1


def test_a_budget_that_buys_nothing_says_so(research, server):
    assert research(Team({"a": [submit(1)]}), budget=0.01).stop_reason == "budget"
    assert not server.requests


def test_an_agent_is_warned_then_stopped_at_its_deadline_and_goes_on_with_more_time(research, out):
    team = Team({"slow": ["echo saved > NOTES.md; sleep 600", "sleep 600"]})
    assert research(team, implement_time=8).best is None
    assert "Your deadline is near" in team.seen["slow"].prompts[-1]
    assert records(out, Assignment)["r1-1-slow"].state == "time"

    team.steps["slow"] = ["cat NOTES.md", submit(6)]
    assert commands.run_json("resume", out, "--implement-time", "1h")["best"]["score"] == 6
    assert "You are taking over" in team.seen["slow"].prompt
    assert team.outputs("slow")[0] == "saved"
    assert records(out, Assignment)["r1-1-slow"].seconds > 8


def test_the_run_has_a_time_limit_of_its_own(research):
    result = research(Team({"a": ["sleep 600"] * 3}, {"b": []}), total_time=2)
    assert (result.stop_reason, result.best) == ("time", None)


def test_a_full_context_is_followed_by_a_fresh_one(research, out):
    def second(conversation):
        fresh = "You are taking over" in conversation.prompt
        return submit(8) if fresh else Reply("This model's maximum context length is 100 tokens", status=400)

    team = Team({"a": ["cat NOTES.md; echo half done > NOTES.md", second]})
    assert research(team).best.score == 8
    assert team.outputs("a")[0] == "half done"
    assert records(out, Assignment)["r1-1-a"].contexts == 2


def test_a_kill_loses_no_score_and_resume_grades_by_the_problem_as_it_was(server, problem, out):
    evaluator = problem / "hidden_eval_dir/evaluate.py"
    evaluator.write_text(EVALUATOR.replace("time.sleep(600)", "time.sleep(2)"))
    server.script = team = Team({"a": [submit(10), submit(20, do="hang"), "sleep 600"]}, {"b": [submit(15)]})
    with started_research(problem, out, "--no-prepare") as process:
        until(lambda: (out / "run.db").exists() and "2" in records(out, Submission))
        process.kill()
    assert api.watch(out).state == "interrupted"
    evaluator.write_text("raise SystemExit")
    team.steps["a"] = []
    result = api.resume(out, rounds=2)
    assert [submission.score for submission in records(out, Submission).values()] == [10, 20, 15]
    assert result.best.score == 20
    assert sum("planning round 1" in request.prompt for request in server.requests) == 2  # One conversation.

    calls = len(server.requests)
    assert api.resume(out) == result
    assert len(server.requests) == calls
