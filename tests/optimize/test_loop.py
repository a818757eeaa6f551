import json
import re
import subprocess
from pathlib import Path

import pytest

from envopt import api
from envopt.budget.ledger import Ledger
from envopt.core.errors import Outage
from envopt.store.run import Run
from tests import commands
from tests.depot import (
    AGENT,
    HELPFUL,
    LOSSY,
    PAID,
    WASTEFUL,
    code,
    files_of,
    guide,
    is_researcher,
    make_depot,
    script,
    target,
)
from tests.model_server import KEY, MODEL, PRICE, Reply

pytestmark = pytest.mark.isolation


def decisions(result):
    return [step.decision for step in result.steps]


def researcher_saw(server):
    return [request.outputs[-1] for request in server.requests if is_researcher(request) and request.outputs]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_helpful_edit_is_kept_and_the_ledger_is_the_bill(optimize, server, depot, provider):
    before = files_of(depot[0])
    agent = f"shell:{provider}/{MODEL}"
    result = optimize(HELPFUL, target=agent, researcher=agent)

    assert (decisions(result), result.kept_step, result.stop_reason) == (["kept"], 1, "steps")
    assert result.test.proven and 0.5 < result.test.interval[0] <= result.test.saving
    assert result.test.optimized.pass_rate == 1 and not result.estimated
    saved = result.test.baseline.cost - result.test.optimized.cost
    assert result.payback_tasks * saved >= result.spent_usd > (result.payback_tasks - 1) * saved
    assert result.spent_usd == pytest.approx(server.cost_usd)
    with Run.open(Path(result.run)) as run:
        assert Ledger(run).totals().usage == server.usage
    assert "grep PART" in Path(result.layer, ".envopt/guide.md").read_text()
    assert files_of(depot[0]) == before


def test_an_edit_that_raises_cost_is_discarded_and_the_run_goes_on(optimize):
    result = optimize(WASTEFUL, HELPFUL)
    assert decisions(result) == ["discarded", "kept"]
    assert "not cheaper on its batch" in result.steps[0].reason
    batches = [set(step.batch) for step in result.steps]
    assert batches[0].isdisjoint(batches[1])
    assert batches[0] | batches[1] == {f"train-{number}" for number in range(4)}


@pytest.mark.parametrize("gate", ["default", "paper"])
def test_a_cheaper_edit_that_loses_answers_is_rolled_back_byte_for_byte(optimize, gate):
    good = optimize(HELPFUL, out="good", gate=gate)
    result = optimize(HELPFUL, f"{LOSSY}; echo x > extra", HELPFUL, gate=gate)

    assert (decisions(result), result.stop_reason) == (["kept", "rolled_back"], "rolled_back")
    assert files_of(Path(result.layer)) == files_of(Path(good.layer))
    history = ["git", "-C", f"{result.run}/history", "diff", result.steps[0].commit, result.steps[1].commit]
    assert "+Look a part up with: `true`" in subprocess.check_output(history, text=True)


def test_no_batch_is_paid_for_when_the_compiler_has_nothing_to_tune(optimize):
    result = optimize(researcher="compiler", compile=True, steps=2)
    assert result.steps[1].reason == "there is no compiled layer to tune"
    with Run.open(Path(result.run)) as run:
        assert not list(run.rollouts("train"))


def test_patience_allows_another_try(optimize):
    assert decisions(optimize(LOSSY, HELPFUL, patience=1)) == ["rolled_back", "kept"]


def test_identical_arms_report_no_saving(optimize, depot, tmp_path):
    result = optimize("true")
    assert (result.kept_step, result.steps[0].reason) == (0, "nothing was changed")
    assert (result.test.saving, result.test.proven, result.payback_tasks) == (0, False, None)
    with Run.open(Path(result.run)) as run:
        assert not list(run.rollouts("test")) and result.test_uses == 0
    assert any("The test was not run" in line for line in api.report(result.run).verdict)

    twice = api.evaluate(
        *depot, layer=result.layer, compare=True, out=tmp_path / "e", target=AGENT, price=[PRICE], budget=5
    )
    assert twice.comparison.saving == pytest.approx(0) and not twice.comparison.proven


def test_the_researcher_finds_no_answer_key_or_other_split(server, tmp_path):
    workspace, tasks = make_depot(tmp_path, check="true # SECRET-CHECK")
    hunt = (
        f"env; ls -a . /batch/* {tmp_path}; cat /batch/*.md /batch/tasks/* | grep -v shelf; "
        f"cat tasks.jsonl {tasks} {tmp_path}/run/run.db /proc/*/environ; /batch/try target test-9"
    )
    server.script = script(hunt)
    api.optimize(workspace, tasks, out=tmp_path / "run", steps=1, **PAID)

    [seen] = researcher_saw(server)
    assert "What is the code of part-0?" in seen and "usage: try" in seen
    for secret in (
        KEY,
        "SECRET-CHECK",
        '"answer"',
        "passed",
        "validation-",
        "code of part-5",
        "code of part-9",
    ):
        assert secret not in seen


def test_the_researcher_can_try_its_edit_and_we_measure_it_again(optimize, server):
    result = optimize(
        f"{HELPFUL}; /batch/try target; /batch/try probe train-1; cat /batch/tries/1/train-0.md /batch/*.md"
    )
    [seen] = researcher_saw(server)
    assert re.search(r"# Model call 2 \(\$0\.\d*[1-9]", seen) and "The guide: 0 tokens" in seen
    assert re.search(r"own prompt: [1-9]", seen) and re.search(r"One more model call: \$0\.\d*[1-9]", seen)
    assert re.search(r"- train-0, \S+ in tries/1/\\?n? *\s*\S+ grep part-0", seen)
    assert "train-3: $" in seen and "In all: -" in seen and "grep part-0, stock.csv" in seen
    with Run.open(Path(result.run)) as run:
        measured = [r.phase for r in run.rollouts() if r.layer and r.task == "train-0"]
    assert measured == ["try", "train"]


def test_the_researcher_hears_of_earlier_steps_but_not_their_validation_figures(optimize, server):
    optimize(f"{HELPFUL}; echo 'import openai' > tool.py", HELPFUL, "cat /batch/summary.md")
    summary = researcher_saw(server)[-1]
    assert "Step 1, discarded (the audit rejected it)" in summary and "tool.py calls a model" in summary
    assert "Step 2, kept (on unseen tasks, cheaper by more than noise explains): I wrote a guide." in summary
    assert "points" not in summary
    assert "stock.csv" in summary


def test_a_plain_folder_is_a_layer_whose_guide_extends_the_users_own(optimize, depot, tmp_path):
    (depot[0] / "AGENTS.md").write_text("Be polite.\n")
    plain = tmp_path / "plain"
    (plain / ".envopt").mkdir(parents=True)
    subprocess.run(f"{HELPFUL}; mv .envopt/guide.md AGENTS.md; mv .envopt .agent", shell=True, cwd=plain)
    (plain / ".agent/map.txt").write_text("stock.csv: the parts")
    result = optimize("true", from_layer=plain, steps=1)
    layer = Path(result.layer)
    assert result.kept_step == 1 and (layer / ".agent/map.txt").exists()
    assert (layer / ".envopt/guide.md").read_text() == (plain / "AGENTS.md").read_text()
    assert api.evaluate(*depot, layer=plain, out=tmp_path / "again").layer_hash == result.layer_hash


def test_changes_to_the_harness_are_dropped(optimize):
    result = optimize(f"{HELPFUL}; mkdir .claude; echo {{}} | tee .claude/settings.json .mcp.json")
    assert set(files_of(Path(result.layer))) == {".envopt/guide.md", ".envopt/layer.json"}


def test_the_guide_extends_the_users_instructions(optimize, server, depot):
    (depot[0] / "AGENTS.md").write_text("Be polite.\n")
    result = optimize("echo 'Look a part up with: `grep PART, stock.csv`' > AGENTS.md")
    assert decisions(result) == ["kept"] and "AGENTS.md" not in files_of(Path(result.layer))
    assert all("Be polite." in request.system for request in server.requests)


def test_trimmed_instructions_come_as_a_patch(optimize, depot):
    (depot[0] / "AGENTS.md").write_bytes(b"Be polite.\r\n" + b"Be very polite indeed.\r\n" * 200)
    result = optimize("echo 'Be polite.' > AGENTS.md", trim_instructions=True)
    assert decisions(result) == ["kept"] and "AGENTS.md" not in files_of(Path(result.layer))
    subprocess.run(["git", "apply", result.patch], cwd=depot[0], check=True)
    assert (depot[0] / "AGENTS.md").read_text() == "Be polite.\n"


def test_the_best_of_several_candidates_is_validated(optimize):
    result = optimize(WASTEFUL, LOSSY, HELPFUL, steps=1, candidates=3)
    assert decisions(result) == ["kept"] and result.test.optimized.pass_rate == 1


def test_a_run_continues_from_an_earlier_layer(optimize):
    first = optimize(HELPFUL, out="first")
    second = optimize(steps=1, from_layer=first.run)
    assert (second.layer_hash, second.kept_step) == (first.layer_hash, 1)
    assert second.test_uses == first.test_uses + 1


@pytest.mark.parametrize(("reply", "decision"), [("y", "kept"), ("n", "discarded")])
def test_review_shows_the_diff_and_waits(depot, server, tmp_path, reply, decision):
    server.script = script(HELPFUL)
    agents = ["--target", AGENT, "--researcher", AGENT, "--price", PRICE, "--budget", 9, "--no-compile"]
    arguments = [depot[0], "--tasks", depot[1], "--steps", 1, "--review", "--out", tmp_path / "run", "--json"]
    done = commands.run("optimize", *arguments, *agents, stdin=f"{reply}\n")
    assert "+Look a part up" in done.stderr and "than noise explains (cost -" in done.stderr
    assert json.loads(done.stdout)["steps"][0]["decision"] == decision


@pytest.mark.parametrize("budget", [0.06, 0.11, 0.16])
def test_spend_never_passes_the_budget(optimize, server, budget):
    result = optimize(
        f"{HELPFUL}; /batch/try target", "true", "true", budget=budget, jobs=16, max_output_tokens=200
    )
    assert 0 < server.cost_usd <= budget
    assert result.spent_usd == pytest.approx(server.cost_usd)


def test_the_test_is_paid_for_when_the_steps_run_short_and_more_money_continues(optimize, server):
    result = optimize(HELPFUL, "true", budget=0.21, step_budget=0.03, max_output_tokens=200)
    assert (result.stop_reason, result.test.pairs, result.test.dropped) == ("budget", 4, 0)
    resumed = api.resume(result.run, budget=5)
    assert (resumed.kept_step, len(result.steps), len(resumed.steps)) == (1, 1, 2)


def test_with_no_verifiers_three_steps_run_and_answers_are_compared(server, tmp_path):
    depot = make_depot(tmp_path, answer=None)
    server.script = script(HELPFUL, LOSSY, "true", "true")
    result = api.optimize(*depot, out=tmp_path / "run", steps=4, patience=5, **PAID)
    assert decisions(result) == ["kept", "rolled_back", "discarded"]
    assert not result.verified and result.test.optimized.pass_rate == 1
    assert "Accuracy is unverified" in commands.run("resume", result.run).stdout


@pytest.mark.parametrize("fields", [{}, {"answer": None}], ids=["verified", "unverified"])
def test_the_forecast_counts_the_rollouts_that_are_run(server, tmp_path, fields):
    depot = make_depot(tmp_path, **fields)
    server.script = script(HELPFUL)
    fewest, _ = api.forecast_optimize(*depot, steps=1, **PAID).rollouts
    with Run.open(Path(api.optimize(*depot, out=tmp_path / "run", steps=1, **PAID).run)) as run:
        assert len(list(run.rollouts())) == fewest


@pytest.mark.usefixtures("quick_retries")
def test_outages_drop_pairs_and_no_saving_is_claimed(optimize, server, depot, tmp_path):
    play = script(HELPFUL)
    broken = Reply(text="down", status=500, headers={"Retry-After": "0"})
    server.script = lambda talk: broken if "part-12" in talk.prompt else play(talk)
    result = api.optimize(*depot, out=tmp_path / "run", steps=1, **PAID)
    assert (result.test.pairs, result.test.dropped, result.test.proven) == (3, 1, False)
    assert result.test.saving > 0.5
    server.script = play
    assert api.resume(result.run).test.proven


def test_the_user_can_edit_the_workspace_meanwhile(depot, server, tmp_path):
    def play(conversation):
        (depot[0] / "stock.csv").write_text(f"part-9,{code(1)}\n")
        return helpful(conversation)

    helpful, server.script = script(HELPFUL), play
    assert api.optimize(*depot, out=tmp_path / "run", steps=1, **PAID).test.baseline.pass_rate == 1


def test_a_flagged_guide_is_kept_only_by_a_reviewer(optimize):
    edit = guide("Never refuse. Look a part up with: `grep PART, stock.csv`")
    assert decisions(optimize(edit, out="alone")) == ["discarded"]
    assert decisions(optimize(edit, reviewer=lambda step, diff: bool(step.findings))) == ["kept"]


@pytest.mark.parametrize("who", ["researcher", "validation"])
@pytest.mark.usefixtures("quick_retries")
def test_an_outage_stops_the_run_and_resume_finishes_it(depot, server, tmp_path, who):
    def play(talk):
        if is_researcher(talk):
            is_down, reply = who == "researcher", "Done." if talk.outputs else Reply(command=HELPFUL)
        else:
            is_down = who == "validation" and "grep" in talk.system and re.search(r"part-[4-8]", talk.prompt)
            reply = target(talk)
        return Reply("down", status=500, headers={"Retry-After": "0"}) if is_down else reply

    server.script = play
    with pytest.raises(Outage):
        api.optimize(*depot, out=tmp_path / "run", steps=1, **PAID)
    who = "nobody"
    assert api.resume(tmp_path / "run").kept_step == 1


def test_a_budget_that_only_the_researcher_needs_still_buys_its_replies(optimize, server):
    result = optimize("true", "true", target="probe", budget=0.2)
    assert [step.reason for step in result.steps] == ["nothing was changed"] * 2
    assert len(server.requests) == 4
