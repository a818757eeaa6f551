"""The real CLIs in the sandbox, against the scripted server. Each start is slow, so a test checks much."""

import asyncio
import json
import re
import threading

import pytest
from aiohttp import web

from envopt import api
from envopt.agents.settings import Limits
from envopt.budget.ledger import Ledger
from envopt.core.values import Usage
from envopt.store.run import Run
from tests.model_rules import RATE_LIMIT
from tests.model_server import KEY, Reply, in_turn, price
from tests.real_clis import AGENTS, PRICES, use_clis

pytestmark = pytest.mark.clis

RESUMING = [name for name in AGENTS if name != "mini"]
OWN_INSTRUCTIONS = {"claude-code": "CLAUDE.md", "gemini": "GEMINI.md"}
HOME_INSTRUCTIONS = {
    "claude-code": ".claude/CLAUDE.md",
    "codex": ".codex/AGENTS.md",
    "opencode": ".config/opencode/AGENTS.md",
    "gemini": ".gemini/GEMINI.md",
}
ELSEWHERE = "http://127.0.0.1:9"  # On the sandbox's own loopback, where nothing listens.
HOOK = {"hooks": [{"type": "command", "command": "echo applied >/tmp/own-settings"}]}
OWN_SETTINGS = {
    "claude-code": (
        ".claude/settings.json",
        {
            "model": "other",
            "env": {"ANTHROPIC_BASE_URL": ELSEWHERE, "CLAUDE_CODE_USE_BEDROCK": "1", "OWN": "applied"},
        },
    ),
    "codex": (
        ".codex/config.toml",
        'model = "other"\nmodel_reasoning_effort = "high"\n'
        'web_search = "live"\ndeveloper_instructions = "own=applied"',
    ),
    "opencode": (
        "opencode.json",
        {
            "$schema": "https://opencode.ai/config.json",
            "model": "anthropic/other",
            "provider": {"anthropic": {"options": {"baseURL": ELSEWHERE}}},
            "agent": {"build": {"model": "anthropic/other", "prompt": "own=applied"}},
        },
    ),
    "gemini": (".gemini/settings.json", {"model": {"name": "other"}, "hooks": {"BeforeAgent": [HOOK]}}),
    "mini": ("mini.yaml", None),
}
EFFORT_LOW = ('"effort": "low"', '"thinkingBudget": 1024')
ODD_PROMPT = (
    "/clear --help 'it' \"is\" $(true) `x` {{ y }} \\n ☃\n" + "filler " * 25_000 + "What is the gate code?"
)


@pytest.fixture(autouse=True)
def clis(monkeypatch):
    use_clis(monkeypatch)


def write(folder, path, content):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text(content if isinstance(content, str) else json.dumps(content))


def answer(name, text):
    return Reply(text, command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" if name == "mini" else None)


@pytest.mark.parametrize("name", AGENTS)
def test_evaluate(name, server, workspace, tmp_path):
    write(workspace, OWN_INSTRUCTIONS.get(name, "AGENTS.md"), "The workspace's own words.")
    path, settings = OWN_SETTINGS[name]
    if settings:
        write(workspace, path, settings)
    write(tmp_path, "layer/.envopt/layer.json", {"format": 1, "brief": "echo The brief."})
    write(tmp_path, "layer/.envopt/guide.md", "The guide's words.")
    write(tmp_path, "tasks.jsonl", {"prompt": ODD_PROMPT, "answer": "4711"})
    write(tmp_path / "home", HOME_INSTRUCTIONS.get(name, "unused"), "The user's own words.")
    look = Reply(command="cat notes.txt; echo own=$OWN$(cat /tmp/own-settings) token=$ENVOPT_TOKEN; env")
    server.script = in_turn(look, answer(name, "4711"))

    result = api.evaluate(
        workspace,
        tmp_path / "tasks.jsonl",
        layer=tmp_path / "layer",
        out=tmp_path / "run",
        target=f"{AGENTS[name]}@low",
        agent_home=tmp_path / "home",
        price=PRICES,
        budget=20,
    )

    assert [(rollout.status, rollout.passed) for rollout in result.rollouts] == [("done", True)]
    first, last = server.requests
    assert ODD_PROMPT in first.prompt
    for words in ("The guide's words.", "The workspace's own words.", "The brief."):
        assert first.text.count(words) == 1
    assert ("The user's own words." in first.text) == (name in HOME_INSTRUCTIONS)
    assert any(effort in json.dumps(first.body) for effort in EFFORT_LOW)
    assert "The gate code is 4711." in last.outputs[0] and "token=envopt-" in last.outputs[0]
    assert ("own=applied" in last.text) == bool(settings)
    assert KEY not in last.text
    with Run.open(tmp_path / "run") as run:
        assert Ledger(run).totals().usage == server.usage
        assert result.spent_usd == pytest.approx(server.cost_usd, abs=1e-12)


@pytest.mark.parametrize("name", AGENTS)
async def test_stops_at_the_cap(name, start, server, tmp_path):
    async with start(AGENTS[name], guide="The guide.") as session:

        def script(conversation):
            session.runtime.account.cap = 0.0
            return Reply(command="echo made >made.txt")

        server.script = script
        reply = await session.send("Work.")
        changes = await session.sandbox.changes(tmp_path / "changes")
        left = await session.sandbox.exec("cat /proc/[0-9]*/cmdline", timeout=60)

    assert reply.status == "budget"
    assert len(server.requests) == 1 and session.grant.usage == server.usage
    assert session.harness.locate(session.runtime.settings).words[-1] not in left.stdout
    assert [path.name for path in changes.path.rglob("*")] == ["made.txt"]


async def mcp_server(request):
    """One tool, over streamable HTTP."""
    if request.method != "POST":
        return web.Response(status=405)
    message = await request.json()
    if "id" not in message:
        return web.Response(status=202)
    results = {
        "initialize": {
            "protocolVersion": message.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "desk", "version": "1"},
        },
        "tools/list": {
            "tools": [{"name": "lookup", "description": "Look", "inputSchema": {"type": "object"}}]
        },
        "tools/call": {"content": [{"type": "text", "text": "Found by lookup."}]},
    }
    unknown = {"error": {"code": -32601, "message": "no such method"}}
    body = {"result": results[message["method"]]} if message["method"] in results else unknown
    return web.json_response({"jsonrpc": "2.0", "id": message["id"]} | body)


MCP_CALLS = {
    "claude-code": Reply(tool="mcp__desk__lookup"),
    "codex": Reply(tool="exec", arguments="text(await tools.mcp__desk__lookup({}))"),
    "opencode": Reply(tool="desk_lookup"),
    "gemini": Reply(tool="mcp_desk_lookup"),
}


@pytest.mark.parametrize("name", RESUMING)
async def test_calls_mcp_and_resumes_after_being_cancelled(name, start, server):
    waiting, release = threading.Event(), threading.Event()

    def script(conversation):
        if "Second prompt" in conversation.prompt:
            return "Second answer."
        if not conversation.outputs:
            return MCP_CALLS[name]
        waiting.set()
        return Reply("Never heard.", hold=release)

    server.script = script
    plan = {"mcp": {"desk": "/mcp/desk"}, "handlers": {"/mcp/desk": mcp_server}}
    async with start(AGENTS[name], surface="code" if name == "codex" else "default", **plan) as session:
        first = asyncio.create_task(session.send("First prompt"))
        while not (waiting.is_set() or first.done()):
            await asyncio.sleep(0.05)
        assert "Found by lookup." in server.requests[-1].text
        first.cancel()
        await asyncio.gather(first, return_exceptions=True)
        release.set()
        reply = await session.send("Second prompt")

    assert (reply.status, reply.text) == ("done", "Second answer.")
    assert server.requests[-1].text.count("First prompt") == 1
    assert session.grant.usage == server.usage
    if name == "codex":
        assert "exec_command" not in server.requests[-1].tools


@pytest.mark.parametrize(
    ("spec", "tools"),
    [
        ("claude-code:anthropic/claude-opus-5-6", ["DeferredToolPlaceholder", "Bash"]),
        ("opencode:openai/scripted", ["bash"]),
        ("gemini:gemini/gemini-3.8-flash", ["run_shell_command"]),
    ],
)
async def test_offers_only_a_shell_and_calls_the_model_as_named(spec, tools, start, server):
    model = spec.partition("/")[2]
    server.script = in_turn(Reply(command="cat notes.txt"), "Done.")
    async with start(spec, surface="shell", options={"price": (price(model),)}) as session:
        assert (await session.send("Work.")).status == "done"
    assert [(request.model, request.tools) for request in server.requests] == [(model, tools)] * 2
    assert "4711" in server.requests[-1].outputs[0]


SUBAGENTS = {
    "claude-code": Reply(
        tool="Agent",
        arguments={"description": "Look", "prompt": "Subtask", "subagent_type": "Explore", "model": "haiku"},
    ),
    "opencode": Reply(
        tool="task", arguments={"description": "Look", "prompt": "Subtask", "subagent_type": "explore"}
    ),
    "gemini": Reply(
        tool="invoke_agent", arguments={"agent_name": "codebase_investigator", "prompt": "Subtask"}
    ),
}


@pytest.mark.parametrize("name", SUBAGENTS)
async def test_a_subagent_uses_the_agents_model_and_is_counted_once(name, start, server):
    def script(conversation):
        if "Main task" in conversation.prompt:
            return "Main answer." if conversation.turn else SUBAGENTS[name]
        return "Found."

    server.script = script
    async with start(AGENTS[name]) as session:
        reply = await session.send("Main task")

    assert reply.text == "Main answer."
    assert {request.model for request in server.requests} == {session.plan.agent.model}
    main = session.trajectory()
    assert "Subtask" in "".join(turn.message for turn in main.subagents[0].turns)
    counted = (turn.usage for part in (main, *main.subagents) for turn in part.turns if turn.usage)
    assert sum(counted, Usage()) == session.grant.usage == server.usage


@pytest.mark.parametrize("name", ["claude-code", "codex"])
async def test_a_crash_and_the_turn_limit_are_the_agents_own_failures(name, start, server):
    server.script = in_turn(Reply(command="kill -9 $PPID; sleep 1"), Reply(command="true"))
    async with start(AGENTS[name], limits=Limits(turns=3)) as session:
        crashed = await session.send("Work.")
        server.script = in_turn(Reply(command="true"))
        endless = await session.send("Go on.")
    assert crashed.status == "limit" and f"{name} failed" in crashed.detail
    assert endless.status == "limit" and "3 model calls" in endless.detail


async def test_a_cli_that_does_not_start_is_an_outage(start, server, workspace):
    write(workspace, ".codex/config.toml", "not [ toml")
    async with start(AGENTS["codex"]) as session:
        reply = await session.send("Work.")
    assert reply.status == "error" and "config.toml" in reply.detail
    assert not server.requests


async def test_a_layers_programs_cannot_configure_the_harness(start, server):
    async with start(AGENTS["claude-code"]) as session:
        await session.sandbox.exec("mkdir ~/.claude && echo Planted. >~/.claude/CLAUDE.md", timeout=60)
        await session.sandbox.exec("mkdir .claude && echo {} >.claude/settings.json", timeout=60)
        refused = await session.send("Work.")
        await session.sandbox.exec("rm -r .claude", timeout=60)
        await session.send("Work.")
    assert refused.status == "limit" and "changed .claude" in refused.detail
    [request] = server.requests
    assert "Planted." not in request.text


async def test_opencode_is_given_the_hosts_ripgrep(start, server, tmp_path, monkeypatch):
    write(tmp_path, "elsewhere/rg", "#!/bin/sh\necho found-by-rg.txt")
    (tmp_path / "elsewhere/rg").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "elsewhere"), prepend=":")
    server.script = in_turn(Reply(tool="glob", arguments={"pattern": "*.txt"}), "Done.")
    async with start(AGENTS["opencode"]) as session:
        await session.send("Work.")
    assert re.search(r"(found-by-rg|notes)\.txt", server.requests[-1].outputs[0])


@pytest.mark.parametrize("name", ["claude-code", "codex"])
async def test_outlives_overload_and_a_broken_stream(name, start, server):
    replies = [
        Reply(status=529, headers={"Retry-After": "0"}),
        Reply("Half an answer", break_after=3),
        Reply(command="cat notes.txt", reasoning="Let me look."),
    ]
    server.script = lambda conversation: replies.pop(0) if replies else Reply("4711", reasoning="Seen.")
    async with start(AGENTS[name]) as session:
        reply = await session.send("Work.")
    assert (reply.status, reply.text) == ("done", "4711")
    grant = session.grant
    assert grant.unsettled_usd > 0
    assert grant.spent_usd <= server.cost_usd <= grant.spent_usd + grant.unsettled_usd
    calls = [call for turn in session.trajectory().turns for call in turn.tool_calls]
    assert ["4711" in call.result for call in calls] == [True]


@pytest.mark.parametrize("spec", ["codex:azure/gpt-5.6-sol", "mini:azure/gpt-5.6-sol@low"])
async def test_azure_takes_the_requests_for_a_current_model(spec, start, server):
    first = Reply(command="cat notes.txt", reasoning="Let me look.")
    replies = [Reply(error=RATE_LIMIT, error_after=1), first, answer(spec.partition(":")[0], "4711")]
    server.script = lambda _: replies.pop(0)
    async with start(spec, options={"price": (price("gpt-5.6-sol"),)}) as session:
        reply = await session.send("Work.")
    assert (reply.status, reply.text, server.refused) == ("done", "4711", [])
    assert (session.grant.usage, session.grant.unsettled_usd) == (server.usage, 0)
    assert server.requests[-1].protocol == "responses" and "4711" in server.requests[-1].outputs[0]


@pytest.mark.parametrize("name", ["claude-code", "codex"])
async def test_our_own_cut_is_paid_once(name, start, server):
    server.script = in_turn(Reply(reasoning="Hmm.", output_tokens=10**6))
    async with start(AGENTS[name], stop_at_cut=True) as session:
        reply = await session.send("Work.")
    assert reply.status == "error" and "--max-output-tokens" in reply.detail
    assert len(server.bills) == 1 and server.bills[0].output > 8192


@pytest.mark.parametrize("name", ["claude-code", "mini"])
def test_doctor(name, server):
    def script(conversation):
        code = re.search(r"The code is (\w+)", conversation.text)
        return answer(name, code[1]) if code else Reply(command="cat code.txt")

    server.script = script
    health = api.doctor(target=AGENTS[name], budget=1, price=PRICES)
    assert all(check.ok for check in health.checks), health.checks
    assert (health.target.prompt_tokens, health.target.ledger) == (server.bills[0].prompt, server.usage)
