import subprocess

import pytest

from envopt.core.errors import BadInput
from envopt.store.run import Run
from envopt.workspace.history import commit_layer, diff_layers
from envopt.workspace.layer import (
    CONFIG,
    GUIDE,
    export_layer,
    find_layer,
    read_config,
    revise_layer,
    store_layer,
)
from envopt.workspace.manifest import materialize, read_manifest
from envopt.workspace.paths import is_harness_file
from envopt.workspace.snapshot import take_snapshot
from tests.workspace.trees import contents, make_layer, write


def test_a_layer_round_trips_with_its_modes(tmp_path, blobs):
    folder = make_layer(tmp_path / "l", {".envopt/ws": "#!", ".envopt/catalog.db": "db"}, deletions=("old",))
    (folder / ".envopt/ws").chmod(0o755)
    (folder / ".envopt/catalog.db").chmod(0o600)
    layer = store_layer(blobs, folder)
    make_layer(tmp_path / "out", {"stale": ""})
    export_layer(blobs, layer, tmp_path / "out")
    assert store_layer(blobs, tmp_path / "out") == layer
    for tree in (tmp_path / "out", materialize(blobs, layer)):
        assert (tree / ".envopt/catalog.db").stat().st_mode & 0o777 == 0o600
        assert (tree / ".envopt/ws").stat().st_mode & 0o777 == 0o755


def test_export_overwrites_nothing_but_a_layer(tmp_path, blobs):
    layer = store_layer(blobs, make_layer(tmp_path / "l", {}))
    with pytest.raises(BadInput, match="other than a layer"):
        export_layer(blobs, layer, write(tmp_path / "mine", {"a": "a"}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 2, "new": 1}', "format 2.*upgrade"),
        ('{"deletions": ["../x"]}', "inside the workspace"),
        ('{"deletions": ["."]}', "inside the workspace"),
        ('{"guide": "/x"}', "inside the workspace"),
        ('{"breif": "x"}', "breif"),
        ("{", "not valid JSON"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        find_layer(write(tmp_path, {CONFIG: text}))


def test_a_run_stands_for_its_layer(tmp_path):
    Run.create(tmp_path / "run", "optimize", {}).close()
    with pytest.raises(BadInput, match="has no layer"):
        find_layer(tmp_path / "run")
    assert make_layer(tmp_path / "run/layer", {}) == find_layer(tmp_path / "run")


def test_a_run_of_transfer_is_not_said_to_need_resuming(tmp_path):
    Run.create(tmp_path / "run", "transfer", {}).close()
    with pytest.raises(BadInput, match="name a run of optimize"):
        find_layer(tmp_path / "run")


def test_harness_files_are_known_nested_and_in_any_case():
    names = [".claude/settings.json", "a/.MCP.json", "OpenCode.json", "x/.gemini/y", ".codex", "mini.yaml"]
    assert all(map(is_harness_file, names))
    assert not any(map(is_harness_file, ["CLAUDE.md", "claude/settings.json", ".envopt/ws"]))


def test_revising_takes_writes_and_deletions_but_not_the_harness(tmp_path, blobs):
    snapshot = take_snapshot(write(tmp_path / "w", {"old/a": "", "b": "", ".mcp.json": ""}), blobs)
    files = {GUIDE: "one", "notes/a": "a", "x": "file", ".envopt/tool": "t"}
    first = store_layer(blobs, make_layer(tmp_path / "l", files, deletions=("b",), brief="cat"))
    written = write(tmp_path / "c", {GUIDE: "two", "x/y": "y", "b": "back", ".claude/settings.json": "{}"})
    (written / "out").symlink_to(tmp_path / "w")
    deleted = ["notes", "old", ".mcp.json", ".envopt/tool"]
    tree = materialize(blobs, revise_layer(blobs, first, written, deleted, snapshot))
    assert contents(tree).keys() == {CONFIG, GUIDE, "x/y", "b"}
    assert (tree / GUIDE).read_text() == "two"
    assert (read_config(tree).deletions, read_config(tree).brief) == (("old",), "cat")


def test_revising_nothing_changes_no_hash_and_the_bare_workspace_can_be_revised(tmp_path, blobs):
    layer = revise_layer(blobs, None, write(tmp_path / "c", {GUIDE: "hello"}), [])
    assert read_manifest(blobs, layer).keys() == {CONFIG, GUIDE}
    assert revise_layer(blobs, layer, write(tmp_path / "none", {}), []) == layer


def test_history_is_a_git_repository_with_pointers_for_big_files(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    files = {GUIDE: "one\n", 'odd "name\n': "x\n", ".envopt/text/a": "derived words", "big": "big\n" * 99_999}
    folder = make_layer(tmp_path / "l", files, derived=(".envopt/text/",))
    with Run.create(tmp_path / "run", "optimize", {}) as run:
        first = commit_layer(run, store_layer(run.blobs, folder), "Step 1", None)
        layer = store_layer(run.blobs, write(folder, {GUIDE: "two\n"}))
        second = commit_layer(run, layer, "Step 2", first)
        sibling = commit_layer(run, layer, "Other", first, branch="other")
        whole, step = diff_layers(run, None, first), diff_layers(run, first, second)
    assert whole.count("+envopt blob ") == 2
    assert "derived words" not in whole
    assert step.count("diff --git") == 1
    assert "-one\n+two\n" in step
    git = ["git", f"--git-dir={tmp_path}/run/history"]
    subprocess.run([*git, "fsck", "--strict"], check=True)
    assert set(subprocess.check_output([*git, "rev-list", "--all"], text=True).split()) == {
        first,
        second,
        sibling,
    }
