import json
import time

import pytest

from envopt.tasks.answers import ANSWER_REQUEST
from tests import commands
from tests.depot import HELPFUL, code, make_depot

pytestmark = pytest.mark.isolation


def test_a_person_does_a_task(tmp_path):
    workspace, tasks = make_depot(tmp_path, ["test"])
    out = tmp_path / "run"
    pipeline = commands.start(
        "evaluate", workspace, "--tasks", tasks, "--target", "external", "--out", out, "--json"
    )
    while not (out / "run.db").exists():
        assert pipeline.poll() is None
        time.sleep(0.05)

    turn = commands.run_json("external", "next", out)
    assert turn["prompt"] == f"What is the code of part-0?\n\n{ANSWER_REQUEST}"
    assert commands.run_json("external", "next", out, "--wait", 0)["status"] == "none_waiting"
    assert commands.run("external", "exec", turn["id"], "ls -A; echo 5 > kept").stdout == "stock.csv\n"
    assert (
        commands.run("external", "exec", turn["id"], stdin="cat kept; exit 3").stdout == "5\n[exit code 3]\n"
    )
    assert commands.run("external", "exec", f"{turn['id']}0", "ls").returncode == 2
    assert commands.run("external", "answer", turn["id"], f"It is {code(0)}.").returncode == 0

    result = json.loads(pipeline.communicate()[0])
    assert (result["pass_rate"], result["estimated"], result["spent_usd"]) == (1, True, 0)
    assert result["cost_unit"] == "reference" and result["cost"] > 3 * (100 + 150)
    assert commands.run_json("external", "next", out)["status"] == "ended"
    late = commands.run("external", "exec", turn["id"], "ls")
    assert late.returncode == 2 and "has ended" in late.stderr


@pytest.mark.parametrize("verifier", [{"rubric": "Says seventeen."}, {"answer": "seventeen"}])
def test_a_person_is_the_judge(tmp_path, verifier):
    workspace, tasks = make_depot(tmp_path, ["test"])
    tasks.write_text(json.dumps({"prompt": "How many?"} | verifier))
    out = tmp_path / "run"
    options = ["--target", "external", "--judge", "external", "--jobs", 1, "--out", out, "--json"]
    pipeline = commands.start("evaluate", workspace, "--tasks", tasks, *options)
    while not (out / "run.db").exists():
        assert pipeline.poll() is None
        time.sleep(0.05)

    commands.run("external", "answer", commands.run_json("external", "next", out)["id"], "Dix-sept.")
    turn = commands.run_json("external", "next", out)
    assert "Dix-sept." in turn["prompt"] and "seventeen" in turn["prompt"]
    commands.run("external", "answer", turn["id"], "VERDICT: PASS")
    assert json.loads(pipeline.communicate()[0])["pass_rate"] == 1


def test_a_person_is_the_researcher(tmp_path):
    workspace, tasks = make_depot(tmp_path)
    out = tmp_path / "run"
    options = ["--researcher", "external", "--no-compile", "--steps", 1, "--out", out, "--json"]
    pipeline = commands.start("optimize", workspace, "--tasks", tasks, *options)
    while not (out / "run.db").exists():
        assert pipeline.poll() is None
        time.sleep(0.05)

    turn = commands.run_json("external", "next", out, "--wait", 200)
    edit = f"{HELPFUL}; mkdir .pytest_cache .hypothesis; touch .pytest_cache/last .hypothesis/a"
    tried = commands.run("external", "exec", turn["id"], f"{edit}; /batch/try probe").stdout
    assert (
        tried.startswith("Changed: .envopt/") and ".pytest_cache" not in tried and ".hypothesis" not in tried
    )
    assert "The probe's costs" in tried and "In all: +" in tried and "cheaper on 0 of" in tried
    broken = """echo '{"brief": "echo No map >&2; false"}' > .envopt/layer.json"""
    again = f"cp .envopt/layer.json /tmp; {broken}; /batch/try probe; cp /tmp/layer.json .envopt"
    assert "(the layer's brief command " in (
        tried := commands.run("external", "exec", turn["id"], again).stdout
    )
    assert "No map" in tried and "Tokens in each brief: [0, " in tried
    commands.run("external", "answer", turn["id"], "A guide that the probe cannot use.")

    [step] = json.loads(pipeline.communicate()[0])["steps"]
    assert (step["decision"], step["notes"]) == ("discarded", "A guide that the probe cannot use.")
