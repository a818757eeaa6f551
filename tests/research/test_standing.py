"""What `watch` says of a run: one consistent state, and why it stopped."""

import signal
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest

from envopt import api
from envopt.core.errors import EnvoptError
from envopt.research.records import Assignment, Grade, Submission
from envopt.store.run import Run
from tests.depot import make_depot
from tests.model_server import PRICE, Reply
from tests.research.scripted import OPTIONS, Team, started_research, submit, until

CONFIG = {"problem": "p", "better": "higher", "options": {"rounds": 1}}
DEAR = Reply(command="true", output_tokens=8000)


def states(out):
    return [a.state for a in api.watch(out).assignments[1:]] if (out / "run.db").exists() else []


def text(out):
    return " ".join(api.watch(out).text.split()) if (out / "run.db").exists() else ""


def test_every_glance_is_of_one_moment_while_grades_are_written(out, monkeypatch):
    fields = dict.fromkeys(("description", "file", "sha256", "files", "commit"), "") | {"round": 1, "time": 0}
    read_all, waiting = Run.all, []
    with Run.create(out, "research", CONFIG) as writer:
        for id in "abc":
            Assignment(id=id, role="implement", round=1, name=id).save(writer)

        def grade_one_and_submit_another():
            number = len(read_all(writer, Submission.kind))
            with writer.db.atomic():
                if waiting:
                    waiting.pop().save(writer, grade=Grade(valid=True, score=number))
                writer.put("run", "ranking", [str(id) for id in range(number, 0, -1)])
                waiting.append(
                    Submission(id=str(number + 1), assignment="abc"[number % 3], **fields).save(writer)
                )

        def read_and_then_write(run, kind):
            found = read_all(run, kind)
            grade_one_and_submit_another()
            return found

        grade_one_and_submit_another()
        grade_one_and_submit_another()
        monkeypatch.setattr(Run, "all", read_and_then_write)
        glances = [api.watch(out) for _ in range(4)]
    assert len({glance.best_score for glance in glances}) == 4
    assert all(f"Best score: {glance.best_score:g};" in glance.text for glance in glances)


def test_watch_outlives_a_failed_read(out, monkeypatch):
    monkeypatch.setattr("envopt.runs.watch.REFRESH_SECONDS", 0.01)
    seen, done = [], threading.Event()

    def each(glance):
        seen.append(glance)
        return not done.is_set()

    with Run.create(out, "research", CONFIG) as run, ThreadPoolExecutor() as pool:
        watching = pool.submit(api.watch, out, port=0, each=each)
        try:
            url = until(lambda: seen)[0].url
            run.put("run", "ranking", ["7"])
            assert "KeyError" in until(lambda: seen[-1].unread)
            with pytest.raises(HTTPError, match="503") as refused:
                urllib.request.urlopen(url)
            refused.value.close()
            run.put("run", "ranking", [])
            until(lambda: not seen[-1].unread)
            with urllib.request.urlopen(url) as page:
                assert b"Approaches" in page.read()
        finally:
            done.set()
        assert watching.result().state == "running"


@pytest.mark.isolation
def test_more_money_revives_an_approach_and_the_end_names_what_stopped_each(research, out):
    def thrifty_when_revived(conversation):
        return submit(9) if "You are taking over" in conversation.prompt else "true"

    spender = [thrifty_when_revived, *[DEAR] * 30]
    team = Team({"a": spender, "b": spender, "c": ["sleep 600"]})
    with ThreadPoolExecutor() as pool:
        run = pool.submit(research, team, budget=1, implement_time=120)
        until(lambda: states(out) == ["budget", "budget", "working"])
        api.watch(out, do=["budget 2"])
        until(lambda: api.watch(out).best_score and states(out) == ["budget", "budget", "working"])
        api.watch(out, do=["stop r1-3"])
        result = run.result()
    assert (result.stop_reason, result.best.score, result.submissions) == ("budget", 9, 2)
    assert "the money ran out" in text(out)
    assert "In round 1, 2 agents ran out of money, 1 agent ended on a person's order." in text(out)


@pytest.mark.isolation
def test_an_outage_shows_while_it_lasts_and_a_refused_key_is_named(research, out):
    replies = [Reply("overloaded", status=500)]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(research, Team({"a": [lambda _: replies[-1]]}))
        shown = until(lambda: "calls failing" in (shown := text(out)) and shown)
        assert "answered 500: overloaded" in shown and "working" not in shown
        replies.append(Reply("bad key", status=401))
        with pytest.raises(EnvoptError):
            run.result()
    assert text(out).startswith("The run failed.") and "answered 401: bad key" in text(out)
    replies.append(submit(1))
    api.resume(out)
    assert text(out).startswith("Best score: 1")


@pytest.mark.isolation
def test_after_ctrl_c_nobody_is_shown_at_work(server, problem, out):
    server.script = team = Team({"a": ["sleep 600"]})
    with started_research(problem, out, "--no-prepare") as process:
        until(lambda: "a" in team.seen)
        assert "a working" in text(out)
        process.send_signal(signal.SIGINT)
        process.wait()
    assert text(out).startswith("The run was interrupted.")
    assert "a interrupted" in text(out) and "working" not in text(out)


@pytest.mark.isolation
def test_an_optimize_run_that_ran_out_of_money_says_so(server, out, tmp_path):
    server.script = lambda _: Reply("Done.", output_tokens=8000)
    api.optimize(*make_depot(tmp_path), target=OPTIONS["agent"], price=[PRICE], budget=0.5, out=out)
    assert text(out).startswith("The money ran out. No layer was kept") and "--budget USD" in text(out)
