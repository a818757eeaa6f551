"""`research --layer`."""

import json
import shutil

import pytest

from envopt import api
from envopt.core.advice import ADVICE
from envopt.core.errors import BadInput
from tests.research.scripted import SECRET, Team, submit

pytestmark = pytest.mark.isolation


def test_agents_get_a_compiled_layer_without_what_it_indexed_of_the_hidden_files(
    research, problem, out, tmp_path
):
    (problem / "INSTRUCTION.md").write_text("Find a large x among the pressure readings.")
    (problem / "data").mkdir()
    (problem / "data/readings.csv").write_text("pump,pressure\na,17\nb,25\n")
    (problem / "hidden_eval_dir/labels.csv").write_text(f"pump,label\na,{SECRET}\nb,none\n")
    api.build(problem, out=tmp_path / "layer")
    assert SECRET.encode() in (tmp_path / "layer/.envopt/catalog.db").read_bytes()
    look = f"grep -ral -e {SECRET[:-5]} -e hidden_eval . $PROBLEM"
    team = Team({"a": ['.envopt/ws sql "select sum(pressure) from readings"', look, submit(1)]})
    result = research(team, layer=tmp_path / "layer")
    assert result.layer_hash and team.outputs("a")[0].split() == ["sum(pressure)", "42"]
    assert team.outputs("a")[1] == "[exit code 1]"
    assert all(ADVICE in seen.text and "data/readings.csv" in seen.prompt for seen in team.seen.values())
    assert api.report(out).breakdowns["implement"].categories["guide"].cost > 0

    shutil.rmtree(tmp_path / "layer")
    team.rounds += ({"b": []},)
    team.steps["b"] = [submit(2)]
    assert api.resume(out, rounds=2).best.score == 2
    assert ADVICE in team.seen["b"].text


def write_layer(folder, **config):
    (folder / ".envopt").mkdir(parents=True)
    (folder / ".envopt/layer.json").write_text(json.dumps(config))
    return folder


def test_a_layer_adds_and_deletes_files_and_a_failing_brief_is_left_out(research, tmp_path):
    layer = write_layer(tmp_path / "layer", deletions=["initial.py"], brief="exit 1")
    (layer / "solver.py").write_text("")
    team = Team({"a": ["ls *.py", submit(1)]})
    assert research(team, layer=layer).best.score == 1
    assert team.outputs("a")[0] == "solver.py"


@pytest.mark.parametrize("cause", ["copies something", "cannot be built", "neither a layer"])
def test_a_layer_that_leaks_or_breaks_is_refused_before_any_call(
    research, server, problem, out, tmp_path, cause
):
    layer = write_layer(tmp_path / "layer", build=["exit 1"])
    if cause == "copies something":
        shutil.copy(problem / "hidden_eval_dir/evaluate.py", layer / "helper.py")
    with pytest.raises(BadInput, match=cause):
        research(Team({"a": []}), layer=problem if cause == "neither a layer" else layer)
    assert not server.requests and not out.exists()
