import json
import re
import shlex

import pytest

from envopt import api
from envopt.tasks.files import read_tasks
from tests import commands
from tests.depot import AGENT
from tests.model_server import PRICE, Reply, in_turn

ROWS = [(f"lamp-{n}", ["red", "blue", "green"][n % 3], n * n % 17) for n in range(30)]


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/lamps.csv").write_text(
        "item,colour,stock\n" + "".join("{},{},{}\n".format(*row) for row in ROWS)
    )
    return tmp_path / "shop"


def true_answer(prompt):
    rows = [row for row in ROWS if re.search(rf"\b({row[0]}|{row[1]})\b", prompt)] or ROWS
    answers = {
        "how many": len(rows),
        "total": sum(row[2] for row in rows),
        "highest": max(row[2] for row in rows),
    }
    answers |= {"the colour where": rows[0][1], "the stock where": rows[0][2]}
    return next(answer for words, answer in answers.items() if words in prompt)


def test_model_free_tasks_have_true_answers_and_evidence(shop, tmp_path):
    commands.run_json("tasks", "synth", shop, "--out", tmp_path / "t.jsonl", "--count", 12)
    tasks = read_tasks(tmp_path / "t.jsonl")
    assert len(tasks) > 8 and {task.evidence for task in tasks} == {("lamps.csv",)}
    assert [task.answer for task in tasks] == [true_answer(task.prompt) for task in tasks]
    assert commands.run("tasks", "synth", shop, "--out", tmp_path / "t.jsonl").returncode == 2


def test_no_question_names_a_figure_or_adds_up_what_does_not_add(tmp_path):
    (tmp_path / "shop").mkdir()
    rows = [
        f"{name},{colour},{stock},{n}.5,{2000 + n},{n % 2},{n}"
        for n, (name, colour, stock) in enumerate(ROWS)
    ]
    (tmp_path / "shop/lamps.csv").write_text("\n".join(["item,colour,stock,price,year,sold,q7 b", *rows]))
    prompts = "\n".join(
        task.prompt for task in api.synth_tasks(tmp_path / "shop", tmp_path / "t.jsonl").tasks
    )
    assert "total stock" in prompts and "highest figure for price" in prompts
    assert not re.search("q7|sold|total (price|year)|for year", prompts)


def test_documents_need_an_agent(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/report.md").write_text("| | 5,313 | 4,100 |\n|-|-|-|\n" + "| Sales | 3 | 4 |\n" * 5)
    done = commands.run("tasks", "synth", tmp_path / "shop", "--out", tmp_path / "t.jsonl")
    assert done.returncode == 2 and "--agent" in done.stderr


def test_optimize_with_no_tasks_says_that_they_are_synthetic(shop, tmp_path):
    done = commands.run("optimize", shop, "--steps", 1, "--out", tmp_path / "run")
    assert "The tasks are synthetic" in done.stdout, done.stderr


@pytest.mark.isolation
def test_an_agent_imitates_train_tasks_and_held_out_ones_are_kept_clear_of(
    depot, server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    made = [{"prompt": "What is the code of part-77?"}, {"prompt": "Where are parts kept?", "check": "true"}]
    lines = shlex.quote("\n".join(map(json.dumps, made)))
    server.script = in_turn(Reply(command=f"cat tasks.jsonl; echo {lines} > ~/tasks.jsonl"), "done")

    written = api.synth_tasks(depot[0], "new.jsonl", examples=depot[1], agent=AGENT, price=[PRICE], budget=1)

    assert [(task.prompt, task.split, task.check) for task in written.tasks] == [
        ("Where are parts kept?", "train", None)
    ]
    assert "part-0?" in server.requests[-1].text and "part-9?" not in server.requests[-1].text
    assert written.spent_usd == pytest.approx(server.cost_usd)


def test_prompts_in_logs_become_tasks(tmp_path):
    for name, prompt in (("a", "How many lamps are in stock at the depot?"), ("b", "yes, do that")):
        log = [{"role": "user", "content": prompt}, {"role": "assistant", "content": "Seven."}]
        (tmp_path / f"{name}.json").write_text(json.dumps(log))
    commands.run_json("tasks", "import", tmp_path, "--out", tmp_path / "t.jsonl")
    assert [task.prompt for task in read_tasks(tmp_path / "t.jsonl")] == [
        "How many lamps are in stock at the depot?"
    ]
