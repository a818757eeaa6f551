import json
import shutil
from statistics import fmean

import pytest

from envopt import api
from envopt.core.examples import examples_folder
from envopt.trajectory.atif import from_atif
from envopt.trajectory.reference import reference_cost
from envopt.trajectory.tokens import token_counter
from envopt.workspace.layer import read_config, write_config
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
    return folder


def evidence_found(company, layer, out):
    return api.evaluate(COMPANY / "workspace", company / "tasks.jsonl", layer=layer, out=out).pass_rate


def test_it_finds_evidence_under_a_real_layer(company, tmp_path):
    assert evidence_found(company, company / "layer", tmp_path / "run") > 0.8


@pytest.mark.parametrize("how", SPOILED)
def test_a_layer_without_real_content_fails(company, tmp_path, how):
    layer = shutil.copytree(company / "layer", tmp_path / "layer")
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


@pytest.mark.parametrize(("name", "prefix"), [("newsroom", "news"), ("office", "office")])
def test_its_bare_cost_is_within_a_factor_of_two_of_the_recorded_models(
    request, shared_data, tmp_path, name, prefix
):
    trials = {
        path.name.split(".")[0]: path for path in shared_data.glob(f"transcripts/trials/{prefix}-*.raw.json")
    }
    lines = (shared_data / f"{name}.tasks.jsonl").read_text().splitlines(True)
    (tmp_path / "tasks.jsonl").write_text("".join(line for line in lines if json.loads(line)["id"] in trials))
    recorded = fmean(
        reference_cost(from_atif(json.loads(p.read_text())), token_counter()) for p in trials.values()
    )

    probe = api.evaluate(request.getfixturevalue(name), tmp_path / "tasks.jsonl", out=tmp_path / "run")

    print(f"{name}: probe {probe.cost:.0f}, recorded {recorded:.0f}")
    assert recorded / 2 < probe.cost < recorded * 2
