import json
import os
import subprocess
import sys
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envopt.core.errors import BadInput
from envopt.runs.apply import apply
from envopt.store.run import Run
from envopt.workspace.install.markers import BEGIN, with_block, without_block
from envopt.workspace.layer import CONFIG, GUIDE
from envopt.workspace.snapshot import take_snapshot
from tests import commands
from tests.workspace.trees import contents, exact_state, make_layer, write

SETTINGS = ".claude/settings.local.json"


@pytest.fixture
def workspace(tmp_path):
    files = {
        "AGENTS.md": "Mine.\r\nNo end",
        "a.csv": "old",
        "junk/deep/b": "b",
        "tool": "a file",
        "keep": "k",
    }
    root = write(tmp_path / "w", files | {SETTINGS: '{"model":   "mine"}'})
    (root / "junk/deep/b").chmod(0o440)
    (root / "a.csv").chmod(0o640)
    (root / "junk/empty").mkdir(mode=0o700)
    return root


@pytest.fixture
def layer(tmp_path):
    files = {
        GUIDE: "Use ws.",
        ".envopt/catalog.db": "db",
        "a.csv": "new",
        "tool/run": "x",
        "index/words": "w",
    }
    config = {
        "derived": (".envopt/*.db", "index/"),
        "brief": "tr a-z A-Z; cat keep",
        "without_brief": "Find first.",
    }
    folder = make_layer(tmp_path / "l", files, deletions=("junk",), **config)
    (folder / ".envopt/catalog.db").chmod(0o600)
    return folder


def undo(workspace):
    return apply(None, workspace, undo=True)


def test_apply_lays_the_files_and_extends_the_instructions(workspace, layer):
    result = apply(layer, workspace)
    assert (result.replaced, set(result.deleted)) == (("a.csv",), {"junk/deep/b", "tool"})
    assert not (workspace / "junk").exists()
    assert (workspace / ".envopt/catalog.db").stat().st_mode & 0o777 == 0o600
    agents = (workspace / "AGENTS.md").read_bytes()
    assert agents.startswith(b"Mine.\r\nNo end\r\n")
    assert b"\r\nUse ws.\r\nFind first.\r\n" in agents
    assert "\n@AGENTS.md\n" in (workspace / "CLAUDE.md").read_text()
    assert "Use ws." in (workspace / "GEMINI.md").read_text()


@pytest.mark.parametrize("options", [{}, {"hook": True}, {"hook": True, "shared": True}])
def test_undo_restores_every_byte_also_after_a_second_apply(tmp_path, workspace, layer, options):
    before = exact_state(workspace)
    apply(layer, workspace, **options)
    apply(make_layer(tmp_path / "other", {GUIDE: "Other.", "keep/x": "x"}), workspace)
    assert (workspace / "a.csv").read_text() == "old"
    apply(layer, workspace, **options)
    assert (workspace / "AGENTS.md").read_text().count(BEGIN) == 1
    write(workspace, {".envopt/catalog.db": "rebuilt", ".envopt/new.db": "", ".envopt/__pycache__/a.pyc": ""})
    undo(workspace)
    assert exact_state(workspace) == before


def test_a_layers_modules_are_compiled_once_and_undo_removes_the_bytecode(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr(sys, "pycache_prefix", None)
    before = exact_state(workspace)
    apply(make_layer(tmp_path / "tool", {".envopt/lib/a.py": "A = 1", ".envopt/lib/b.py": "("}), workspace)
    assert [path.name[0] for path in workspace.rglob("*.pyc")] == ["a"]
    undo(workspace)
    assert exact_state(workspace) == before


def test_undo_keeps_later_edits(workspace, layer):
    apply(layer, workspace, hook=True)
    for name in ("AGENTS.md", "GEMINI.md"):
        write(workspace, {name: b"Top.\r\n" + (workspace / name).read_bytes() + b"Later."})
    settings = json.loads((workspace / SETTINGS).read_text())
    write(workspace, {"a.csv": "edited", "tool/run": "edited", SETTINGS: json.dumps(settings | {"x": 1})})
    assert len(undo(workspace).notes) == 3
    now = contents(workspace)
    assert json.loads(now.pop(SETTINGS)) == {"model": "mine", "x": 1}
    assert now == {
        "AGENTS.md": b"Top.\r\nMine.\r\nNo end\r\nLater.",
        "GEMINI.md": b"Top.\r\nLater.",
        "a.csv": b"edited",
        "a.csv.before-envopt": b"old",
        "tool/run": b"edited",
        "tool.before-envopt": b"a file",
        "junk/deep/b": b"b",
        "keep": b"k",
    }


def dies_at(step, action):
    """Run the action in a child that dies at its `step`th change to a folder. False if it got through."""
    if not (child := os.fork()):
        steps = count()

        def die(event, arguments):
            changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and "/w/" in str(
                arguments[0]
            )
            if changes and next(steps) == step:
                os._exit(9)

        sys.addaudithook(die)
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 9)
    return code == 9


@pytest.mark.parametrize("during", ["apply", "undo"])
def test_undo_works_after_a_crash_at_any_step(workspace, layer, during, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = exact_state(workspace)
    for step in count():
        if during == "undo":
            apply(layer, workspace)
        died = dies_at(step, lambda: apply(layer, workspace, undo=during == "undo"))
        undo(workspace)
        assert exact_state(workspace) == before, step
        if not died:
            break
    assert step > 10


def test_a_snapshot_sees_the_bare_workspace_under_an_applied_layer(workspace, layer, blobs):
    (workspace / "junk/empty").rmdir()
    write(workspace, {".gitignore": "*.private\n", "junk/a.private": "no"})
    bare = take_snapshot(workspace, blobs)
    apply(layer, workspace, hook=True, shared=True)
    assert take_snapshot(workspace, blobs) == bare


@pytest.mark.parametrize(
    ("path", "event"),
    [
        (SETTINGS, "UserPromptSubmit"),
        (".codex/hooks.json", "UserPromptSubmit"),
        (".gemini/settings.json", "BeforeAgent"),
    ],
)
def test_the_hook_delivers_the_brief_and_never_blocks(workspace, layer, path, event):
    apply(layer, workspace, hook=True)
    ((hook,),) = [group["hooks"] for group in json.loads((workspace / path).read_text())["hooks"][event]]

    def call():
        given = json.dumps({"hook_event_name": event, "prompt": "why $(x)? "}).encode()
        return subprocess.check_output(hook["command"], shell=True, cwd=workspace, input=given)

    assert json.loads(call())["hookSpecificOutput"] == {
        "hookEventName": event,
        "additionalContext": "WHY $(X)? k",
    }
    assert "Find first." not in (workspace / "GEMINI.md").read_text()
    assert "If no brief came with the task: Find first." in (workspace / "AGENTS.md").read_text()
    undo(workspace)
    assert call() == b""


def test_settings_that_cannot_be_parsed_are_left_alone(workspace, layer):
    write(workspace, {".gemini/settings.json": "// mine\n{}"})
    result = apply(layer, workspace, hook=True, harnesses=["gemini"])
    assert (result.hooks, result.guides) == ((), ("GEMINI.md",))
    assert "no hook" in result.notes[0]
    assert (workspace / ".gemini/settings.json").read_text() == "// mine\n{}"
    assert "Find first." in (workspace / "GEMINI.md").read_text()


@pytest.mark.parametrize(("shared", "seen"), [(True, {CONFIG, GUIDE, ".envopt/.gitignore"}), (False, set())])
def test_git_sees_only_the_recipe(workspace, layer, shared, seen):
    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    apply(layer, workspace, shared=shared)
    names = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=workspace, text=True)
    assert {name for name in names.split() if name.startswith((".envopt", "index"))} == seen


def test_nothing_is_written_through_a_link_and_secrets_stay(tmp_path, workspace, layer):
    outside = write(tmp_path / "outside", {"GEMINI.md": "global", "words": "theirs"})
    (workspace / "GEMINI.md").symlink_to(outside / "GEMINI.md")
    (workspace / "index").symlink_to(outside)
    (workspace / "CLAUDE.md").symlink_to("AGENTS.md")
    write(workspace, {"junk/.env": "KEY=1"})
    write(layer, {".mcp.json": "{}"})
    before, theirs = exact_state(workspace), exact_state(outside)
    assert apply(layer, workspace).guides == ("AGENTS.md",)
    assert (workspace / "junk/.env").exists()
    assert not (workspace / ".mcp.json").exists()
    assert exact_state(outside) == theirs
    undo(workspace)
    assert exact_state(workspace) == before


def test_to_exports_a_run_without_its_task_file(tmp_path, workspace, layer):
    write(workspace, {"tasks.jsonl": "answers"})
    options = {"hidden": [str(workspace / "tasks.jsonl")], "brief": True}
    Run.create(tmp_path / "run", "optimize", {"options": options}).close()
    layer.rename(tmp_path / "run/layer")
    before = exact_state(workspace)
    result = apply(tmp_path / "run", workspace, to=tmp_path / "copy")
    copy = contents(tmp_path / "copy")
    assert (copy["a.csv"], copy["keep"]) == (b"new", b"k")
    assert not [name for name in copy if name.startswith(("junk", "tasks", ".envopt/applied"))]
    assert result.measured_with_brief
    assert "--hook" in result.notes[0]
    assert exact_state(workspace) == before
    with pytest.raises(BadInput, match="holds something else"):
        apply(tmp_path / "run", workspace, to=tmp_path / "copy")


def test_undo_strips_the_guide_when_the_layers_folder_is_gone(tmp_path, workspace):
    before = contents(workspace)
    apply(make_layer(tmp_path / "plain", {GUIDE: "Hello."}), workspace)
    (workspace / ".envopt").rename(tmp_path / "moved")
    undo(workspace)
    assert contents(workspace) == before


def test_the_command(workspace, layer):
    before = exact_state(workspace)
    assert "AGENTS.md" in json.loads(commands.run("apply", layer, workspace, "--json").stdout)["guides"]
    refused = commands.run("apply", workspace, workspace)
    assert (refused.returncode, "Traceback" in refused.stderr) == (2, False)
    assert "Took the layer out" in commands.run("apply", "--undo", workspace).stdout
    assert "No layer is applied" in commands.run("apply", layer, workspace, "--undo").stdout
    assert exact_state(workspace) == before


@given(st.text("a \r\né#", max_size=6), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
def test_a_block_comes_out_as_it_went_in(text, encoding):
    data = text.encode(encoding)
    once = with_block(data, "guide")
    assert "guide" in once.decode(encoding)
    assert with_block(with_block(data, "other"), "guide") == once
    assert without_block(once) == data


def test_a_run_that_kept_nothing_does_not_displace_the_applied_layer(workspace, layer, tmp_path):
    apply(layer, workspace)
    with Run.create(tmp_path / "run", "optimize", {}) as run:
        run.put("run", "result", {"layer_hash": None})
    make_layer(tmp_path / "run/layer", {})
    before = exact_state(workspace)
    with pytest.raises(BadInput, match="kept no layer"):
        apply(tmp_path / "run", workspace)
    assert exact_state(workspace) == before


def test_undo_alone_means_this_folder(workspace, layer):
    before = contents(workspace)
    apply(layer, workspace)
    assert commands.run("apply", "--undo", cwd=workspace).returncode == 0
    assert contents(workspace) == before


@pytest.mark.parametrize("earlier", [False, True])
def test_an_apply_that_fails_at_any_step_leaves_what_it_found(
    workspace, layer, tmp_path, monkeypatch, earlier
):
    if earlier:
        apply(
            make_layer(tmp_path / "other", {GUIDE: "Other.", "keep/x": "x"}, deletions=("junk",)), workspace
        )
        write(workspace, {GUIDE: "Mine.", "keep/x": "edited"})
    before, replace = contents(workspace), os.replace

    def failing(source, target):
        if "/w/" in str(target) and next(steps) == step:
            raise OSError("the disk is full")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    for step in count():
        steps = count()
        try:
            apply(layer, workspace, hook=True)
            break
        except OSError:
            assert contents(workspace) == before, step
    assert step > 10
