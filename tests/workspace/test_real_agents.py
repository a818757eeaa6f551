"""`init`, and then the real CLIs with only the approvals that it asks for."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from envopt import api
from tests.real_clis import use_clis
from tests.workspace.test_init import git_worktree, root  # noqa: F401

pytestmark = [pytest.mark.clis, pytest.mark.timeout(900)]


@pytest.mark.parametrize(
    ("name", "in_git"),
    [("claude-code", True), ("claude-code", False), ("codex", True), ("gemini", False)],
)
def test_one_brief_and_ws_without_a_prompt_wherever_the_agent_starts(root, name, in_git, monkeypatch):  # noqa: F811
    use_clis(monkeypatch)
    starts = [root, root / "hr", *([git_worktree(root)] if in_git else [])]
    api.init(root, harnesses=[name])
    alone = [
        "bwrap",
        "--unshare-net",
        "--unshare-pid",
        "--dev-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "--die-with-parent",
    ]
    command = [*alone, sys.executable, "-m", "tests.workspace.agent_at_work", name, *starts]
    for start, seen in zip(
        starts, json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2])), strict=True
    ):
        assert seen["sent"].count(" matches:") == seen["sent"].count("The user pays") == 1, start
        assert "4711" in seen["outputs"][0], start
        assert ("ok, go on" in seen["sent"]) == (start == root / "hr")
    fired = [json.loads(line) for line in (root / ".envopt/local/hook.jsonl").read_text().splitlines()]
    assert [bool(entry["brief"]) for entry in fired] == [True, True, False, *[True] * in_git]
