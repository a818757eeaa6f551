"""Each pipeline's runs, and applied workspaces, as the first release left them. If one fails, mend the code.

`PIPELINE-stopped` is the run `PIPELINE` as a kill would have left it part of the way through.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from envopt import api
from envopt.store.run import Run
from tests.depot import files_of
from tests.formats.make_pipelines import SCRIPTS, USER_FILES
from tests.model_server import ModelServer
from tests.repositories import SHOP

OUTCOMES = {
    "optimize": (lambda result: result.test.optimized.pass_rate, 1),
    "evaluate": (lambda result: (result.pass_rate, len(result.rollouts)), (1, 8)),
    "transfer": (
        lambda result: [(row.test.pairs, row.test.baseline.pass_rate) for row in result.rows],
        [(3, 1)],
    ),
    "research": (lambda result: (result.rounds, result.best.score), (2, 30)),
    "traverse": (lambda result: [episode.solved for episode in result.episodes], [True] * 3),
}
FRAMES = {
    "optimize": ("decision", {"discarded", "kept"}),
    "evaluate": ("passed", {True}),
    "transfer": ("test.pairs", {3}),
    "research": ("grade.score", {30}),
    "traverse": ("solved", {True}),
}
every_pipeline = pytest.mark.parametrize("pipeline", OUTCOMES)
every_workspace = pytest.mark.parametrize("workspace", ["applied", "applied-shared"])


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("version-1-pipelines.tar.xz"), tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server(pipeline, monkeypatch):
    with ModelServer(SCRIPTS[pipeline]) as server:
        server.install(monkeypatch)
        yield server


def rollouts(run):
    with Run.open(Path(run)) as opened:
        return list(opened.rollouts())


def look_up(workspace):
    command = [sys.executable, "-S", ".envopt/ws", "sql", "select code from stock order by code", "--json"]
    return json.loads(subprocess.check_output(command, cwd=workspace))["rows"]


@every_pipeline
def test_finished_and_stopped_runs_are_reported_on(pipeline):
    for run, finished in ((pipeline, True), (f"{pipeline}-stopped", False)):
        report = api.report(run)
        assert (report.pipeline, report.finished) == (pipeline, finished)
        assert report.verdict and Path(report.files["html"]).stat().st_size
        assert api.watch(run).state == ("finished" if finished else "interrupted")


@pytest.mark.isolation
@every_pipeline
def test_a_finished_run_gives_its_result_and_calls_no_model(pipeline, server):
    outcome, expected = OUTCOMES[pipeline]
    result = api.resume(pipeline)
    assert outcome(result) == expected
    assert not server.requests
    column, values = FRAMES[pipeline]
    assert set(result.to_frame()[column]) >= values


@pytest.mark.isolation
@every_pipeline
def test_a_stopped_run_resumes_and_keeps_its_work(pipeline, server):
    run, (outcome, expected) = f"{pipeline}-stopped", OUTCOMES[pipeline]
    shutil.rmtree("depot")
    shutil.rmtree("problem")
    before, spent = rollouts(run), api.watch(run).spent_usd

    result = api.resume(run)

    assert outcome(result) == expected
    assert rollouts(run)[: len(before)] == before
    assert result.spent_usd == pytest.approx(spent + server.cost_usd)
    assert api.report(run).finished


@every_workspace
def test_an_applied_workspace_is_refreshed_and_undone(workspace):
    assert look_up(workspace) == [[7], [9]]
    stock = {"stock.csv": "part,code\nbolt,12\nnut,13\n"}
    Path(workspace, "stock.csv").write_text(stock["stock.csv"])
    assert api.refresh(workspace, check=True).stale
    api.refresh(workspace)
    assert look_up(workspace) == [[12], [13]]

    api.apply(None, workspace, undo=True)
    left = {path: data.decode() for path, data in files_of(Path(workspace)).items() if ".git/" not in path}
    assert left == SHOP | USER_FILES | stock


@every_workspace
def test_an_old_tool_is_replaced_with_a_word_and_its_edits_are_kept(workspace):
    with Path(workspace, ".envopt/wslib/main.py").open("a") as file:
        file.write("# mine\n")
    guide = Path(workspace, ".envopt/guide.md").read_text()
    assert ".envopt/previous-1/" in api.refresh(workspace).notes[0]
    assert look_up(workspace) == [[7], [9]]
    assert Path(workspace, ".envopt/guide.md").read_text() == guide
    assert api.refresh(workspace).notes == ()
    api.apply(None, workspace, undo=True)
    left = files_of(Path(workspace, ".envopt"))
    assert [*left] == ["previous-1/wslib/main.py"] and left["previous-1/wslib/main.py"].endswith(b"# mine\n")


@every_workspace
def test_a_new_layer_replaces_an_applied_one_and_is_undone(workspace):
    api.build(workspace, "layer")
    api.apply("layer", workspace)
    assert look_up(workspace) == [[7], [9]]
    api.apply(None, workspace, undo=True)
    assert subprocess.check_output(["git", "status", "--short", "--ignored"], cwd=workspace) == b""
