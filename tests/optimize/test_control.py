"""Only what beats the free sentence is claimed, and a loss is never called a saving."""

import json
from pathlib import Path

import pytest

from envopt import api
from envopt.core.advice import ADVICE
from envopt.optimize.page.verdict import describe_optimize, next_commands
from envopt.store.run import Run
from tests import commands
from tests.depot import AGENT, HELPFUL, PAID, guide, is_researcher, make_depot, script, target
from tests.model_server import PRICE, Reply

pytestmark = pytest.mark.isolation

GREP = "Look a part up with: `grep PART, stock.csv`"
MODEL = {"target": AGENT, "price": [PRICE], "budget": 5}
FLAGS = ["--target", AGENT, "--price", PRICE]


def layer_with(folder, text):
    (folder / "layer/.envopt").mkdir(parents=True)
    (folder / "layer/.envopt/layer.json").write_text("{}")
    (folder / "layer/.envopt/guide.md").write_text(text)
    return folder / "layer"


def said(result):
    return "\n".join([*describe_optimize(result), *(command for command, _ in next_commands(result))])


def heeding_advice(play):
    """A target that needs nothing but the sentence to stop printing whole files."""

    def heed(talk):
        if ADVICE in talk.system and not talk.outputs and not is_researcher(talk):
            return Reply(
                command=target(talk).command.replace(
                    "cat", f"grep {talk.prompt.split('of ')[1].split('?')[0]},"
                )
            )
        return play(talk)

    return heed


def test_the_test_has_three_arms_that_take_turns_and_leads_with_the_advice(optimize):
    result = optimize(HELPFUL)
    test = result.test
    assert test.proven and test.proven_over_control and test.control.pass_rate == 1
    assert test.saving_over_control == pytest.approx(1 - test.optimized.cost / test.control.cost)
    assert 0.5 < test.interval_over_control[0] <= test.saving_over_control
    text = said(result)
    assert text.index("Against the advice alone") < text.index("Against the bare workspace")
    assert "Cost per solved task: $" in text and "envopt apply" in text
    with Run.open(Path(result.run)) as run:
        order = [rollout.layer for rollout in run.rollouts("test")]
    assert len(order) == 12 and len(set(order[:8])) == 3
    report = api.report(result.run)
    assert (
        "against the advice alone" in report.verdict[0]
        and report.caching[0].control_cost == test.control.cost
    )
    assert Path(report.files["csv"]).read_text().count(",control,") == 4


def test_it_says_so_when_the_sentence_alone_does_as_well(depot, server, tmp_path):
    server.script = heeding_advice(script(guide(f"{GREP} {ADVICE} Thank you.")))
    result = api.optimize(*depot, out=tmp_path / "run", steps=1, **PAID)
    assert result.test.proven and not result.test.proven_over_control
    assert result.payback_tasks and result.payback_tasks_over_control is None
    assert "The advice alone does" in said(result) and "pays that back" not in said(result)
    assert api.report(result.run).verdict[0].startswith("The advice alone does")

    flags = [*FLAGS, "--budget", 5, "--layer", result.run, "--split", "test", "--fail-under-saving", "30%"]
    done = commands.run(
        "evaluate", depot[0], "--tasks", depot[1], *flags, "--control", "--out", tmp_path / "e"
    )
    assert done.returncode == 1 and "over the advice alone, which is under 30.0%" in done.stderr


def test_the_control_can_be_left_out(optimize, server):
    result = optimize(HELPFUL, control=False)
    assert result.test.proven and result.test.control is None
    assert not any(ADVICE in request.system for request in server.requests)
    assert "the free advice may do as well" in said(result)


def test_a_budget_that_covers_two_arms_drops_the_control_and_more_money_adds_it(optimize, server, tmp_path):
    source = optimize(HELPFUL, control=False)
    options = {"max_output_tokens": 100, "jobs": 1, "repeats": 2}
    two = api.transfer(source.run, [AGENT], control=False, budget=5, out=tmp_path / "two", **options)
    result = api.transfer(source.run, [AGENT], budget=1.6 * two.spent_usd, out=tmp_path / "short", **options)
    test = result.rows[0].test
    assert (test.dropped, test.proven, test.control) == (0, True, None)
    assert "The control (the advice alone) was left out" in api.report(result.run).summary.replace(
        "\n  ", " "
    )
    assert api.resume(result.run, budget=5).rows[0].test.proven_over_control


def test_a_layer_that_passes_6_of_10_proves_nothing_and_fails_the_gate(server, tmp_path):
    workspace, tasks = make_depot(tmp_path, ["test"] * 10)
    server.script = lambda talk: (
        "unknown"
        if "grep" in talk.system and any(f"part-{n}?" in talk.prompt for n in range(4))
        else target(talk)
    )
    flags = [*FLAGS, "--budget", 5, "--layer", layer_with(tmp_path, GREP), "--fail-under-saving", "20%"]
    done = commands.run("evaluate", workspace, "--tasks", tasks, *flags, "--out", tmp_path / "run")
    assert done.returncode == 1 and "lowers the pass rate" in done.stderr
    assert "No saving is proven: the layer loses answers" in done.stdout and "is proven on" not in done.stdout
    report = api.report(tmp_path / "run")
    assert (report.test.optimized.pass_rate, report.test.cheaper, report.test.proven) == (0.6, True, False)

    allowed = api.evaluate(
        workspace,
        tasks,
        layer=tmp_path / "layer",
        fail_under_saving=0.2,
        max_pass_drop=40,
        **MODEL,
        out=tmp_path / "2",
    )
    assert allowed.comparison.proven and not allowed.shortfall


def test_an_agent_that_gives_up_proves_nothing_and_never_pays_back(depot, server, tmp_path):
    def play(talk):
        return "I give up." if talk.outputs or "grep" in talk.system else Reply(command="cat stock.csv")

    server.script = play
    start = layer_with(tmp_path, GREP)
    result = api.optimize(*depot, out=tmp_path / "run", steps=1, from_layer=start, **MODEL)
    assert result.kept_step == 1 and result.test.cheaper
    assert (result.test.proven, result.test.proven_over_control, result.payback_tasks) == (False, False, None)
    assert "no task was solved" in said(result) and "envopt apply" not in said(result)
    gate = api.evaluate(*depot, layer=start, fail_under_saving=0.2, split="test", out=tmp_path / "e", **MODEL)
    assert "solves no task" in gate.shortfall


def test_a_run_cut_short_by_its_budget_says_so(depot, server, tmp_path):
    flags = [*FLAGS, "--budget", 0.04, "--max-output-tokens", 100, "--out", tmp_path / "run"]
    done = commands.run("evaluate", depot[0], "--tasks", depot[1], *flags)
    missing = sum(line.split()[1:2] == ["budget"] for line in done.stdout.splitlines()[:14])
    assert 0 < missing < 13 and f"The budget ran out: {missing} of 13 rollouts were not run" in done.stdout
    assert api.report(tmp_path / "run").verdict[0].startswith("The budget ran out")


def test_estimates_are_for_a_cli_sized_harness_and_reports_show_others(depot, tmp_path):
    options = {"layer": layer_with(tmp_path, GREP), "compare": True, "split": "test"}
    usual = api.evaluate(*depot, out=tmp_path / "usual", **options)
    small = api.evaluate(*depot, out=tmp_path / "small", harness_tokens=1000, **options)
    report = api.report(usual.run)
    assert usual.cost - small.cost == pytest.approx(1400 * report.arms[1].breakdown.model_calls / 4)
    assert [(case.pricing, case.harness_tokens, case.optimized_cost) for case in report.estimates] == [
        ("warm_cache", 15_000, pytest.approx(usual.cost)),
        ("warm_cache", 1000, pytest.approx(small.cost)),
        ("cold_cache", 15_000, pytest.approx(usual.cost + 1.15 * 15_000)),
    ]
    assert "With a 1,000-token harness" in report.summary
    assert json.loads(Path(report.files["json"]).read_text())["arms"][1]["breakdown"][
        "cost"
    ] == pytest.approx(4 * usual.cost)


def test_unclear_replies_are_counted_by_arm_in_the_summary_and_the_report(depot, server, tmp_path):
    server.script = lambda talk: "I looked in a file or two." if GREP in talk.system else target(talk)
    flags = [*FLAGS, "--budget", 5, "--layer", layer_with(tmp_path, GREP), "--control", "--split", "test"]
    done = commands.run("evaluate", depot[0], "--tasks", depot[1], *flags, "--out", tmp_path / "run")
    report = api.report(tmp_path / "run")
    for text in (done.stdout, "\n".join(report.verdict)):
        assert "Unclear replies: 0 bare, 0 with the advice alone, 4 with the layer." in text
        assert "4 of the run's replies could not be read" in text
    assert report.test.optimized.unclear == 4
