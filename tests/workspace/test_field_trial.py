import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from envopt import api
from envopt.core.advice import ADVICE
from envopt.core.errors import BadInput
from tests import commands
from tests.analysis.test_avoidable import call, codex, codex_call, gemini
from tests.analysis.test_profile import said
from tests.analysis.test_profile import write as write_log
from tests.real_clis import use_clis
from tests.workspace.test_init import prompt, root  # noqa: F401
from tests.workspace.trees import write

TASK = "How many of the item washer are in stock?"
DRAWN = datetime(2026, 3, 2, 10, 5, tzinfo=UTC).timestamp()
SONNET = "claude-sonnet-4-6"


@pytest.fixture
def trial(root):  # noqa: F811
    api.init(root, harnesses=["claude-code", "codex", "gemini"], trial=True, home=False)
    return root


def draw(workspace, name, arm, log, harness="claude-code"):
    """As the hook records it."""
    entry = {"time": DRAWN, "harness": harness, "conversation": name, "first": True, "transcript": str(log)}
    entry |= {"trial": json.loads((workspace / ".envopt/trial.json").read_text())["name"], "arm": arm}
    with (workspace / ".envopt/local/hook.jsonl").open("a") as file:
        print(json.dumps(entry), file=file)


def converse(workspace, name, arm, tokens):
    log = workspace.parent / f"logs/{name}.jsonl"
    draw(workspace, name, arm, write_log(log, call(name, tokens, session=name, minute=6, model=SONNET)))


def test_a_coin_gives_each_conversation_the_guide_and_brief_or_the_advice_alone(trial):
    write(trial, {".envopt/trial.json": json.dumps({"name": "seed", "control": ADVICE})})
    assert (trial / "AGENTS.md").read_text() == "Mine.\n" and not (trial / "CLAUDE.md").exists()
    told = {name: prompt(trial, TASK, name) for name in "abcdef"}
    controls = [name for name, text in told.items() if text == ADVICE]
    [layer] = set(told.values()) - {ADVICE}
    assert (
        controls and layer.startswith((trial / ".envopt/guide.md").read_text().strip()) and "washer" in layer
    )

    api.init(trial)
    task = "Which airline has the lowest fare to the destination Lisbon?"
    assert prompt(trial, task, controls[0], trial / "hr") == ""
    later = prompt(trial, task, next(name for name in told if name not in controls))
    assert "Northwind" in later and ADVICE not in later

    api.init(trial, trial=False)
    assert ADVICE in (trial / "AGENTS.md").read_text() and "Northwind" in prompt(trial, task, controls[0])
    ended = api.status(trial).trial
    assert (ended.running, ended.control.without_log, ended.layer.without_log) == (
        False, len(controls), 6 - len(controls),
    )  # fmt: skip


def test_a_trial_that_cannot_be_fair_is_refused_and_nothing_is_lost(root):  # noqa: F811
    with pytest.raises(BadInput, match="to run its hook"):
        api.init(root, harnesses=["opencode"], trial=True)
    api.init(root, harnesses=["codex"])
    edited = (root / "AGENTS.md").read_text().replace("The user pays", "We pay")
    write(root, {"AGENTS.md": edited})
    with pytest.raises(BadInput, match=r"you edited the guide in AGENTS\.md"):
        api.init(root, trial=True)
    assert (root / "AGENTS.md").read_text() == edited and api.status(root).trial is None


def test_a_conversation_costs_its_subagents_calls_and_none_from_before_its_draw(trial):
    logs, session = trial.parent / "logs", "0" * 36
    totals = {"type": "cost-state", "sessionId": "fork", "modelUsage": {"m": {"inputTokens": 90_000}}}
    calls = [call("copied", 50_000, session="fork"), call("own", 1, session="fork", minute=6), totals]
    draw(trial, "fork", "layer", write_log(logs / "fork.jsonl", *calls))
    write_log(logs / "fork/subagents/a.jsonl", call("sub", 20, session="fork", minute=7) | {"agentId": "a"})
    draw(trial, "no call", "layer", write_log(logs / "no call.jsonl", said("Hello", "no call")))
    draw(trial, "no log", "layer", logs / "absent.jsonl")

    draw(trial, "a", "control", logs / "sessions/2026/rollout-a.jsonl", "codex")
    for thread, parent, tokens in [("a", None, 1), ("b", "a", 20), ("c", "b", 300), ("d", None, 90_000)]:
        meta = codex("session_meta", id=thread, parent_thread_id=parent)
        folder = "archived_sessions" if thread == "a" else "sessions/2026"
        write_log(logs / f"{folder}/rollout-{thread}.jsonl", meta, *codex_call(tokens, tokens))
    draw(trial, session, "control", write_log(logs / "chats/main.jsonl", *gemini(session, TASK)), "gemini")
    write_log(logs / f"chats/{session}/sub.jsonl", *gemini("sub", "Search.", "subagent"))

    found = api.status(trial).trial
    assert (found.layer.conversations, found.layer.without_log, found.cost_unit) == (2, 1, "reference")
    assert found.layer.cost == pytest.approx((1.25 * 21 + 5 * 20) / 2)
    assert found.control.cost == pytest.approx(1.25 * 2321 / 2)
    assert (found.verdict, found.interval, found.planned_saving) == ("unproven", None, 0.3)
    shutil.rmtree(logs)
    assert api.status(trial).trial == found


def test_teammates_pool_figures_that_hold_no_names(trial, tmp_path):
    for number in range(16):
        converse(
            trial, f"acme-{number}", ("layer", "control")[number % 2], (6000, 10_000)[number % 2] + number
        )
    text = commands.run("status", trial, "--export", tmp_path / "team/own.json").stdout
    assert "too few conversations" in text and "more conversations to prove" in text and "not graded" in text
    figures = (tmp_path / "team/own.json").read_text()
    assert "acme" not in figures and str(tmp_path) not in figures

    assert api.status(trial, pool=[tmp_path / "team"]).trial.layer.conversations == 8
    write(tmp_path, {"team/other.json": json.dumps(json.loads(figures) | {"source": "other"})})
    pooled = api.status(tmp_path, pool=[tmp_path / "team", tmp_path / "team/own.json"]).trial
    assert (pooled.sources, pooled.verdict, pooled.cost_unit) == (2, "saves", "usd")
    assert pooled.interval[0] < 0.398 < pooled.interval[1]
    assert "the layer saves 40%" in commands.run("status", trial, "--pool", tmp_path / "team").stdout

    for option in ({"pool": [trial / "stock.csv"]}, {"export": trial / "stock.csv"}):
        with pytest.raises(BadInput, match=r"stock\.csv"):
            api.status(trial, **option)


@pytest.mark.clis
def test_conversations_through_codex_recover_a_planted_saving_from_its_own_logs(trial, monkeypatch):
    use_clis(monkeypatch)
    alone = "bwrap --unshare-net --unshare-pid --dev-bind / / --proc /proc --die-with-parent".split()  # noqa: SIM905
    command = [*alone, sys.executable, "-m", "tests.workspace.trial_at_work", trial]
    served = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))

    found = api.status(trial).trial
    assert found.layer.conversations == served["From the brief."]
    assert found.control.conversations == served["From a search."]
    assert found.layer.without_log == found.control.without_log == 0
    assert found.verdict == "saves" and found.interval[0] <= 0.4 <= found.interval[1]
    assert found.saving == pytest.approx(0.4, abs=0.01)
    assert api.profile().tokens.input == served["tokens"]
