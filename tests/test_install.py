"""The wheel, built and unpacked with no network, and run away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests import commands
from tests.depot import make_depot
from tests.model_server import MODEL, PRICE, ModelServer, Reply

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as opened:
        yield opened


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for member in wheel.infolist():
        os.chmod(wheel.extract(member, folder), member.external_attr >> 16)
    return folder


@pytest.fixture
def installed(site, tmp_path):
    def run(*arguments, env=None):
        return commands.run_json(*arguments, cwd=tmp_path, env={"PYTHONPATH": str(site)} | (env or {}))

    return run


def test_every_file_arrives_with_its_executable_bit(wheel):
    listing = [
        "git",
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
        "envopt",
        "environments",
    ]
    paths = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]
    expected = {
        path if path.startswith("envopt/") else f"envopt/{path}": bool((ROOT / path).stat().st_mode & 0o100)
        for path in paths
        if (ROOT / path).exists()
    }
    packed = {member.filename: bool(member.external_attr >> 16 & 0o100) for member in wheel.infolist()}
    assert {name: mode for name, mode in packed.items() if ".dist-info/" not in name} == expected


def test_a_workspace_is_optimized_and_reported_on(installed, tmp_path):
    workspace, tasks = make_depot(tmp_path, ["train", "validation", "test"] * 2)
    result = installed("optimize", workspace, "--tasks", tasks, "--steps", 1, "--out", "run")
    installed("report", "run", "--out", "report")

    assert result["steps"][0]["pass_rate"] == 1
    assert "<style" in (tmp_path / "report/report.html").read_text()


def test_a_bundled_problem_is_found(installed, site, tmp_path):
    subprocess.run(
        [sys.executable, site / "envopt/environments/circle-packing/initial.py"], cwd=tmp_path, check=True
    )
    assert installed("grade", "circle-packing", "submission.json")["valid"]


@pytest.mark.isolation
def test_an_agent_that_can_import_envopt_finds_no_answer_or_evaluator(installed, site, tmp_path):
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/note.txt").write_text("Hello.")
    (tmp_path / "tasks.jsonl").write_text(json.dumps({"prompt": "Look around."}))
    look = "$ENVOPT_PYTHON -c 'import envopt; print(envopt.__file__)'; "
    look += f"find {site} -path '*/envopt/environments/*'"
    with ModelServer(lambda asked: "Done." if asked.outputs else Reply(command=look)) as server:
        paid = ["--target", f"shell:openai/{MODEL}", "--price", PRICE, "--budget", 5, "--tool", site]
        installed("evaluate", "workspace", "--tasks", "tasks.jsonl", *paid, env=server.env)

    assert list(site.glob("envopt/environments/*/hidden_eval_dir"))
    assert server.requests[-1].outputs[0].split() == [f"{site}/envopt/__init__.py"]
