"""The trial benchmark, with a script in the place of the model."""

import json
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

from benchmarks import real_model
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
