"""Every later release must open what the first one wrote. If one of these fails, mend the code.

The archive holds a workspace, its compiled layer, a finished `optimize` run of a scripted paid agent, and
that run as it was when it stopped during its test. All have been moved from where they were made.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from envopt import api
from envopt.budget.ledger import Ledger
from envopt.store import run as runs
from envopt.store.run import Run
from envopt.workspace import layer as layers
from tests import commands
from tests.depot import AGENT, code, files_of, target
from tests.model_server import ModelServer


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version-1.tar.xz"), tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server(monkeypatch):
    with ModelServer(target) as server:
        server.install(monkeypatch)
        yield server


def look_up(workspace):
    query = "select code from stock where part = 'part-3'"
    command = [sys.executable, "-S", f"{workspace}/.envopt/ws", "sql", query, "--json"]
    return json.loads(subprocess.check_output(command))["rows"]


def test_a_finished_run_gives_its_result_where_it_now_lies(tmp_path):
    result = api.resume("run")
    assert result.kept_step == 1 and result.test.proven and result.spent_usd > 0
    assert (result.run, result.layer) == (str(tmp_path / "run"), str(tmp_path / "run/layer"))


@pytest.mark.parametrize(("run", "finished"), [("run", True), ("stopped", False)])
def test_a_run_is_reported_on(run, finished):
    assert api.report(run).finished == finished
    assert "grep PART" in Path(run, "report/report.html").read_text()
    assert api.watch(run).text


@pytest.mark.isolation
def test_a_stopped_run_resumes_without_its_workspace(server):
    shutil.rmtree("depot")
    with Run.open(Path("stopped")) as run:
        spent, before = Ledger(run).spent_usd, list(run.rollouts())

    result = api.resume("stopped")

    assert result.test.saving == pytest.approx(api.resume("run").test.saving, abs=0.02)
    assert server.requests and result.spent_usd == pytest.approx(spent + server.cost_usd)
    with Run.open(Path("stopped")) as run:
        assert all(run.rollout(rollout.id) == rollout for rollout in before)


@pytest.mark.isolation
def test_a_run_is_transferred(server):
    [row] = api.transfer("run", [AGENT.replace("openai", "anthropic")], budget=5, out="moved").rows
    assert row.test.saving > 0.5 and row.test.optimized.pass_rate == 1


@pytest.mark.isolation
@pytest.mark.parametrize("layer", ["run", "compiled"])
def test_a_layer_passes_its_audit(layer):
    assert api.audit(layer, "depot", "depot/tasks.jsonl").passed


def test_a_runs_layer_is_applied_and_undone():
    before = files_of(Path("depot"))
    api.apply("run", "depot")
    assert "grep PART" in Path("depot/AGENTS.md").read_text()
    api.apply(None, "depot", undo=True)
    assert files_of(Path("depot")) == before


def test_a_compiled_layer_answers_and_is_refreshed():
    api.apply("compiled", "depot")
    assert look_up("depot") == [[code(3)]]
    Path("depot/stock.csv").write_text("part,code,note\npart-3,12,moved\npart-4,13,moved\n")
    api.refresh("depot")
    assert look_up("depot") == [[12]]


def test_a_compiled_layer_is_measured():
    assert api.evaluate("depot", "depot/tasks.jsonl", layer="compiled", out="measured").pass_rate == 1


def check_refusal(command):
    before = files_of(Path("depot"))
    done = commands.run(*command.split())
    assert done.returncode == 2 and "upgrade envopt" in done.stderr, done.stderr
    assert files_of(Path("depot")) == before


@pytest.mark.parametrize(
    "command",
    [
        "resume run",
        "report run",
        "watch run --once",
        "transfer run --to probe",
        "audit run",
        "apply run depot",
    ],
)
def test_a_newer_run_is_refused(command):
    with Run.open(Path("run"), write=True) as run:
        run.put("run", "format", runs.FORMAT + 1)
    check_refusal(command)


@pytest.mark.parametrize(
    "command",
    [
        "apply compiled depot",
        "audit compiled",
        "build depot --out compiled",
        "evaluate depot --tasks depot/tasks.jsonl --layer compiled",
    ],
)
def test_a_newer_layer_is_refused(command):
    newer = {"format": layers.FORMAT + 1, "guide": {"a shape": "to come"}}
    Path("compiled", layers.CONFIG).write_text(json.dumps(newer))
    check_refusal(command)
