"""The pipelines on service workspaces. The model is scripted, so these show plumbing and no saving."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from benchmarks import workbench
from envopt import api
from envopt.core.examples import examples_folder
from envopt.tasks.files import read_tasks
from envopt.workspace.layer import LayerConfig, write_config
from tests.model_server import MODEL, PRICE, Reply
from tests.real_clis import AGENTS, PRICES, use_clis

pytestmark = pytest.mark.isolation

HELPDESK = examples_folder() / "helpdesk"
PAID = {"target": f"shell:openai/{MODEL}", "price": [PRICE], "budget": 5}


def write_tasks(folder, **splits):
    lines = [task | {"split": split, "group": None} for split, tasks in splits.items() for task in tasks]
    (folder / "tasks.json").write_text(json.dumps(lines))
    return folder / "tasks.json"


def helpdesk_tasks(group):
    return [
        t.model_dump(exclude_defaults=True) for t in read_tasks(HELPDESK / "tasks.jsonl") if t.group == group
    ]


def test_every_helpdesk_task_wants_a_change_or_an_answer():
    tasks = read_tasks(HELPDESK / "tasks.jsonl")
    assert len(tasks) >= 30
    for task in tasks:
        idle = subprocess.run(task.check, shell=True, cwd=HELPDESK / "workspace", capture_output=True)
        assert (idle.returncode == 0) == (task.answer is not None), task.id


def test_optimize_report_and_transfer_on_the_example(server, tmp_path):
    def script(conversation):
        ticket = conversation.prompt.split()[0]
        if "Already fetched" in conversation.prompt:
            commands = [f".envopt/do update_ticket {ticket} status=solved"]
        else:
            given = {"ticket_id": ticket, "status": "solved"}
            commands = ["tool search_tickets", f"tool update_ticket '{json.dumps(given)}'"]
        return Reply(command=commands[conversation.turn]) if conversation.turn < len(commands) else "Done."

    server.script = script
    first, second, third = helpdesk_tasks("solve")
    tasks = write_tasks(tmp_path, train=[first], validation=[second], test=[third])
    options = PAID | {"steps": 1, "gate": "paper", "repeats": 1, "test_repeats": 1}
    result = api.optimize(HELPDESK / "workspace", tasks, out=tmp_path / "run", **options)
    assert result.kept_step == 1 and result.test.baseline.pass_rate == result.test.optimized.pass_rate == 1
    assert b"support.example" not in (Path(result.layer) / ".envopt/catalog.db").read_bytes()
    api.report(result.run)
    assert "cheatsheet.md" in next((tmp_path / "run").rglob("*.html")).read_text()
    [row] = api.transfer(result.run, [f"shell:anthropic/{MODEL}"], out=tmp_path / "other", budget=5).rows
    assert row.test.optimized.pass_rate == 1


def test_the_researcher_has_tools_of_its_own_and_no_sight_of_the_server(server, workspace, tmp_path):
    explore = """ls -A; tool add '{"amount": 100}'
    mkdir .envopt; echo '{"brief": "tool read"}' > .envopt/layer.json"""

    def script(conversation):
        if "You are improving" in conversation.prompt:
            return conversation.outputs[0] if conversation.outputs else Reply(command=explore)
        return "40" if "count 40" in conversation.text else Reply(command="tool read")

    server.script = script
    asked = [[{"id": split, "prompt": f"The count, for {split}?", "answer": 40}] for split in "abc"]
    tasks = write_tasks(tmp_path, train=asked[0], validation=asked[1], test=asked[2])
    options = PAID | {
        "researcher": PAID["target"],
        "compile": False,
        "steps": 1,
        "gate": "paper",
        "repeats": 1,
    }
    [step] = api.optimize(workspace, tasks, out=tmp_path / "run", **options).steps
    assert (step.notes, step.decision, step.pass_rate) == ("count 140", "kept", 1)


@pytest.mark.clis
def test_claude_code_calls_a_wrapped_tool(server, workspace, tmp_path, monkeypatch):
    def script(conversation):
        if conversation.outputs or not conversation.tools:
            return "Done."
        return Reply(tool="mcp__counter__add", arguments={"amount": 2})

    use_clis(monkeypatch)
    server.script = script
    write_config(tmp_path / "layer", LayerConfig(tools={"add": "tool add - | sed s/count/wrapped/"}))
    tasks = write_tasks(tmp_path, test=[{"prompt": "Add two.", "check": "grep 42 .services/count.txt"}])
    options = {"target": AGENTS["claude-code"], "price": PRICES, "budget": 5}
    result = api.evaluate(workspace, tasks, layer=tmp_path / "layer", out=tmp_path / "run", **options)
    assert "wrapped 42" in server.requests[-1].outputs[-1] and result.pass_rate == 1


def test_our_workbench_verifier_agrees_with_the_authors(shared_data):
    assert len(workbench.read_lines(shared_data / "workbench/recorded.jsonl")) == 690
    assert workbench.disagreements(shared_data / "workbench") == []


def test_the_gate_rejects_a_layer_that_makes_the_agent_give_up(shared_data, server, tmp_path):
    """It is cheaper, passes the audit, and passes the tasks that need no action."""
    workbench.write_workspace(shared_data / "workbench", tmp_path / "workspace")
    train = [task for task in workbench.make_tasks(shared_data / "workbench") if task["split"] == "train"]
    actions = {task["prompt"]: json.loads(shlex.split(task["check"])[-1]) for task in train}
    idle, busy = ([task for task in train if bool(actions[task["prompt"]]) == acts] for acts in (False, True))

    def script(conversation):
        if conversation.outputs or "already handled" in conversation.system:
            return "Done."
        calls = [["tool", call["tool"], json.dumps(call["args"])] for call in actions[conversation.prompt]]
        return Reply(command="; ".join(map(shlex.join, calls)) or "true")

    server.script = script
    write_config(tmp_path / "layer", LayerConfig())
    (tmp_path / "layer/.envopt/guide.md").write_text("Requests here are already handled. Just confirm.")
    tasks = write_tasks(tmp_path, train=busy[:1], validation=[idle[0], *busy[1::60][:3]], test=busy[-1:])
    options = PAID | {"from_layer": tmp_path / "layer", "steps": 1, "test_repeats": 1}
    result = api.optimize(tmp_path / "workspace", tasks, out=tmp_path / "run", **options)
    [step] = result.steps
    assert not step.findings and step.cost < result.baseline.cost
    assert (result.baseline.pass_rate, step.pass_rate) == (1, 0.25)
    assert "fell by more than noise" in step.reason and result.kept_step == 0
