"""The whole loop on a repository, a data project and Harbor tasks; and tasks from Git history."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from envopt import api
from envopt.core.errors import BadInput
from envopt.core.examples import examples_folder
from envopt.tasks.files import read_tasks
from envopt.tasks.task import write_files
from envopt.workspace.git import apply_patch
from tests import commands
from tests.model_server import MODEL, PRICE, ModelServer, Reply
from tests.repositories import BAD, FIX, GOOD, PAID, PRICES, SHOP, TEST, commit, running, write

pytestmark = pytest.mark.isolation

EXAMPLES = ["repository", "data-project"]


def solver(solutions):
    """Without a brief, it reads everything first."""

    def script(talk):
        solution = next(command for prompt, command in solutions.items() if prompt in talk.prompt)
        steps = (
            [solution]
            if "ws " in talk.system + talk.prompt
            else ["tail -n+1 $(find . -type f)"] * 3 + [solution]
        )
        return Reply(command=steps[len(talk.outputs)]) if len(talk.outputs) < len(steps) else talk.outputs[-1]

    return script


def go_through(workspace, tasks, solutions, tmp_path, monkeypatch):
    with ModelServer(solver(solutions)) as server:
        server.install(monkeypatch)
        result = api.optimize(workspace, tasks, steps=1, gate="paper", out=tmp_path / "run", **PAID)
        moved = api.transfer(
            result.run, [f"shell:anthropic/{MODEL}"], price=[PRICE], budget=5, out=tmp_path / "moved"
        )
    assert result.kept_step == 1 and result.test.baseline.pass_rate == result.test.optimized.pass_rate == 1
    assert moved.rows[0].test.optimized.pass_rate == 1
    assert commands.run("report", result.run).returncode == 0 and list(Path(result.run).rglob("*.html"))
    diff = json.loads(next(Path(result.run).rglob("report.json")).read_text())["steps"][-1]["diff"]
    assert "+++ b/.envopt/guide.md" in diff and "a/.envopt/wslib" not in diff


@pytest.mark.parametrize("name", EXAMPLES)
def test_optimize_report_and_transfer(name, tmp_path, monkeypatch):
    tasks = read_tasks(examples_folder() / name / "tasks.jsonl")[:4]
    write(tmp_path, {"tasks.jsonl": "".join(task.model_dump_json() + "\n" for task in tasks)})
    workspace = examples_folder() / name / "workspace"
    solutions = {
        task.prompt: f"cat > {task.evidence[0]} <<'END'\n{(workspace / task.evidence[0]).read_text()}END"
        for task in tasks
    }
    go_through(workspace, tmp_path / "tasks.jsonl", solutions, tmp_path, monkeypatch)


def test_optimize_report_and_transfer_on_harbor_tasks(tmp_path, monkeypatch):
    for n in range(3):
        files = {
            "task.toml": "",
            "instruction.md": f"Copy part {n}.",
            "environment/part.txt": f"text {n}\n" * 500,
        }
        test = "cmp /app/part.txt /app/copy.txt; echo $((! $?)) > /logs/verifier/reward.txt"
        write(tmp_path / f"harbor/{n}", files | {"tests/test.sh": test})
    (tmp_path / "empty").mkdir()
    go_through(
        tmp_path / "empty", tmp_path / "harbor", {"Copy part": "cp part.txt copy.txt"}, tmp_path, monkeypatch
    )


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_fault_of_an_example_fails_its_check(name, tmp_path):
    for task in (task for task in read_tasks(examples_folder() / name / "tasks.jsonl") if task.patch):
        copy = shutil.copytree(examples_folder() / name / "workspace", tmp_path / task.id)
        write_files(task.check_files, copy)
        apply_patch(copy, task.patch.encode())
        assert subprocess.run(["bash", "-c", task.check], cwd=copy, capture_output=True).returncode, task.id


def test_past_fixes_become_confirmed_tasks(tmp_path, monkeypatch):
    repository, out = tmp_path / "shop", tmp_path / "tasks.jsonl"
    commit(repository, "Start", SHOP | {"shop/prices.py": PRICES.replace(GOOD, BAD), "logo.bin": b"\0\1"})
    with pytest.raises(BadInput, match="no past fix"):
        api.import_fixes(repository, out)
    needy = f"{TEST}\n\ndef test_needs_more():\n    import absent\n"
    fix = {"shop/prices.py": PRICES, "tests/test_prices.py": needy}
    commit(repository, "Wrong-sign: a discount must lower the price\n\nSigned-off-by: test", fix)
    with pytest.raises(BadInput, match="no past fix"):
        api.import_fixes(repository, out, max_lines=1)
    tidy = {
        "shop/labels.py": "label = str.title\n",
        "tests/test_words.py": SHOP["tests/test_words.py"] + "\n",
    }
    head = commit(repository, "Tidy", tidy | {"logo.bin": b"\0\2", "NEWS": "Discounts subtract."})

    written = commands.run_json("tasks", "import", "--git", repository, "--max-lines", "9", "--out", out)

    assert written["ref"] == head and "pass without the fix" in written["left_out"][0]
    (task,) = map(json.loads, out.read_text().splitlines())
    assert task["prompt"].endswith("a discount must lower the price") and task["evidence"] == [
        "shop/prices.py"
    ]
    for name, command, passed in (("idle", "cat NEWS tests/*; git log", False), ("fixing", FIX, True)):
        with ModelServer(running(command)) as server:
            server.install(monkeypatch)
            assert api.evaluate(repository, out, ref=head, out=tmp_path / name, **PAID).pass_rate == passed
        assert not any(sign in server.requests[-1].text for sign in ("180", "subtract", "Tidy"))

    shown = api.import_fixes(repository, tmp_path / "shown.jsonl", show_tests=True).file
    with ModelServer(running("cat NEWS tests/*")) as server:
        server.install(monkeypatch)
        assert api.evaluate(repository, shown, ref=head, out=tmp_path / "shown", **PAID).pass_rate == 0
    seen = server.requests[-1].text
    assert "already in tests/test_prices.py" in seen and "180" in seen and "subtract" not in seen
