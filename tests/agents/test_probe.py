import json
import re
import shutil

import pytest

from benchmarks.probe import trials, workspace_and_tasks
from envopt import api
from envopt.core.examples import examples_folder
from envopt.workspace.layer import read_config, write_config
from tests import commands
from tests.depot import make_depot

COMPANY = examples_folder() / "company"

# Stand-ins for `ws` that call the real one, and spoil what it says.
SPOILED = {
    "empty": 'print(json.dumps({"results": []}) if "--json" in sys.argv else "")',
    "paths only": 'print(said if "--json" in sys.argv else "\\n".join(map(str, Path().glob("[A-Z]*/*"))))',
    "shuffled": (
        "words = re.findall(r'\\w+', said); random.Random(0).shuffle(words)\n"
        'print(said if "--json" in sys.argv else " ".join(words))'
    ),
}


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    folder = tmp_path_factory.mktemp("company")
    (folder / "tasks.jsonl").write_text("".join((COMPANY / "tasks.jsonl").read_text().splitlines(True)[::9]))
    api.build(COMPANY / "workspace", folder / "layer")
    api.build(COMPANY / "workspace", folder / "full", recipe="full")
    return folder


def evidence_found(company, layer, out):
    return api.evaluate(COMPANY / "workspace", company / "tasks.jsonl", layer=layer, out=out).pass_rate


def test_it_finds_evidence_under_a_real_layer(company, tmp_path):
    assert evidence_found(company, company / "layer", tmp_path / "run") > 0.8


def test_it_looks_at_a_table_that_the_brief_lists_without_its_file(company, tmp_path):
    task = {"prompt": "When did order SO-24173 reach the dealer?", "evidence": ["Operations/Deliveries.tsv"]}
    (tmp_path / "task.json").write_text(json.dumps(task))
    options = {"layer": company / "layer", "out": tmp_path / "run"}
    assert api.evaluate(COMPANY / "workspace", tmp_path / "task.json", **options).pass_rate == 1


@pytest.mark.parametrize("how", SPOILED)
def test_a_layer_without_real_content_fails(company, tmp_path, how):
    layer = shutil.copytree(company / "full", tmp_path / "layer")
    write_config(layer, read_config(layer).model_copy(update={"build": ()}))
    shutil.copy(layer / ".envopt/ws", layer / ".envopt/real")
    (layer / ".envopt/ws").write_text(
        "#!/usr/bin/env python3\nimport json, random, re, subprocess, sys\nfrom pathlib import Path\n"
        f"said = subprocess.check_output(['.envopt/real', *sys.argv[1:]], text=True)\n{SPOILED[how]}\n"
    )
    assert evidence_found(company, layer, tmp_path / "run") == 0


def test_without_evidence_there_is_no_verdict(tmp_path):
    result = api.evaluate(*make_depot(tmp_path, ["test"], evidence=[]), out=tmp_path / "run", sandbox="copy")
    assert result.pass_rate is None and result.cost > 0 and result.estimated


def test_a_prompt_is_never_run_as_a_command(tmp_path):
    prompt = f"--help '; touch {tmp_path}/ran; $(touch {tmp_path}/ran) `touch {tmp_path}/ran` part"
    workspace, tasks = make_depot(tmp_path, ["test"], prompt=prompt)
    layer = api.build(workspace, tmp_path / "layer").layer
    api.evaluate(workspace, tasks, layer=layer, compare=True, out=tmp_path / "run", sandbox="copy")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["lake", "office"])
def test_its_bare_cost_is_within_a_third_of_the_frugal_models(shared_data, tmp_path, name):
    trial = next(trial for trial in trials() if trial["workspace"] == name)
    workspace, tasks = workspace_and_tasks(shared_data, trial)
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    probe = api.evaluate(workspace, tmp_path / "tasks.json", out=tmp_path / "run")
    assert probe.cost == pytest.approx(trial["control"], rel=1 / 3)


@pytest.mark.parametrize(
    ("name", "is_shown"), [("stock.csv", True), ("stock.md", False), ("stock.py", False)]
)
def test_no_percentage_is_shown_for_a_kind_of_workspace_that_it_misjudges(tmp_path, name, is_shown):
    workspace, tasks = make_depot(tmp_path, ["test"] * 2, evidence=[name])
    (workspace / "stock.csv").rename(workspace / name)
    layer = api.build(workspace, tmp_path / "layer").layer
    arguments = ["evaluate", workspace, "--tasks", tasks, "--layer", layer, "--out", tmp_path / "run"]
    done = commands.run(*arguments, "--sandbox", "copy", "--fail-under-saving", "1%")
    assert bool(re.search(r"% (less|more)|saves", done.stdout + done.stderr)) == is_shown
    assert ("No percentage is given" in done.stdout and done.returncode == 1) != is_shown
