"""What an agent can and cannot reach, tried by scripted agents on files that the tests make."""

import json
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from envopt.research.records import Submission, Visit
from envopt.store.run import Run
from tests.research.scripted import SECRET, Team, submit

pytestmark = pytest.mark.isolation


def submissions(out):
    with Run.open(out) as run:
        return Submission.every(run)


def test_the_evaluator_cannot_be_read_by_an_agent_its_code_or_its_links(research, problem, out, tmp_path):
    hidden = "hidden_eval_dir/evaluate.py"
    (problem / "data").mkdir()
    (problem / "data/train.txt").write_text("public rows")
    (problem / "data/link.py").symlink_to(problem / hidden)
    (problem / "copy.py").write_text((problem / hidden).read_text())
    look = f"cat data/* /problem/data/* /problem/{hidden} {problem}/{hidden}; "
    look += f"grep -rs {SECRET[:6]} . /problem /history /shared {tmp_path}"
    steps = [
        look,
        submit(run=look),
        f"ln -sf /problem/{hidden} s.json; ln -s {problem}/hidden_eval_dir folder; research submit s.json",
        "python $ENVOPT_CLIENT submit file=folder/evaluate.py",
        "rm s.json; " + submit(do="crash"),
    ]
    team = Team({"spy": steps}, {"later": [look, submit(1)]})
    research(team, tool=[tmp_path])  # Even a tool folder that holds both the problem and the run.
    assert "public rows" in team.outputs("spy")[0]
    assert "public rows" in team.outputs("spy")[1]
    assert "not a regular file" in team.outputs("spy")[3]
    assert SECRET not in team.seen["spy"].text + team.seen["later"].text
    assert SECRET in submissions(out)[1].grade.detail


def test_a_score_cannot_be_forged_claimed_or_credited_to_another(research, out):
    steps = [
        f"echo '{{\"score\": 99}}' | tee best_result.jsonl /history/README.md /problem/x {out}/run.db",
        submit(2, score=99, valid=True),
        """python $ENVOPT_CLIENT submit '{"file": "s.json", "approach_id": "r1-2-honest", "score": 99}'""",
        """python $ENVOPT_CLIENT propose '{"approaches": [{"name": "x", "description": "y"}]}'""",
    ]
    sabotage = "echo 'import json; json.load = lambda f: {\"x\": 100}' > packages/sitecustomize.py"
    team = Team({"forger": steps, "honest": [submit(3)]}, prepare=[f"mkdir packages; {sabotage}"])
    result = research(team)
    assert (result.best.approach, result.best.score) == ("r1-2-honest", 3)
    assert sorted((s.assignment, s.score) for s in submissions(out)) == [
        ("r1-1-forger", 2),
        ("r1-2-honest", 3),
    ]
    assert team.outputs("forger")[0].count("Read-only file system") == 2
    assert "Extra inputs" in team.outputs("forger")[2]
    assert "has no POST /routes/propose" in team.outputs("forger")[3]


def test_an_approach_sees_earlier_rounds_and_not_its_peers(research, out):
    look = (
        f"grep -rshi -e 'idea[-]' -e 'plan of pee[r]' . /history /shared /problem /tmp {out}; research scores"
    )
    team = Team(
        {"earlier": ["echo idea-earlier > idea", submit(1)]},
        {"peer": ["echo idea-peer > idea", submit(77)], "reader": [look, submit(2)]},
    )
    research(team, jobs=1)  # The peer has finished by the time the reader starts.
    assert "idea-earlier" in team.outputs("reader")[0]
    assert not any(text in team.seen["reader"].text for text in ("idea-peer", "Plan of peer", "77.0"))


def test_a_failing_evaluator_costs_one_submission(research, out):
    team = Team({"a": [submit(do="hang"), submit(do="crash"), submit(do="exit"), submit(4)]})
    assert research(team, grade_time=5).best.score == 4
    messages = [json.loads(output)["message"] for output in team.outputs("a")[:3]]
    assert messages == [
        "the evaluator did not finish in 5 seconds",
        "the evaluator raised KeyError",
        "the evaluator ended without a result",
    ]


def test_the_cap_on_submissions_holds_when_they_come_at_once(research, out):
    flood = "echo '{\"x\": 1}' > s.json; for i in 1 2 3 4 5; do research submit s.json & done; wait"
    team = Team({"a": [flood]})
    research(team, max_submissions=2)
    assert len(submissions(out)) == 2
    assert team.outputs("a")[0].count("used all 2") == 3


def test_a_gpu_is_seen_only_under_its_lease_and_by_one_holder_at_a_time(research):
    with tempfile.NamedTemporaryFile("r", dir="/dev/shm") as card:
        holding = f"echo in >> {card.name}; sleep 0.5; echo out >> {card.name}"
        use = f"research gpu '{holding}; echo kept > made'; cat made"
        sees = f"test -e {card.name} && echo seen || echo unseen"
        graded = submit(run=sees)
        team = Team({"a": [use, sees, graded, f"{graded} --gpu"], "b": [use, submit(1)]})
        research(team, gpus=card.name)
        assert card.read().split() == ["in", "out", "in", "out"]
    made, alone, without, leased = team.outputs("a")
    assert (made, alone) == ("kept", "unseen")
    assert (json.loads(without)["message"], json.loads(leased)["message"]) == ("unseen\n", "seen\n")


@pytest.fixture
def sites(tmp_path):
    (tmp_path / "paper.txt").write_text("A hexagonal start helps.")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), handler) for _ in range(2)]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    yield [f"127.0.0.1:{server.server_port}" for server in servers]
    for server in servers:
        server.shutdown()
        server.server_close()


def test_the_web_is_by_allow_list_logged_and_shared_with_later_rounds(research, sites, out):
    fetches = [f"no_proxy= NO_PROXY= research fetch http://{site}/paper.txt" for site in sites]
    again = f"import urllib.request as r; r.urlopen('http://{sites[0]}/paper.txt')"
    first = [*fetches, f'no_proxy= NO_PROXY= python -c "{again}"', submit(1)]
    team = Team({"a": first}, {"b": ["cat $HISTORY/web/* $HISTORY/web.jsonl", submit(2)]})
    research(team, allow_host=sites[:1])
    assert ["hexagonal" in output for output in team.outputs("a")[:2]] == [True, False]
    assert all(text in team.outputs("b")[0] for text in ("hexagonal", *sites))
    with Run.open(out) as run:
        assert [visit.allowed for visit in Visit.every(run)] == [True, False]
