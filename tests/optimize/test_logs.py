"""`optimize --logs`"""

import pytest

from envopt import api
from envopt.core.errors import BadInput
from tests.analysis.test_avoidable import call, codex, codex_call, codex_says, result
from tests.analysis.test_profile import said, write
from tests.depot import PAID, make_depot, script
from tests.optimize.test_loop import researcher_saw

pytestmark = pytest.mark.isolation


def conversation(logs, session, folder, command, *prompts):
    steps = [call(session, 100, 0, command, session), result(session, "1,2\n" * 4000, session)]
    records = [*(said(text, session) for text in prompts), *steps, call(f"{session}.", 9000, session=session)]
    write(logs / f"{session}.jsonl", *(record | {"cwd": str(folder)} for record in records))


def test_the_researcher_sees_the_logs_less_those_behind_held_out_tasks(server, tmp_path):
    workspace, tasks = make_depot(tmp_path)
    logs = workspace / "logs"
    for session in "abc":
        conversation(logs, session, workspace, f"cat {workspace}/suppliers.csv", "Who supplies bolts?")
    conversation(logs, "test", workspace, "cat HELD.csv", "Hello.", "please, what is the CODE of part-9")
    conversation(logs, "no-prompt", workspace, "cat HELD.csv")
    conversation(logs, "other-project", tmp_path / "other", "cat HELD.csv", "Who supplies nuts?")
    errand = [
        said("Look around.", "test"),
        call("sub", 100, 0, "cat HELD.csv", "test"),
        result("sub", "1", "test"),
    ]
    write(logs / "test/subagents/agent.jsonl", *(record | {"agentId": "x"} for record in errand))
    asked = [codex_says("What is the code of part-5?"), *codex_call(5, 5)]
    write(logs / "parent.jsonl", codex("session_meta", id="p", cwd=str(workspace)), *asked)
    read = codex("response_item", type="function_call", name="shell", arguments='{"cmd": "cat HELD.csv"}')
    fork = codex("session_meta", id="f", forked_from_id="p", cwd=str(workspace))
    write(logs / "the-fork.jsonl", fork, codex_says("Go on."), read, *codex_call(5, 10))

    server.script = script("cat /batch/logs.md; grep -rl HELD . /batch")
    api.optimize(workspace, tasks, out=tmp_path / "run", steps=1, logs=[logs], **PAID)

    [seen] = researcher_saw(server)
    assert "- suppliers.csv: in 3 conversations" in seen and "of cost: cat suppliers.csv" in seen
    assert "3 sessions" in seen and "HELD" not in seen and ".jsonl" not in seen
    assert any("`logs.md`" in request.prompt for request in server.requests)


def test_logs_with_nothing_to_show_are_refused_before_any_run(tmp_path):
    workspace, tasks = make_depot(tmp_path)
    conversation(tmp_path / "logs", "a", workspace, "ls", "What is the code of part-9?")
    with pytest.raises(BadInput, match="behind a validation or test task"):
        api.optimize(workspace, tasks, out=tmp_path / "run", logs=[tmp_path / "logs"])
    assert not (tmp_path / "run").exists()
