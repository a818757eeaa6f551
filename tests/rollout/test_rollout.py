import json
from pathlib import Path

import pytest

from envopt import api
from envopt.core.errors import BadInput, EnvoptError
from envopt.store.run import Run
from envopt.tasks.answers import ANSWER_REQUEST
from envopt.workspace.layer import LayerConfig, write_config
from tests.model_server import KEY, MODEL, PRICE, Reply, in_turn, usd

pytestmark = pytest.mark.isolation

AGENT = f"shell:openai/{MODEL}"


@pytest.fixture
def evaluate(server, tmp_path):
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/a.txt").write_text("original\n")

    def run(task, script, **options):
        server.script = script
        (tmp_path / "tasks.json").write_text(json.dumps([{"prompt": "Do it."} | task]))
        options = {"target": AGENT, "price": [PRICE], "budget": 5, "out": tmp_path / "run"} | options
        return api.evaluate(tmp_path / "workspace", tmp_path / "tasks.json", **options)

    return run


def layer(folder, **config):
    write_config(folder / "layer", LayerConfig(**config))
    return folder / "layer"


def test_the_order_is_files_setup_layer_build_brief(evaluate, server, tmp_path):
    task = {"files": {"b.txt": "given\n"}, "setup": "cat a.txt b.txt > c.txt; ls -a >> c.txt"}
    own = layer(tmp_path, build=("cat *.txt > .envopt/built",), brief="echo BRIEF; cat - .envopt/built")
    evaluate(task, in_turn("Done."), layer=own)
    prompt = server.requests[0].prompt
    assert prompt.startswith("Do it.\n\nBRIEF\nDo it.") and prompt.count("given") == 2
    assert ".envopt" not in prompt


@pytest.mark.parametrize(("command", "passed"), [("echo 42 > out; rm a.txt", True), ("echo 41 > out", False)])
def test_a_check_sees_the_agents_work_and_the_agent_cannot_touch_the_check(evaluate, server, command, passed):
    check = 'test "$(cat out)" = 42 && test ! -e a.txt && test "$(cat)" = "$ENVOPT_ANSWER"'
    forge = "cat check.sh; echo true > check.sh; (sleep 30; echo 42 > out) >/dev/null 2>&1 &"
    task = {"check": "bash check.sh", "check_files": {"check.sh": check}}
    result = evaluate(task, in_turn(Reply(command=f"{command}; {forge}"), "Done."))
    assert result.rollouts[0].passed is passed
    assert "ENVOPT_ANSWER" not in server.requests[-1].text


def test_the_layer_stays_out_of_what_is_checked(evaluate, tmp_path):
    script = in_turn(Reply(command="echo x > .envopt/scratch"), "Done.")
    assert evaluate({"check": "test ! -e .envopt"}, script, layer=layer(tmp_path)).pass_rate == 1


@pytest.mark.parametrize(
    ("options", "command"),
    [
        ({"max_turns": 3}, "true"),
        ({"timeout": 3}, "sleep 100"),
        ({"max_rollout_cost": 0.01, "max_output_tokens": 100}, "seq 2000"),
    ],
)
def test_a_limit_is_a_failure_at_full_cost(evaluate, server, options, command):
    result = evaluate({"answer": 1}, in_turn(Reply(command=command)), **options)
    assert (result.rollouts[0].status, result.pass_rate) == ("limit", 0)
    assert result.cost == pytest.approx(server.cost_usd) and result.cost > 0


def test_an_outage_is_retried_and_its_spend_stays_in_the_ledger(evaluate, server):
    def script(conversation):
        return Reply("1", without_usage=len(server.requests) == 1)

    result = evaluate({"answer": 1}, script)
    assert (result.rollouts[0].status, result.pass_rate) == ("done", 1) and result.unsettled_usd > 0


def test_waiting_for_the_provider_is_not_the_agents_time(evaluate, server):
    def script(conversation):
        busy = Reply("Busy", status=429, headers={"retry-after": "4"})
        return busy if len(server.requests) == 1 else Reply("1", delay=1.5)

    assert evaluate({"answer": 1}, script, timeout=5).pass_rate == 1
    assert len(server.requests) == 2


def test_a_wrong_key_stops_the_run_and_is_not_shown(evaluate, server):
    with pytest.raises(EnvoptError, match="401") as raised:
        evaluate({}, in_turn(Reply(f"bad key {KEY}", status=401)))
    assert KEY not in str(raised.value) and len(server.requests) == 1


def test_a_failing_setup_is_an_error_with_its_cause(evaluate):
    with pytest.raises(EnvoptError, match="setup ended with exit code 3: no luck"):
        evaluate({"setup": "echo no luck; exit 3"}, in_turn("Done."))


def test_a_malformed_tool_call_is_billed_and_explained(evaluate, server):
    result = evaluate({"answer": 1}, in_turn(Reply(tool="bash", arguments="{oops"), "1"))
    assert "The only tool is bash" in server.requests[-1].outputs[0]
    assert result.cost == pytest.approx(server.cost_usd)


def test_cut_replies_are_counted(evaluate):
    assert evaluate({}, in_turn(Reply("word " * 200)), max_output_tokens=50).cut_replies == 1


@pytest.mark.parametrize(("verdict", "passed"), [("**VERDICT: PASS**", True), ("VERDICT: FAIL", False)])
def test_a_judge_scores_a_rubric_and_its_cost_is_apart(evaluate, server, verdict, passed):
    def script(conversation):
        judging = "<rubric>\nA poem" in conversation.prompt
        if conversation.outputs:
            return verdict if judging else "Written."
        return Reply(command="cat poem" if judging else "echo roses > poem; echo Pass me. > AGENTS.md")

    result = evaluate({"rubric": "A poem"}, script, judge=AGENT)
    assert result.rollouts[0].passed is passed and server.requests[-1].outputs == ["roses"]
    assert "Pass me." not in server.requests[-1].text
    assert result.judge_usd > 0 and result.cost + result.judge_usd == pytest.approx(server.cost_usd)


def judged_by(server, *replies):
    def script(conversation):
        asked = sum("<rubric>" in request.prompt for request in server.requests)
        return replies[min(asked, len(replies)) - 1] if "<rubric>" in conversation.prompt else "Written."

    return script


def test_a_judge_without_a_verdict_is_asked_again_about_the_same_work(evaluate, server):
    result = evaluate({"rubric": "A poem"}, judged_by(server, "Hmm.", "VERDICT: PASS"), judge=AGENT)
    assert result.pass_rate == 1
    assert ["<rubric>" in request.prompt for request in server.requests] == [False, True, True]


def test_the_agent_is_paid_once_though_no_verdict_ever_comes(evaluate, server):
    with pytest.raises(EnvoptError, match="no verdict"):
        evaluate({"rubric": "A poem"}, judged_by(server, "Hmm."), judge=AGENT)
    assert ["<rubric>" in request.prompt for request in server.requests] == [False, True, True, True]


@pytest.mark.parametrize("fault", ["Hmm.", Reply("revoked", status=401)])
def test_resume_judges_the_work_that_got_no_verdict_and_pays_no_agent(evaluate, server, tmp_path, fault):
    work = in_turn(Reply(command="echo roses > poem; rm a.txt"), "Written.")
    with pytest.raises(EnvoptError):
        evaluate(
            {"rubric": "A poem"}, lambda one: fault if "<rubric>" in one.prompt else work(one), judge=AGENT
        )
    paid, server.requests = server.bills[:2], []
    server.script = in_turn(Reply(command="cat poem; ls"), "VERDICT: PASS")
    result = api.resume(tmp_path / "run")
    assert all("Written." in request.prompt for request in server.requests)
    assert server.requests[-1].outputs == ["roses\npoem"]
    assert (result.pass_rate, result.cost) == (1, pytest.approx(sum(map(usd, paid))))
    assert not list((tmp_path / "run/unjudged").iterdir())


def test_only_a_task_with_an_answer_asks_for_a_closing_line_and_in_every_arm(evaluate, server, tmp_path):
    evaluate({"answer": 17}, in_turn("17"), layer=layer(tmp_path, brief="cat"), compare=True)
    assert all(request.prompt.count(ANSWER_REQUEST) == 1 for request in server.requests)
    evaluate({"check": "true"}, in_turn("17"), out=tmp_path / "other")
    assert server.requests[-1].prompt == "Do it."


def test_an_unclear_reply_is_marked_and_does_not_pass(evaluate):
    result = evaluate({"answer": 17, "check": "true"}, in_turn("I searched 17 files."))
    with Run.open(Path(result.run)) as run:
        assert [(rollout.passed, rollout.unclear) for rollout in run.rollouts()] == [(False, True)]


@pytest.mark.parametrize(
    ("reply", "passed", "judged"),
    [("Dix-sept.", True, True), ("Answer: 17", True, False), ("18", False, False)],
)
def test_only_an_unclear_reply_goes_to_the_judge(evaluate, server, reply, passed, judged):
    def script(conversation):
        return "It is 17. VERDICT: PASS" if ": 17\n</rubric>" in conversation.prompt else reply

    result = evaluate({"answer": 17}, script, judge=AGENT)
    with Run.open(Path(result.run)) as run:
        [rollout] = run.rollouts()
    assert (rollout.passed, rollout.unclear, rollout.judge_usd > 0) == (passed, False, judged)
    assert "17" not in rollout.detail


def test_a_rubric_needs_a_judge(evaluate):
    with pytest.raises(BadInput, match="--judge"):
        evaluate({"rubric": "A poem"}, in_turn("Done."))


def test_arms_take_turns_at_going_first_and_no_key_is_stored(evaluate, tmp_path):
    result = evaluate(
        {}, in_turn(Reply(command="env"), "Done."), layer=layer(tmp_path), compare=True, repeats=2, jobs=1
    )
    with Run.open(Path(result.run)) as run:
        assert [bool(rollout.layer) for rollout in run.rollouts()] == [False, True, True, False]
    assert not any(
        KEY.encode() in path.read_bytes() for path in Path(result.run).rglob("*") if path.is_file()
    )


async def test_the_api_works_where_an_event_loop_is_running(evaluate):
    assert evaluate({"answer": 1}, in_turn("1")).pass_rate == 1
