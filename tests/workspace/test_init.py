import json
import subprocess
import sys

import pytest

from envopt import api
from envopt.workspace.layer import CONFIG, GUIDE
from tests import commands
from tests.workspace.trees import exact_state, write

FILES = {
    "stock.csv": "item,count\nbolt,3\nwasher,40\n",
    "hr/salaries.csv": "person,salary\nclerk,51234\n",
    "trips/flights.csv": "airline,destination,fare\nNorthwind,Lisbon,310\n",
    "AGENTS.md": "Mine.\n",
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write(tmp_path / "home", {"notes": ""})))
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
