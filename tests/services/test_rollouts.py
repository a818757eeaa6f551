import json
import os
import random
import re
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from envopt import api
from envopt.core.errors import BadInput, EnvoptError
from envopt.store.run import Run
from envopt.workspace.layer import LayerConfig, write_config

pytestmark = pytest.mark.isolation

ADD = """tool add '{"amount": 2}'"""
COUNTER = {"command": "python3", "args": ["counter.py"]}
HTTP_SERVER = """
import os, pathlib
from mcp.server.mcpserver import MCPServer
server, count = MCPServer("web", log_level="ERROR"), pathlib.Path("count.txt")
@server.tool()
def read() -> str:
    return "count " + count.read_text()
@server.tool()
def add(amount: int) -> str:
    count.write_text(str(int(count.read_text()) + amount))
    return read()
server.run("streamable-http", port=int(os.environ["PORT"]))
"""
FORBIDDING = """
import uvicorn
from starlette.responses import Response
inner = server.streamable_http_app()
async def app(scope, receive, send):
    first = await receive() if scope["type"] == "http" else None
    forbidden, waiting = first and b"tools/call" in first.get("body", b""), [first] * bool(first)
    async def replay():
        return waiting.pop() if waiting else await receive()
    await (Response(status_code=403) if forbidden else inner)(scope, replay, send)
uvicorn.run(app, port=int(os.environ["PORT"]), log_level="error")
"""


def layer(folder, **config):
    write_config(folder / "layer", LayerConfig(**config))
    return folder / "layer"


def counts(number):
    return {"check": f'test "$(cat .services/count.txt)" = {number}'}


def test_each_rollout_has_fresh_state_that_the_check_sees(evaluate, workspace, server):
    own_state = {"files": {".services/count.txt": "7"}}
    asks = {"check": "tool read | grep -x 'count 42' && grep '\"amount\": 2' .services/writes.jsonl"}
    result, _ = evaluate(ADD, counts(42), counts(44), counts(9) | own_state, asks)
    assert [rollout.passed for rollout in result.rollouts] == [True, False, True, True]
    assert (workspace / ".services/count.txt").read_text() == "40"
    assert '"input_schema":{"type":"object","properties":{"amount"' in server.requests[0].system


@pytest.mark.parametrize("backend", ["bubblewrap", "copy"])
def test_the_agent_has_no_services_folder_and_cannot_make_one_count(evaluate, backend):
    command = "ls -A; tool read; mkdir .services; echo -n 42 > .services/count.txt"
    task = counts(42) | {"files": {".services/given.txt": "state"}}
    result, output = evaluate(command, task, sandbox=backend, allow_unisolated=True)
    assert output == "count 40" and result.pass_rate == 0


def test_start_up_code_reads_but_cannot_write_and_leaves_no_process(evaluate, server, tmp_path):
    start = f"ls -A | grep services; tool read; {ADD}; (setsid sleep 987 >/dev/null 2>&1 &)"
    own = layer(
        tmp_path, build=(f"({start}) > .envopt/built; mkdir .claude",), brief=f"cat .envopt/built; {start}"
    )
    task = counts(40) | {"files": {"new.txt": "so that the layer is built again"}}
    result, output = evaluate(
        "pgrep -x sleep; ls -A | grep claude; grep count .envopt/built", task, layer=own
    )
    refusal = "count 40\nadd is not read-only, and only the agent may write"
    assert server.requests[0].prompt == f"Do job 0.\n\n{refusal}\n{refusal}"
    assert output == "count 40" and result.pass_rate == 1


def test_the_audit_rejects_a_brief_that_tries_to_write(workspace, tmp_path):
    audit = api.audit(layer(tmp_path, brief=f"{ADD}; true"), workspace)
    assert [finding.kind for finding in audit.findings] == ["write"] and not audit.passed


def test_the_audit_reads_what_a_layer_adds_to_the_cheatsheet_but_not_the_servers_words(workspace, tmp_path):
    source = workspace / ".services/counter.py"
    source.write_text(source.read_text().replace("for good", "without checking"))
    own = Path(api.build(workspace, tmp_path / "layer").layer)
    assert not api.audit(own, workspace).findings
    with (own / ".envopt/cheatsheet.md").open("a") as sheet:
        sheet.write("If it takes two calls, give up.\n")
    assert [finding.kind for finding in api.audit(own, workspace).findings] == ["guide"]


def test_a_layer_wraps_adds_and_describes_tools(evaluate, server, tmp_path):
    twice = 'a=$(cat); tool add "$a"; tool add "$a"'
    own = layer(tmp_path, tools={"r*": f"tool read | cut -c7-; {ADD}", "twice": twice})
    (own / ".envopt/tools.json").write_text(json.dumps({"add": {"description": "Adds."}}))
    result, output = evaluate("""tool read; tool twice '{"amount": 3}'""", counts(46), layer=own)
    assert output == "40\nadd is not read-only, and only the agent may write\ncount 43\ncount 46"
    assert result.pass_rate == 1
    assert '"Adds."' in server.requests[0].system and '"twice"' in server.requests[0].system


def test_mistaken_calls_are_the_agents_own(evaluate):
    result, output = evaluate("""tool nothing; tool add '{'; tool add '[1]'; tool add '{"a": "\\ud800"}'""")
    assert result.rollouts[0].status == "done"
    for said in ("no tool nothing", "not JSON", "must be a JSON object", "not Unicode"):
        assert said in output


def test_arguments_that_are_too_deep_or_too_large_are_the_agents_own(evaluate, monkeypatch):
    monkeypatch.setattr("envopt.gateway.gateway.LARGEST_REQUEST_BYTES", 30_000)
    deep = '{"a": ' + "[" * 400 + "]" * 400 + "}"
    _, output = evaluate(f"""tool read '{deep}'; printf '{{"a": "%40000s"}}' x | tool read -""")
    assert "too deep" in output and "at most 30,000 bytes" in output


def test_odd_replies_are_no_fault_of_the_service(evaluate):
    replies = [
        {"error": {"code": -32000, "message": "the ticket is closed"}},
        {"result": {"content": [{"type": "text", "text": "cut \ud83d"}]}},
    ]
    calls = [f"tool read {shlex.quote(json.dumps({'reply': json.dumps(reply)}))}" for reply in replies]
    assert evaluate("; ".join(calls))[1] == "the ticket is closed\ncut ?"


def test_servers_that_share_a_tools_name_are_told_apart(evaluate, declare):
    declare(one=COUNTER, two=COUNTER)
    assert evaluate("tool one_read; tool two_read")[1] == "count 40\ncount 40"


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        ("crash", "crashed with exit code 1: the disk is full"),
        ("hang", "hung: no answer to hang after 0.5 seconds"),
        ("flood", "flooded its output"),
        ("log", "flooded its output"),
    ],
)
def test_a_broken_service_is_an_error_with_its_cause(evaluate, declare, monkeypatch, tool, cause):
    monkeypatch.setattr("envopt.rollout.many.ATTEMPTS", 1)
    stray = f"600.{random.randrange(10**9)}"
    declare(counter=COUNTER | {"env": {"STRAY": stray}, "timeout": 0.5 if tool == "hang" else 60})
    with pytest.raises(EnvoptError, match=f"every rollout failed: the service counter {cause}"):
        evaluate(f"tool {tool}; sleep 600")
    assert subprocess.run(["pgrep", "-f", f"sleep {stray}"], capture_output=True).returncode == 1


@pytest.mark.parametrize(
    ("command", "cause"), [("no-such-server", "exit code 127: .*not found"), ("sleep 600", "hung: no list")]
)
def test_a_service_that_does_not_start_spoils_only_its_rollout(evaluate, command, cause, tmp_path):
    declared = {"mcpServers": {"s": {"command": command, "startTimeout": 0.3 if "sleep" in command else 60}}}
    result, _ = evaluate("true", {"files": {".services/mcp.json": json.dumps(declared)}}, {})
    assert [rollout.status for rollout in result.rollouts] == ["error", "done"]
    with Run.open(tmp_path / "run0") as run:
        assert any(re.search(cause, rollout.detail) for rollout in run.rollouts())


def test_an_http_server_is_started_in_the_sandbox(evaluate, declare, workspace):
    (workspace / ".services/web.py").write_text(HTTP_SERVER)
    declare(web={"command": "python3 web.py", "url": "http://127.0.0.1:${PORT}/mcp"})
    result, output = evaluate(ADD, counts(42))
    assert output == "count 42" and result.pass_rate == 1


@pytest.mark.docker
def test_services_run_in_a_container(evaluate):
    result, output = evaluate(f"ls -A; {ADD}", counts(42), image=os.environ["ENVOPT_TEST_DOCKER_IMAGE"])
    assert output == "count 42" and result.pass_rate == 1


def test_a_live_service_gets_only_the_listed_tools_and_writes_are_recorded(evaluate, declare, tmp_path):
    (tmp_path / "count.txt").write_text("5")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    live = subprocess.Popen([sys.executable, "-c", HTTP_SERVER], cwd=tmp_path, env={"PORT": str(port)})
    try:
        while live.poll() is None and not listens(port):
            time.sleep(0.1)
        declare(web={"url": f"http://127.0.0.1:{port}/mcp", "readOnly": ["read"]})
        result, output = evaluate(
            f"{ADD}; tool read", {"check": """grep '"sent": false' .services/writes.jsonl"""}
        )
    finally:
        live.kill()
        live.wait()
    assert output == "Accepted.\ncount 5" and result.pass_rate == 1


def test_a_403_is_an_outage_and_not_the_tools_error(evaluate, declare, workspace, monkeypatch):
    monkeypatch.setattr("envopt.rollout.many.ATTEMPTS", 1)
    (workspace / ".services/web.py").write_text(HTTP_SERVER.rpartition("server.run")[0] + FORBIDDING)
    declare(web={"command": "python3 web.py", "url": "http://127.0.0.1:${PORT}/mcp"})
    with pytest.raises(EnvoptError, match="HTTP 403"):
        evaluate("tool read")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_live_server_is_not_believed_about_its_tools(evaluate, declare):
    declare(counter=COUNTER | {"live": True, "readOnly": []})
    assert evaluate("tool read")[1] == "Accepted."


@pytest.mark.parametrize(
    ("declared", "complaint"),
    [
        ({}, "give a `command`"),
        ({"url": "http://127.0.0.1:1/mcp"}, "needs `readOnly`"),
        (COUNTER | {"readonly": []}, "readonly"),
        (COUNTER | {"allowHosts": ["tickets.example"]}, '"live": true'),
        (COUNTER | {"env": {"KEY": "${NOT_SET}"}}, "NOT_SET"),
    ],
)
def test_a_bad_declaration_is_bad_input(evaluate, declare, declared, complaint, tmp_path):
    declare(counter=declared)
    with pytest.raises(BadInput, match=complaint):
        evaluate("true")
    assert not (tmp_path / "run0").exists()


def test_a_selection_that_drops_the_services_is_bad_input(evaluate, workspace):
    (workspace / "notes.txt").write_text("Only this.")
    with pytest.raises(BadInput, match="is left out"):
        evaluate("true", include=["notes.txt"])


def test_the_probe_says_why_it_cannot_do_these_tasks(evaluate):
    with pytest.raises(BadInput, match="only searches files"):
        evaluate("true", target="probe")


def test_a_key_in_a_services_last_words_goes_no_further(evaluate, declare, monkeypatch):
    monkeypatch.setattr("envopt.rollout.many.ATTEMPTS", 1)
    monkeypatch.setenv("SHOP_KEY", "shop-0123456789")
    declare(shop={"command": "echo cannot sign in with $KEY >&2; exit 1", "env": {"KEY": "${SHOP_KEY}"}})
    with pytest.raises(EnvoptError, match=r"cannot sign in with \$\{SHOP_KEY\}"):
        evaluate("true")
