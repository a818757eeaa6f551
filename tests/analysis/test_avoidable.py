"""What `profile` tells a user to do, and how it finds and shares their logs."""

import json
import shutil

import pytest

from envopt import api
from envopt.core.errors import BadInput
from envopt.trajectory.logs.prompts import prompts_in_logs
from tests import commands
from tests.analysis.test_profile import reply, said, write
from tests.report.layout import faults_of_layout

PRICE = ["m=1000000,1000000,100000"]
"""A dollar a token, and a tenth of that from the cache."""
BRIEF = "orders.csv has the columns day, customer and total. " * 20


def call(name, fresh, cached=0, command=None, session="s", minute=0, tool="Bash", **message):
    usage = {"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": 10}
    if command:
        key = "command" if tool == "Bash" else "file_path"
        message["content"] = [{"type": "tool_use", "id": name, "name": tool, "input": {key: command}}]
    return reply(name, session=session, usage=usage, **message) | {
        "timestamp": f"2026-03-02T10:{minute:02}:00Z",
        "cwd": "/acme",
    }


def result(name, text, session="s", **block):
    return said([{"type": "tool_result", "tool_use_id": name, "content": text} | block], session)


def avoidable(path):
    return {one.kind: one for one in api.profile(path, price=PRICE).avoidable}


def codex(kind, **payload):
    return {"type": kind, "timestamp": "2026-05-01T10:00:00Z", "payload": payload}


def codex_says(text, role="user", kind="user.text"):
    marks = {"internal_chat_message_metadata_passthrough": {"content_item_kinds": [kind]}}
    return codex("response_item", type="message", role=role, content=text, **marks)


def codex_call(tokens, total):
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": tokens}}
    answer = codex("response_item", type="message", role="assistant", content="Done.")
    return answer, codex("event_msg", type="token_count", info=info)


def gemini(session, text, kind="main"):
    answer = {"id": session, "type": "gemini", "content": "Done.", "tokens": {"input": 1000}, "model": "m"}
    start = {"sessionId": session, "projectHash": "0" * 64, "kind": kind}
    return start, {"type": "user", "content": [{"text": text}]}, answer


def test_a_frugal_conversation_has_nothing_to_fix(tmp_path):
    log = write(
        tmp_path / "s.jsonl", call("a", 20_000, command="wc a.csv"), result("a", "3"), call("b", 20, 20_000)
    )
    assert avoidable(log) == {}


def test_a_lost_cache_costs_the_difference_in_price(tmp_path):
    calls = [call("a", 20_000), call("b", 20_100, minute=30), call("c", 100, 20_100, minute=31)]
    [missed] = avoidable(write(tmp_path / "s.jsonl", *calls, call("compacted", 9_000, minute=32))).values()
    assert (missed.kind, missed.calls, missed.cost) == ("cache_misses", 1, pytest.approx(20_000 * 0.9))
    assert "pause" in missed.examples[0].name


def test_only_what_lies_beyond_a_limit_counts(tmp_path):
    dump = [call("a", 10_000, command="cat big.csv"), result("a", "1,2\n" * 4000), call("b", 110_000, 10_000)]
    found = avoidable(write(tmp_path / "s.jsonl", *dump, call("c", 10, 120_000)))
    assert found["long_context"].cost == pytest.approx(20_000 * 0.1)
    assert found["large_results"].cost == pytest.approx(108_000 * 1.1, rel=0.01)
    assert list(found) == ["large_results", "long_context"]

    [start] = avoidable(write(tmp_path / "s.jsonl", call("a", 40_000), call("b", 10, 40_000))).values()
    assert (start.kind, start.cost) == ("start_up", pytest.approx(15_000 * 1.1))


def test_searches_failures_and_files_that_every_conversation_reads(tmp_path):
    for session in "stu":
        steps = [("Bash", "ls docs"), ("Read", "docs/setup.md"), ("Read", "app.py"), ("Edit", "app.py")]
        records = []
        for at, (tool, command) in enumerate([*steps, ("Bash", "npm tset")]):
            name = f"{session}{at}"
            records += [call(name, 100, 1000 + 100 * at, command, session, tool=tool)]
            records += [result(name, f"text {at}", session, is_error=at == 4)]
        write(tmp_path / f"{session}.jsonl", *records, call(session, 100, 1500, session=session))
    found = avoidable(tmp_path)
    named = {kind: [row.name for row in one.examples] for kind, one in found.items()}
    assert named == {"same_files": ["docs/setup.md"], "searching": ["ls"], "failed": ["npm tset"]}
    assert found["searching"].cost == pytest.approx(3 * (1000 * 0.1 + 10))


@pytest.mark.parametrize("log", ["claude", "older claude", "codex", "gemini"])
def test_a_hooks_brief_counts_as_guide_and_brief(tmp_path, log):
    hook = {"type": "attachment", "sessionId": "s"}
    hook["attachment"] = {"type": "hook_additional_context", "content": [BRIEF]}
    records = {
        "claude": [said("Sum the orders."), hook | {"rendered": [{"content": BRIEF}]}, call("a", 1000)],
        "older claude": [said("Sum the orders."), hook, call("a", 1000)],
        "codex": [
            codex_says(f"<skills_instructions>{BRIEF}</skills_instructions>", "developer", "skills"),
            codex_says("Sum the orders."),
            codex_says(BRIEF, "developer", "hooks.additional_context"),
            *codex_call(1000, 1000),
        ],
        "gemini": gemini("s", f"Sum the orders.<hook_context>{BRIEF}</hook_context>"),
    }
    parts = api.profile(write(tmp_path / "s.jsonl", *records[log])).categories
    assert 180 < parts["guide"].tokens < 330 and parts["task"].tokens < 10


@pytest.mark.parametrize("copies_meta", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_a_forked_codex_log_counts_its_parents_calls_once(tmp_path, order, copies_meta):
    meta, calls = codex("session_meta", id="a"), [*codex_call(1000, 1000), *codex_call(2000, 3000)]
    fork = [codex("session_meta", id="b", forked_from_id="a"), *[meta] * copies_meta, *calls]
    files = [
        write(tmp_path / "a.jsonl", meta, *calls),
        write(tmp_path / "b.jsonl", *fork, *codex_call(4000, 7000)),
        write(tmp_path / "unrelated.jsonl", codex("session_meta", id="c"), *codex_call(1000, 1000)),
    ]
    found = api.profile(files[::order])
    assert (found.model_calls, found.tokens.input) == (4, 8000)


@pytest.mark.parametrize("fork", ["a", "z"])
def test_a_forked_claude_log_counts_its_parents_subagent_once(tmp_path, fork):
    def totals(session, tokens):
        return {"type": "cost-state", "sessionId": session, "modelUsage": {"m": {"inputTokens": tokens}}}

    write(tmp_path / "p.jsonl", call("one", 100, session="p"), totals("p", 150))
    write(tmp_path / "p/subagents/agent.jsonl", call("sub", 50, session="p") | {"agentId": "x"})
    own = [call("one", 100, session=fork), call("two", 200, session=fork), totals(fork, 350)]
    write(tmp_path / f"{fork}.jsonl", *own)
    assert api.profile(tmp_path).tokens.input == 350


def test_a_subagents_log_is_part_of_its_session(tmp_path):
    task, errand, session = "Sum the orders of March.", "List the files of the folder.", "0" * 36
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "a"}}}
    write(tmp_path / "1.jsonl", codex("session_meta", id="a"), codex_says(task), *codex_call(5, 5))
    write(
        tmp_path / "2.jsonl",
        codex("session_meta", id="b", source=spawned),
        codex_says(errand),
        *codex_call(5, 5),
    )
    write(tmp_path / "chats/main.jsonl", *gemini(session, task))
    write(tmp_path / f"chats/{session}/sub.jsonl", *gemini("sub", errand, "subagent"))
    found = api.profile(tmp_path)
    assert (found.sessions, found.model_calls) == (2, 4)
    assert [one.prompt for one in prompts_in_logs([tmp_path])] == [task]


def test_with_no_argument_it_reads_the_usual_logs_and_ends_with_three_fixes(tmp_path):
    env = {"HOME": str(tmp_path), "CODEX_HOME": str(tmp_path / "elsewhere")}
    none = commands.run("profile", env=env)
    assert none.returncode == 2 and str(tmp_path / ".claude/projects") in none.stderr

    dump = [call("a", 40_000, command="cat big.csv"), result("a", "1,2\n" * 4000), call("b", 150_000)]
    write(tmp_path / ".claude/projects/p/s.jsonl", *dump, call("c", 10, 150_000))
    write(tmp_path / "elsewhere/sessions/r.jsonl", codex("session_meta", id="a"), *codex_call(5, 5))
    write(tmp_path / ".gemini/tmp/p/chats/c.jsonl", *gemini("g", "Hello"))
    write(tmp_path / ".claude/settings.json", call("not a log", 1))
    text = commands.run("profile", "--price", *PRICE, "--model", "m", env=env).stdout
    assert "for 3 sessions and 5 model calls" in text
    last = text.partition("What to fix first")[2]
    assert (
        last.count("Fix: ") == 3 and "1. $" in last and "cat big.csv" in last and "─" not in last.strip("─\n")
    )


@pytest.mark.browser
def test_on_a_phone_the_tables_fit_and_add_up_and_only_our_commands_are_code(tmp_path):
    from playwright.sync_api import sync_playwright

    for session, model in zip("stu", ("m", "m", "a-model-with-no-known-price"), strict=True):
        records = [
            said("What is owed?", session),
            call(f"{session}a", 400_000, 0, "cat `ls` accounts/receivable/owed.csv", session),
            result(f"{session}a", "north,2\n" * 4000, session),
            call(f"{session}b", 12_000, 400_000, session=session, model=model),
        ]
        write(tmp_path / f"logs/{session}.jsonl", *records)
    found = api.profile(tmp_path / "logs", price=PRICE, by=["model", "harness"], out=tmp_path / "p.html")
    tokens = sum(found.tokens.model_dump().values())
    assert sum(part.tokens for part in found.categories.values()) == tokens
    for parts in (found.categories.values(), *found.groups.values()):
        assert sum(part.cost for part in parts) == pytest.approx(found.cost)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto((tmp_path / "p.html").as_uri())
        assert not faults_of_layout(page)
        beyond = page.locator(".scroll").evaluate_all("all => all.map(e => e.scrollWidth - e.clientWidth)")
        assert len(beyond) >= 6 and not any(beyond)
        assert page.locator("tr", has_text="Total").locator("td").nth(1).inner_text() == f"{tokens:,}"
        code = page.locator("code").all_text_contents()
        assert (
            "envopt init" in code and "ls" not in code and "cat `ls`" in page.locator("main").text_content()
        )


def test_the_page_shows_text_as_text_and_redaction_leaves_no_name(tmp_path):
    key, logs = "sk-ant-api03-" + "aB3" * 20, tmp_path / "acme-logs"
    for session in "stu":
        records = [
            said("What does acme owe?", session),
            call(f"{session}a", 40_000, 0, f"acme-tool '<b>acme</b>' acme.csv {key}", session),
            result(f"{session}a", "acme,2\n" * 4000, session),
            call(f"{session}b", 50_000, 0, "acme.md", session, tool="mcp__acme__get"),
            result(f"{session}b", "Error: acme", session),
            call(f"{session}c", 10, 50_000, session=session, model="ft:gpt-5:acme"),
        ]
        write(logs / f"{session}.jsonl", *records, {"type": "acme-record", "sessionId": session})
    use = {"id": "1", "function": {"name": "acme_lookup", "arguments": '{"path": "acme.txt"}'}}
    chat = [{"role": "assistant", "tool_calls": [use]}, {"role": "tool", "tool_call_id": "1", "content": "x"}]
    (logs / "chat.json").write_text(json.dumps([*chat, {"role": "assistant", "content": "Done."}]))
    options = {"price": PRICE, "by": ["project", "model", "week", "harness"]}

    whole = api.profile(logs, out=tmp_path / "whole.html", **options)
    page = (tmp_path / "whole.html").read_text()
    assert "&lt;b&gt;acme" in page and "<b>acme" not in page and "<svg" in page
    assert key not in page + whole.model_dump_json()

    shared = api.profile(logs, out=tmp_path / "acme-out", redact=True, **options)
    assert "acme" not in shared.model_dump_json() + (tmp_path / "acme-out/profile.html").read_text()
    assert [one.cost for one in shared.avoidable] == [one.cost for one in whole.avoidable]
    assert shared.unmetered.files and "Bash" in [tool.name for tool in shared.tools]

    with pytest.raises(BadInput, match="HTML page"):
        api.profile(logs, out=logs / "s.jsonl")
