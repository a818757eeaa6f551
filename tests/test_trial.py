"""The benchmarks of a real model, with a script in its place."""

import json
import math
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

from benchmarks import real_model, steps
from benchmarks.trial import main
from envopt import api
from envopt.core.advice import ADVICE

pytestmark = pytest.mark.isolation

TRIAL = [sys.executable, "-m", "benchmarks", "trial"]
ROOT = Path(__file__).parents[1]


def test_a_trial_offers_each_arm_has_rubrics_judged_blind_and_keeps_figures(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "lake").mkdir()
    (tmp_path / "lake/depths.csv").write_text("lake,depth\n" + "Erie,64\n" * 200)
    with tarfile.open(tmp_path / "lake.tar.xz", "w:xz") as archive:
        archive.add(tmp_path / "lake", "lake")
    tasks = [
        {"id": "a", "prompt": "How deep is Erie?", "answer": 64, "split": "train"},
        {"id": "b", "prompt": "Is Erie deep?", "rubric": "Says no.", "split": "train"},
        {"id": "c", "prompt": "Held out", "answer": 1, "split": "test"},
    ]
    (tmp_path / "lake.tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
    folder = tmp_path / "trial"

    for arm, command in (("bare", "cat depths.csv"), ("advice", "head -2 depths.csv")):
        start = [*TRIAL, "start", folder, arm, "--suite", "lake", "--data", tmp_path]
        with subprocess.Popen(start, cwd=ROOT, stdout=subprocess.PIPE, text=True) as trial:
            run = [trial.stdout.readline(), trial.stdout.readline()][1].strip()
            assert arm not in Path(run).relative_to(folder).as_posix()
            while not Path(run, "run.db").exists() and trial.poll() is None:
                time.sleep(0.1)
            while (claim := api.external_next(run)).status == "claimed":
                assert (ADVICE in claim.prompt) == (arm == "advice") and "Says no" not in claim.prompt
                api.external_exec(claim.id, command)
                api.external_answer(claim.id, "Answer: 64" if "How deep" in claim.prompt else "No.")
            trial.communicate()
        assert trial.returncode == 0

    waiting = subprocess.run([*TRIAL, "score", folder], cwd=ROOT, capture_output=True, text=True)
    sheet = (folder / "sheet.md").read_text()
    assert waiting.returncode == 1 and "Says no." in sheet and "advice" not in sheet
    [case] = [line[3:] for line in sheet.splitlines() if line.startswith("## ")]
    (folder / f"verdicts-{case}.json").write_text(json.dumps({case: True}))

    monkeypatch.setattr(real_model, "TRIALS", tmp_path / "kept")
    main(["score", str(folder), "--keep", "first"], standalone_mode=False)
    rows = real_model.load(tmp_path / "kept/first.csv")
    assert [(row.task, row.arm, row.passed, row.judged) for row in rows] == [
        ("a", "advice", True, False),
        ("a", "bare", True, False),
        ("b", "advice", True, True),
        ("b", "bare", True, True),
    ]
    assert rows[0].cost < rows[1].cost and rows[0].cost - rows[0].small_cost == pytest.approx(2800, abs=1)
    assert f"{1 - (rows[0].cost + rows[2].cost) / (rows[1].cost + rows[3].cost):.0%}" in real_model.summary(
        rows
    )


def test_steps_keeps_an_optimize_run_and_works_out_its_payback(tmp_path, monkeypatch, capsys):
    (tmp_path / "lake").mkdir()
    (tmp_path / "lake/depths.csv").write_text("lake,depth\n" + "Erie,64\n" * 200)
    (tmp_path / "layer").mkdir()
    (tmp_path / "layer/AGENTS.md").write_text("Read the top of the table.\n")
    tasks = [
        {"id": f"t{n}", "prompt": f"How deep is Erie, for page {n}?", "answer": 64, "split": split}
        for n, split in enumerate(["train"] + ["validation"] * 5 + ["test"] * 2)
    ]
    (tmp_path / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
    command = [sys.executable, "-m", "envopt", "optimize", "lake", "--tasks", "tasks.jsonl", "--out", "run"]
    command += ["--from", "layer", "--target", "external", "--researcher", "external", "--steps", "2"]
    with subprocess.Popen(command, cwd=tmp_path) as optimize:
        while not (tmp_path / "run/run.db").exists() and optimize.poll() is None:
            time.sleep(0.1)
        while (claim := api.external_next(tmp_path / "run")).status == "claimed":
            if "You are improving" not in claim.prompt:
                api.external_exec(claim.id, f"head -{2 if 'the top' in claim.prompt else 200} depths.csv")
            api.external_answer(claim.id, "Answer: 64")

    monkeypatch.setattr(steps, "RUNS", tmp_path / "kept")
    steps.main([str(tmp_path / "run"), "lake"], standalone_mode=False)
    rows = real_model.load(tmp_path / "kept/lake.csv")
    first, second = json.loads((tmp_path / "kept/lake.json").read_text())[-2:]
    assert (first["decision"], second["decision"]) == ("kept", "discarded")
    assert first["researcher_cost"] == 0 < second["researcher_cost"]
    test = {row.arm: row.cost for row in rows if (row.split, row.task) == ("test", "t7")}
    assert test.keys() == {"bare", "advice", "step 1"}
    spent = sum(row.cost for row in rows) + second["researcher_cost"]
    payback = math.ceil(spent / (test["advice"] - test["step 1"]))
    assert f"The run cost {spent:,}. Against the advice, it pays back after {payback} tasks." in (
        capsys.readouterr().out
    )
