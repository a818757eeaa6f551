import json

import pytest

from tests import commands
from tests.depot import AGENT
from tests.model_server import PRICE

TASK = json.dumps({"id": "a", "prompt": "Why?", "answer": 1}) + "\n"
PAID = ["--target", AGENT, "--allow-unisolated", "--price", PRICE, "--budget", "5"]

CASES = {
    "does not exist": lambda workspace, tasks, file: ["nowhere", "--tasks", tasks, *PAID],
    "missing.jsonl": lambda workspace, tasks, file: [workspace, "--tasks", "missing.jsonl", *PAID],
    "no tasks": lambda workspace, tasks, file: [workspace, "--tasks", file(""), *PAID],
    "line 2": lambda workspace, tasks, file: [workspace, "--tasks", file(TASK + '{"prompt": \n'), *PAID],
    "'a'": lambda workspace, tasks, file: [workspace, "--tasks", file(TASK * 2), *PAID],
    "too few tasks to split": lambda workspace, tasks, file: [workspace, "--tasks", file(TASK), *PAID],
}
OPTIONS = {
    "no known price": ["--target", "shell:openai/unheard-of", "--budget", "5"],
    "give --budget": ["--target", AGENT, "--price", PRICE],
    "too small for one step": [*PAID, "--budget", "0.01"],
    "holds something else": [*PAID, "--out", "depot"],
    "lower --steps": [*PAID, "--steps", "9"],
    "--max-rollout-cost 0.01 is too small": [*PAID, "--max-rollout-cost", "0.01"],
    "--jobs 0": ["--jobs", "0"],
    "not among the harnesses": ["--target", "nobody"],
    "cannot be the researcher": ["--researcher", "probe"],
    "needs an isolating sandbox": ["--target", "external", "--sandbox", "copy"],
    "matches nothing": ["--include", "*.none"],
}


def assert_refused(arguments, message, server, folder):
    done = commands.run("optimize", *arguments, cwd=folder)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and len(done.stderr.splitlines()) == 1
    assert not server.requests and not list(folder.glob("**/run.db"))


@pytest.mark.parametrize("message", CASES)
def test_bad_files(message, depot, server, tmp_path):
    def file(text):
        (tmp_path / "bad.jsonl").write_text(text)
        return "bad.jsonl"

    assert_refused(CASES[message](*depot, file), message, server, tmp_path)


@pytest.mark.parametrize("message", OPTIONS)
def test_bad_options(message, depot, server, tmp_path):
    assert_refused([depot[0], "--tasks", depot[1], *OPTIONS[message]], message, server, tmp_path)


def test_a_dry_run_forecasts_and_does_nothing(depot, server, tmp_path):
    arguments = [depot[0], "--tasks", depot[1], "--target", AGENT, "--price", PRICE, "--allow-unisolated"]
    forecast = commands.run_json("optimize", *arguments, "--dry-run", "--repeats", 2, cwd=tmp_path)
    assert {name: len(ids) for name, ids in forecast["splits"].items()} == {
        "train": 4,
        "validation": 5,
        "test": 4,
    }
    assert forecast["rollouts"] == [8 + 20 + 12 + 8, 8 + 40 + 12 + 20]  # The last is the race.
    assert 0 < forecast["usd"][0] < forecast["usd"][1] and forecast["hours"][0] > 0
    assert forecast["validation"]["saving"] < forecast["test"]["saving"]
    assert not server.requests and [path.name for path in tmp_path.iterdir()] == ["depot"]


def test_options_can_stand_in_envopt_toml(depot, tmp_path):
    config = tmp_path / "envopt.toml"
    config.write_text(
        '\ufefftasks = "depot/tasks.jsonl"\nsteps = 9\n[optimize]\nsteps = 2\n'
        "no-compile = true\ndry_run = true\n"
    )
    assert len(commands.run_json("optimize", "depot", cwd=tmp_path)["batches"]) == 2
    assert len(commands.run_json("optimize", "depot", "--steps", 1, cwd=tmp_path)["batches"]) == 1

    config.write_text("bugdet = 5\n")
    done = commands.run("optimize", "depot", cwd=tmp_path)
    assert done.returncode == 2 and "bugdet is not an option" in done.stderr
