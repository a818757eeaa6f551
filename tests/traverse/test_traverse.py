"""The grid, through the public command and functions."""

import json
import os
import re
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from envopt import api
from envopt.core.errors import BadInput
from envopt.core.examples import examples_folder
from envopt.store.run import Run
from envopt.traverse import client, variants
from envopt.traverse.maze import generate
from envopt.workspace.layer import LayerConfig, write_config
from tests.model_server import MODEL, PRICE, Reply, in_turn
from tests.traverse.scripts import move

ENVOPT = [sys.executable, "-m", "envopt"]
WIN = in_turn(move("INC", "INC", "INC"), "Done.")
isolated = pytest.mark.isolation


def test_the_explorer_solves_a_maze_with_no_key(tmp_path):
    done = subprocess.run([*ENVOPT, "traverse", "maze:4", "--json"], cwd=tmp_path, capture_output=True)
    result = json.loads(done.stdout)
    [episode] = result["episodes"]
    puzzle = generate.generate(generate.Features(size=4), "0")
    actions = generate.explore(puzzle.maze, 0)
    assert (episode["environment"], episode["variant"], episode["solved"]) == ("maze:4", "baseline", True)
    assert episode["actions"] == actions <= puzzle.budget
    assert episode["score"] == pytest.approx(100 * min(1, (0.7 * puzzle.budget / actions) ** 2))
    assert (result["estimated"], result["spent_usd"], episode["cost_unit"]) == (True, 0, "reference")
    with Run.open(Path(result["run"])) as run:
        assert len(run.blobs.get(episode["action_log"]).splitlines()) == actions
        assert json.loads(run.blobs.get(episode["trajectory"]))["agent"]["name"] == "explorer"
        assert [e.data["score"] for e in run.events() if e.kind == "progress"] == [episode["score"]]
    page = Path(api.report(result["run"]).files["html"]).read_text()
    assert re.search(r" · \d+ commands · ", page) and "model call" not in page
    assert "RHAE70 is relative human action efficiency" in page


def test_the_explorer_goes_through_the_tutorials(tmp_path, monkeypatch):
    monkeypatch.setattr("envopt.traverse.maze.environment.TUTORIALS", (generate.Features(size=3),))
    [episode] = api.traverse("maze:3,curriculum", out=tmp_path / "run").episodes
    assert episode.solved
    assert episode.actions > episode.details["steps"] + 2


@pytest.mark.parametrize(
    ("environments", "options", "complaint"),
    [
        ("chess", {}, "arc, counter, maze, remote, terminal"),
        ("maze:size=9", {}, "less than or equal to 8"),
        ("maze:colour=red", {}, "no option colour: its options are size"),
        ("maze:pits=1", {}, "just one"),
        ("maze:3,river,pits=4", {}, "does not fit"),
        (["maze", "maze"], {}, "given twice"),
        ("terminal", {}, "explorer plays only"),
        ("terminal:nowhere", {}, "the bundled tasks are fix-ranges"),
        ("maze", {"variants": ["bold"]}, "neither a prompt file nor one of baseline"),
        ("maze", {"variants": ["baseline"] * 2}, "given twice"),
        ("maze", {"references": ["arc=baseline"]}, "not among this run's"),
        ("maze", {"repeats": 0}, "--repeats"),
        ("maze", {"layer": "/"}, "neither a layer"),
        ("maze", {"agent": "probe"}, "probe"),
        ("maze", {"agent": f"shell:openai/{MODEL}"}, "give --budget"),
    ],
)
def test_bad_input_is_refused_before_a_run_is_made(tmp_path, environments, options, complaint):
    with pytest.raises(BadInput, match=complaint):
        api.traverse(environments, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@isolated
def test_the_agent_gets_the_same_bytes_in_every_environment(play, server, arc):
    look = Reply(command="sha256sum client; find . -type f ! -path './observations/*'")
    result = play(in_turn(look, "No."), ["counter", "maze:3", "terminal:fix-ranges", arc])
    finals = [request for request in server.requests if len(request.prompts) == 3]
    seen = {
        (r.system, r.prompts[0].partition("The client says")[0], *r.prompts[1:], *r.outputs) for r in finals
    }
    assert (len(finals), len(seen), len({episode.agent_files for episode in result.episodes})) == (4, 1, 1)
    own = subprocess.check_output(["sha256sum", client.__file__], text=True).split()[0]
    assert finals[0].outputs[0].split() == [own, "client", "./client"]


@isolated
def test_the_map_cannot_be_reached_from_the_sandbox(play, server, tmp_path):
    hidden = [tmp_path / "run/run.db", generate.__file__, examples_folder() / "terminal/fix-ranges/task.toml"]
    script = in_turn(
        Reply(command=f"ls {' '.join(map(str, hidden))} 2>/dev/null"),
        Reply(command="$ENVOPT_PYTHON -c 'import envopt.traverse.maze.generate'"),
        Reply(command="env; ls -A . observations; cat observations/step*"),
        "No.",
    )
    play(script, "maze:3", seed=987654321)
    listed, imported, everything = server.requests[-1].outputs
    assert all(map(os.path.exists, hidden))
    assert listed == "[exit code 2]"
    assert "No module named 'envopt.traverse.maze" in imported
    assert "Reference budget" in everything
    assert not re.search(r"987654321|map\.txt|\+---", everything + server.requests[-1].prompt)


@isolated
def test_a_grid_compares_variants_and_is_reported(play, tmp_path):
    (tmp_path / "<b>eager.md").write_text("Count eagerly.", encoding="utf-16")
    (tmp_path / "expert.md").write_text("Count expertly.")

    def script(conversation):
        target = int(re.search(r"target: (\d)", conversation.prompt)[1])
        wins = {"eagerly": target == 1, "expertly": True, "Keep working": target == 2}
        tries = next(win for words, win in wins.items() if words in conversation.prompt)
        return move(*["INC"] * target) if tries and not conversation.turn else "No more."

    chosen = {
        "variants": ["baseline", tmp_path / "<b>eager.md"],
        "references": [f"counter={tmp_path}/expert.md"],
    }
    result = play(script, ["counter:1", "counter:2"], repeats=5, **chosen)
    assert len(result.episodes) == result.planned == 30
    eager = [c for c in result.comparisons if c.variant == "<b>eager"]
    assert [(c.score.change, c.pairs, c.gap_closed) for c in eager] == [(1, 5, 1), (-1, 5, None)]
    assert result.worse == {"<b>eager": ["counter:2"], "reference:expert": []}
    assert sum(episode.cost for episode in result.episodes) == pytest.approx(result.spent_usd)

    report = api.report(result.run)
    page = Path(report.files["html"]).read_text()
    assert "&lt;b&gt;eager scores worse in counter:2." in page
    assert "<b>eager" not in page
    assert page.count("<figure") == 4
    parts = [part.cost for arm in report.breakdowns for part in arm.breakdown.categories.values()]
    assert len(report.breakdowns) == 6 and sum(parts) == pytest.approx(result.spent_usd)
    assert "Count expertly" in page
    assert len(Path(report.files["csv"]).read_text().splitlines()) == 31
    for path in api.report(result.run, redact=True).files.values():
        assert not re.search(rf"eager|expert|counter:\d|{tmp_path}", Path(path).read_text())


@isolated
def test_a_layer_is_measured_against_the_same_variant_without_it(play, tmp_path):
    layer = tmp_path / "layer"
    write_config(layer, LayerConfig(brief="grep -o 'Bring it to .'"))
    (layer / ".envopt/guide.md").write_text("Run win.sh.")
    (layer / "win.sh").write_text(move("INC", "INC", "INC").command)

    def script(conversation):
        helped = "Run win.sh." in conversation.system and "Bring it to 3" in conversation.prompt
        return Reply(command="sh win.sh") if helped and not conversation.turn else "No more."

    [contrast] = play(script, layer=layer).comparisons
    assert (contrast.baseline, contrast.variant, contrast.score.change) == ("baseline", "baseline+layer", 1)


@isolated
def test_a_killed_run_resumes_and_pays_for_no_finished_episode_again(server, tmp_path):
    third, release = threading.Event(), threading.Event()

    def script(conversation):
        if len(server.requests) == 6:
            third.set()
            release.wait()
        return WIN(conversation)

    server.script = script
    agent = ["--agent", f"shell:openai/{MODEL}", "--price", PRICE, "--budget", "5", "--jobs", "1"]
    with subprocess.Popen(
        [*ENVOPT, "traverse", "counter", "--repeats", "4", "--out", tmp_path, *agent]
    ) as process:
        assert third.wait(120)
        process.kill()
    release.set()
    assert not api.report(tmp_path).finished
    resumed = json.loads(subprocess.check_output([*ENVOPT, "resume", tmp_path, "--json"]))
    assert [(e["repeat"], e["solved"], e["actions"]) for e in resumed["episodes"]] == [
        (n, True, 3) for n in range(4)
    ]
    # The third had won when it was killed, so replaying its actions finishes it.
    assert len(server.requests) == 8
    assert resumed["spent_usd"] == pytest.approx(sum(episode["cost"] for episode in resumed["episodes"]))
    assert api.resume(tmp_path).spent_usd == resumed["spent_usd"]
    assert len(server.requests) == 8


@isolated
def test_a_run_that_ran_out_of_money_goes_on_with_more(play):
    short = play(WIN, repeats=2, budget=0.01)
    assert (short.stop_reason, short.summaries) == ("budget", [])
    result = api.resume(short.run, budget=5)
    assert (result.stop_reason, [episode.solved for episode in result.episodes]) == ("done", [True, True])


@isolated
def test_an_external_agent_plays_over_several_turns(tmp_path):
    waiting = threading.Event()
    options = {
        "agent": "external",
        "out": tmp_path,
        "progress": lambda e: e.kind == "waiting" and waiting.set(),
    }
    with ThreadPoolExecutor() as pool:
        playing = pool.submit(api.traverse, "counter:2", **options)
        assert waiting.wait(60)
        for expected in (variants.MAIN, variants.CONTINUE):
            turn = api.external_next(tmp_path, 60)
            assert expected in turn.prompt
            assert "counter: " in api.external_exec(turn.id, move("INC").command).output
            api.external_answer(turn.id, "One more.")
        [episode] = playing.result().episodes
    assert (episode.solved, episode.cost_unit, episode.transitions) == (
        True,
        "reference",
        ("begin", "continue"),
    )


def test_a_client_of_one_s_own_plays_a_served_game():
    def post(url, body, **headers):
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
            return json.load(reply)

    def own_client(url):
        token = post(f"{url}/game/start", {"game_id": "game"})["session"]["token"]
        post(f"{url}/game/action", {"action": {"id": "INC"}}, **{"X-Session-Token": token})

    with ThreadPoolExecutor() as pool:
        result = api.serve(
            "counter:1", 0, ready=lambda url: pool.submit(own_client, url), timeout=60, linger=0.1
        )
    assert (result.solved, result.actions, result.ending) == (True, 1, "terminal")


@isolated
def test_a_client_of_one_s_own_reaches_the_five_routes_inside_the_sandbox(play, server):
    own = """python3 - <<'END'
import json, os, urllib.request
def call(path, body=None, token=""):
    request = urllib.request.Request(os.environ["ENVOPT_GATEWAY"] + "/t/" + os.environ["ENVOPT_TOKEN"] + path)
    request.add_header("X-Session-Token", token)
    return json.load(urllib.request.urlopen(request, body and json.dumps(body).encode()))
token = call("/game/start", {"game_id": "game"})["session"]["token"]
call("/game/action", {"action": {"id": "INC"}}, token)
print(call("/health")["status"], call("/game/last-step", None, token)["session"]["terminal"],
      *call("/game/environment-description", None, token))
END"""
    assert play(in_turn(Reply(command=own), "Done."), "counter:1").episodes[0].solved
    assert server.requests[-1].outputs == ["ok True environment_description"]


@pytest.mark.isolation
def test_a_resumed_run_takes_the_named_budget_and_is_not_finished_until_it_ends(play):
    short = play(WIN, budget=0.01)
    with Run.open(Path(short.run), write=True) as run:
        # As `watch` leaves it, when a person has lowered a budget of 5.
        run.put("run", "budget", {"option": 5, "cap": 0.01})

    def interrupt(event):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.resume(short.run, budget=5, progress=interrupt)
    status = api.watch(short.run)
    assert (status.state, status.budget) == ("interrupted", 5)


def test_a_resumed_run_estimates_with_the_harness_size_that_it_began_with(tmp_path):
    def interrupt(event):
        raise KeyboardInterrupt

    whole = api.traverse("counter", out=tmp_path / "whole", harness_tokens=7000)
    with pytest.raises(KeyboardInterrupt):
        api.traverse("counter", out=tmp_path / "stopped", harness_tokens=7000, progress=interrupt)
    resumed = api.resume(tmp_path / "stopped")
    assert resumed.episodes[0].cost == pytest.approx(whole.episodes[0].cost, rel=0.01)
