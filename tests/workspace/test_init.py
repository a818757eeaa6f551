import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from envopt import api
from envopt.workspace.layer import CONFIG, GUIDE
from tests import commands
from tests.workspace.trees import contents, exact_state, write

FILES = {
    "stock.csv": "item,count\nbolt,3\nwasher,40\n",
    "hr/salaries.csv": "person,salary\nclerk,51234\n",
    "trips/flights.csv": "airline,destination,fare\nNorthwind,Lisbon,310\n",
    "AGENTS.md": "Mine.\n",
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write(tmp_path / "home", {"notes": ""})))
    monkeypatch.setenv("ENVOPT_UPDATE_SECONDS", "600")
    return write(tmp_path / "my work", FILES)


def ws(root, *arguments):
    return subprocess.run(
        [sys.executable, root / ".envopt/ws", *arguments], capture_output=True, text=True
    ).stdout


def prompt(root, text, conversation="one", cwd=None):
    event = {"prompt": text, "session_id": conversation, "cwd": str(cwd or root)}
    hook = [sys.executable, root / ".envopt/hook.py", "claude-code"]
    said = subprocess.check_output(hook, input=json.dumps(event), text=True, cwd=cwd or root)
    return json.loads(said)["hookSpecificOutput"]["additionalContext"] if said else ""


def git_worktree(root):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in ("init", "add .", "commit -m first", "worktree add ../second"):
        subprocess.run([*git, *words.split()], cwd=root, check=True, capture_output=True)
    return root.parent / "second"


def change_settings(root, **settings):
    config = json.loads((root / CONFIG).read_text())
    write(root, {CONFIG: json.dumps(config | {"settings": config["settings"] | settings})})


def test_init_finds_the_agents_and_undo_takes_all_of_it_out(root, tmp_path):
    write(tmp_path / "home", {".claude/settings.json": '{"model":  "mine"}'})
    before = exact_state(root), exact_state(tmp_path / "home/.claude")
    result = commands.run_json("init", cwd=root, env={"PATH": str(tmp_path)})
    assert (result["guides"], result["coverage"]["tables"]) == (["CLAUDE.md"], 3)
    assert "washer" in prompt(root, "How many of the item washer are in stock?")
    assert commands.run("init", root).returncode == 0
    api.apply(None, root, undo=True)
    assert (exact_state(root), exact_state(tmp_path / "home/.claude")) == before


def test_a_second_apply_keeps_settings_guide_and_wiring(root, tmp_path):
    api.build(root, tmp_path / "layer")
    api.init(root, harnesses=["codex", "gemini"])
    change_settings(root, exclude=["hr/"], rows=7)
    write(root, {GUIDE: "My guide.", "GEMINI.md": (root / "GEMINI.md").read_text().replace("ws", "WS")})
    for again in ("apply", "init", "apply"):
        result = api.apply(tmp_path / "layer", root) if again == "apply" else api.init(root)
        assert b"51234" not in (root / ".envopt/catalog.db").read_bytes()
        assert json.loads((root / CONFIG).read_text())["settings"]["rows"] == 7
        assert "My guide." in (root / "AGENTS.md").read_text()
        assert "WS" in (root / "GEMINI.md").read_text()
        assert result.hooks == (".codex/hooks.json", ".gemini/settings.json")
    assert "salaries" not in ws(root, "tables")


def test_the_hook_briefs_each_task_once(root):
    api.init(root, harnesses=["codex"])
    task = "How many of the item washer are in stock?"
    assert "washer" in prompt(root, task)
    for text in ("ok, go on", task, "Thanks. Please count that washer stock again, more carefully"):
        assert prompt(root, text) == ""
    assert "Northwind" in prompt(root, "What fare did the airline charge for flights to Lisbon?")
    assert "washer" in prompt(root, task, "another")
    log = (root / ".envopt/local/hook.jsonl").read_text()
    assert [json.loads(line)["first"] for line in log.splitlines()] == [True, *[False] * 4, True]
    assert "washer" not in log


def test_ws_updates_itself_and_runs_no_other_command_of_the_layer(root, monkeypatch):
    api.init(root, harnesses=["cursor"])
    config = json.loads((root / CONFIG).read_text())
    write(root, {CONFIG: json.dumps(config | {"build": [*config["build"], "touch ran"]})})
    change_settings(root, exclude=["hr/"])
    write(root, {"stock.csv": FILES["stock.csv"].replace("40", "77")})
    assert ws(root, "sql", "select max(count) as most from stock").split() == ["most", "77"]
    assert "salaries" not in ws(root, "tables")
    write(root, {"new/parts.csv": "part,price\nnut,5\n"})
    with monkeypatch.context() as patch:
        patch.setenv("ENVOPT_NO_UPDATE", "1")
        assert ws(root, "tables").startswith("STALE")
    assert ws(root, "sql", "select part from parts").split() == ["part", "nut"]
    assert not (root / "ran").exists()
    write(root, {".envopt/local/unfinished": "", ".envopt/text/gone.pdf.txt": "left by a killed update"})
    assert "STALE" not in ws(root, "tables")
    assert not (root / ".envopt/text/gone.pdf.txt").exists()


def test_a_new_worktree_gets_a_layer_of_its_own_files_until_undo(root, tmp_path):
    tree = git_worktree(root)
    before = exact_state(tree)
    api.init(root, harnesses=["claude-code"])
    write(tree, {"stock.csv": FILES["stock.csv"].replace("40", "77")})
    said = prompt(root, "How many of the item washer are in stock?", cwd=tree / "hr")
    assert "The user pays" in said and f"'{root}/.envopt/ws'" in said
    query = [root / ".envopt/ws", "sql", "select max(count) from stock"]
    assert subprocess.check_output(query, cwd=tree / "hr", text=True).split()[-1] == "77"
    assert ws(root, *query[1:]).split()[-1] == "40"
    assert not subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=tree)
    write(tree, FILES)
    api.apply(None, root, undo=True)
    assert exact_state(tree).keys() == before.keys()


def test_two_workspaces_share_the_home_and_leave_it_as_it_was(root, tmp_path):
    home = write(tmp_path / "home", {".claude/settings.json": '{"permissions": {"allow": []},  "a": 1}'})
    other, before = write(tmp_path / "other", {"a.txt": "words"}), contents(home)
    for workspace in (root, other):
        api.init(workspace, harnesses=["claude-code", "codex", "gemini"])
    settings = json.loads((home / ".claude/settings.json").read_text())
    assert not [rule for rule in settings["permissions"]["allow"] if "test:" in rule or "(.envopt" in rule]
    event = json.dumps({"prompt": "How many of the item washer are in stock?", "cwd": str(root / "hr")})
    said = [
        subprocess.check_output(group["hooks"][0]["command"], shell=True, input=event, text=True)
        for group in settings["hooks"]["UserPromptSubmit"]
    ]
    assert "washer" in said[0] and said[1] == ""
    for workspace in (root, other):
        api.apply(None, workspace, undo=True)
    assert {path: data for path, data in contents(home).items() if ".cache" not in path} == before


async def test_ws_over_mcp(root):
    before = exact_state(root)
    assert api.init(root, harnesses=["cursor", "copilot"], mcp=True).guides == (
        "AGENTS.md",
        ".github/copilot-instructions.md",
    )
    entry = json.loads((root / ".cursor/mcp.json").read_text())["mcpServers"]["envopt-ws"]
    async with Client(StdioServerParameters(**entry)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["find", "sql", "tables", "read"]
        assert "51234" in (await client.call_tool("sql", {"query": "select * from salaries"})).content[0].text
        assert (await client.call_tool("sql", {"query": "drop table stock"})).is_error
    api.apply(None, root, undo=True)
    assert exact_state(root) == before


def test_status_says_what_is_installed_used_and_to_fix(root):
    assert not api.status(root).installed
    api.init(root, harnesses=["claude-code", "codex"])
    for text in ("How many of the item washer are in stock?", "ok, go on"):
        prompt(root, text)
    ws(root, "tables")
    status = api.status(root / "hr")
    assert status.fresh and (status.use.prompts, status.use.briefs, status.use.ws_verbs) == (
        2,
        1,
        {"tables": 1},
    )
    assert [bool(agent.last_fired and agent.permissions) for agent in status.agents] == [True, False]
    assert len(status.fixes) == 1 and "/hooks" in status.fixes[0]


def test_from_a_subfolder_no_command_takes_the_wrong_file_or_folder_in_silence(root):
    write(root, {"README.md": "The shop.\n", "hr/README.md": "Our staff.\n"})
    api.init(root, harnesses=["codex"])

    def read(name):
        command = [sys.executable, root / ".envopt/ws", "read", name]
        return subprocess.run(command, cwd=root / "hr", capture_output=True, text=True)

    assert "name ./README.md or ../README.md" in read("README.md").stderr
    assert "Our staff" in read("./README.md").stdout and "The shop" in read("../README.md").stdout
    assert f"There is a layer in {root}" in commands.run("apply", "--undo", cwd=root / "hr").stdout


def test_status_names_a_stale_catalog_and_a_lost_guide(root):
    api.init(root, harnesses=["claude-code"])
    write(root, {"CLAUDE.md": "Mine.", "stock.csv": "item\nnone\n"})
    said = commands.run("status", cwd=root).stdout
    assert "is stale" in said and "claude-code has lost its guide" in said


def test_a_teammates_checkout_of_a_shared_layer_builds_itself_and_stays_clean(root, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    api.init(root, harnesses=["codex"], shared=True, home=False)
    tree = git_worktree(root)
    assert ws(tree, "sql", "select max(count) from stock").split()[-1] == "40"
    assert api.init(tree, harnesses=["codex"], home=False).recipe is None
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=tree)
