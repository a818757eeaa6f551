"""Run by test_cluster.py, in a network namespace of their own."""

import json
import signal
import subprocess
import tempfile
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from envopt import api
from envopt.core.errors import BadInput, EnvoptError
from envopt.gateway.gateway import Gateway
from envopt.store.blobs import Blobs
from envopt.store.run import Run
from tests import commands
from tests.depot import AGENT, HELPFUL, PAID, make_depot, script
from tests.model_server import KEY, MODEL, PRICE, ModelServer, Reply, in_turn
from tests.rollout.clusters import Cluster, wait_for

STREAMING_AGENT = """
import json, os, sys, urllib.request
body = {"model": os.environ["ENVOPT_MODEL"], "stream": True, "messages": [{"role": "user", "content": "Hi"}]}
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
print(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read().decode())
"""

SERVICE = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "bell", "version": "1"}},
        "tools/list": {"tools": [{"name": "ring", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "rung"}]},
    }
    if asked["method"] == "tools/call":
        open("rung", "w").close()
    if "id" in asked:
        result = results.get(asked["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | reply), flush=True)
"""


@pytest.fixture(scope="module", autouse=True)
def only_loopback():
    up = [name for name, interface in psutil.net_if_stats().items() if interface.isup]
    assert up == ["lo"], "run these through test_cluster.py"


@pytest.fixture(scope="module")
def cluster(only_loopback, tmp_path_factory):
    with Cluster(tmp_path_factory.getbasetemp()) as cluster:
        cluster.add_workers(2)
        yield cluster


@pytest.fixture
def server(monkeypatch):
    with ModelServer(script(HELPFUL)) as server:
        server.install(monkeypatch)
        yield server


@pytest.fixture
def evaluate(cluster, server, tmp_path):
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/a.txt").write_text("original\n")

    def run(count=1, task=None, out="run", **options):
        tasks = [{"prompt": f"Do {number}."} | (task or {}) for number in range(count)]
        (tmp_path / "tasks.json").write_text(json.dumps(tasks))
        options = {"target": AGENT, "price": [PRICE], "budget": 5, "cluster": cluster.address} | options
        return api.evaluate(tmp_path / "workspace", tmp_path / "tasks.json", out=tmp_path / out, **options)

    return run


def test_optimize_and_transfer_end_as_they_do_locally(cluster, server, tmp_path):
    depot = make_depot(tmp_path)
    local = api.optimize(*depot, out=tmp_path / "local", steps=1, **PAID)
    server.bills.clear()
    server.script = script(HELPFUL)
    far = api.optimize(*depot, out=tmp_path / "far", steps=1, cluster=cluster.address, **PAID)
    assert (far.kept_step, far.layer_hash, far.test) == (1, local.layer_hash, local.test)
    assert far.spent_usd == pytest.approx(server.cost_usd)
    with Run.open(tmp_path / "far") as run:
        assert all(b"part-" in run.blobs.get(rollout.trajectory) for rollout in run.rollouts())

    other = ["--to", f"shell:anthropic/{MODEL}", "--budget", 5, "--out", tmp_path / "transfer"]
    moved = commands.run_json("transfer", far.run, *other, "--cluster", cluster.address)
    assert moved["rows"][0]["test"]["proven"]
    assert not cluster.run_folders()


def test_a_blob_goes_to_each_worker_once(evaluate, server, tmp_path, monkeypatch):
    large = bytes(range(256)) * 10_000
    (tmp_path / "workspace/large.bin").write_bytes(large)
    asked, serve = [], Gateway._serve

    async def watch(gateway, request):
        if request.path == "/blobs":
            asked.extend((await request.json())["blobs"])
        return await serve(gateway, request)

    monkeypatch.setattr(Gateway, "_serve", watch)
    server.script = lambda talk: talk.outputs[-1] if talk.outputs else Reply(command="wc -c < large.bin")
    assert evaluate(12, {"answer": len(large)}).pass_rate == 1
    assert len(set(asked)) == 3 and max(map(asked.count, asked)) <= 2


def test_a_damaged_blob_is_never_used(evaluate, server, tmp_path):
    def damage(event):
        if event.kind == "stage":
            blobs = Blobs(tmp_path / "run/blobs")
            blobs.path(blobs.put(b"original\n")).write_text("altered!\n")

    with pytest.raises(EnvoptError, match="reached a worker damaged"):
        evaluate(progress=damage)
    assert not server.requests


def test_one_cap_covers_all_workers_and_a_resume_finishes(evaluate, cluster, server, tmp_path):
    server.script = in_turn(Reply("Done.", output_tokens=100))
    short = evaluate(16, budget=0.015, max_output_tokens=100)
    assert 0.005 < server.cost_usd <= 0.015 and short.spent_usd == pytest.approx(server.cost_usd)
    assert {rollout.status for rollout in short.rollouts} == {"done", "budget"}
    whole = commands.run_json("resume", short.run, "--budget", 5, "--cluster", "local")
    assert {rollout["status"] for rollout in whole["rollouts"]} == {"done"} and len(server.bills) == 16


def test_a_rollouts_own_limits_hold(evaluate, server):
    server.script = in_turn(Reply(command="true", output_tokens=100))
    [capped] = evaluate(max_rollout_cost=0.015, max_output_tokens=100).rollouts
    assert capped.status == "limit" and 0 < capped.cost == pytest.approx(server.cost_usd)


def test_a_wrong_key_ends_the_run(evaluate, server):
    server.script = in_turn(Reply("bad key", status=401))
    with pytest.raises(EnvoptError, match="bad key"):
        evaluate()


def test_a_program_in_the_sandbox_streams_and_sees_no_key(evaluate, server, tmp_path):
    (tmp_path / "workspace/agent.py").write_text(STREAMING_AGENT)
    replies = iter([Reply("Half.", break_after=2), "Whole."])
    server.script = lambda _: next(replies)
    result = evaluate(target=f"command:openai/{MODEL}", agent_command="python3 agent.py && env")
    with Run.open(tmp_path / "run") as run:
        [rollout] = run.rollouts()
    assert rollout.status == "done" and "[DONE]" in rollout.answer and KEY not in rollout.answer
    assert rollout.usage == server.bills[1] and result.unsettled_usd > 0


def test_services_checks_and_judges_work_there(evaluate, server, tmp_path):
    services = tmp_path / "workspace/.services"
    services.mkdir()
    (services / "bell.py").write_text(SERVICE)
    (services / "mcp.json").write_text(json.dumps({"mcpServers": {"bell": {"command": "python3 bell.py"}}}))
    work = in_turn(Reply(command="tool ring"), "Done.")
    server.script = lambda talk: "VERDICT: PASS" if "<rubric>" in talk.prompt else work(talk)
    result = evaluate(task={"check": "test -e .services/rung", "rubric": "It rang."}, judge=AGENT)
    assert result.pass_rate == 1 and result.judge_usd > 0
    assert result.cost + result.judge_usd == pytest.approx(server.cost_usd)


def test_the_gateway_serves_nobody_without_a_token(evaluate, server, monkeypatch):
    urls, statuses, listen = [], [], Gateway.listen

    async def watch(*arguments):
        urls.append(await listen(*arguments))
        return urls[0]

    def ask_during_the_rollout(_):
        for path in ("/blobs", "/routes/admit", "/v1/chat/completions"):
            with pytest.raises(urllib.error.HTTPError) as refused:
                urllib.request.urlopen(urls[0] + path, b"{}")
            statuses.append(refused.value.code)
        return "Done."

    monkeypatch.setattr(Gateway, "listen", watch)
    server.script = ask_during_the_rollout
    evaluate()
    assert statuses == [401] * 3


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_workers_stop_when_the_coordinator_does(cluster, server, tmp_path, end):
    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "987"]]

    workspace, tasks = make_depot(tmp_path, ["test"] * 3)
    alone = script()
    server.script = lambda talk: (
        alone(talk) if talk.prompt == server.requests[0].prompt else Reply(command="sleep 987")
    )
    paid = ["--target", AGENT, "--price", PRICE, "--budget", 5, "--cluster", cluster.address]
    process = commands.start("evaluate", workspace, "--tasks", tasks, *paid, "--out", tmp_path / "run")
    wait_for(lambda: len(sleepers()) == 2)
    process.send_signal(end)
    assert "Traceback" not in process.communicate()[1]
    wait_for(lambda: not sleepers(), 60)
    server.script = script()
    resumed = commands.run_json("resume", tmp_path / "run")
    assert resumed["pass_rate"] == 1 and resumed["spent_usd"] == pytest.approx(server.cost_usd)


def test_a_lost_workers_rollouts_are_done_again_and_their_spend_counts(evaluate, cluster, server):
    killed = threading.Event()
    held = in_turn(Reply(command="true"), Reply("Done.", hold=killed))
    alone = in_turn(Reply(command="true"), "Done.")
    server.script = lambda talk: (alone if "Do 0." in talk.prompt else held)(talk)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(evaluate, 5, {"answer": "Done."})
        try:
            wait_for(lambda: len(server.requests) == 10)  # After the first, four at once need both workers.
            cluster.workers[0].kill()
            cluster.workers[0].wait()
        finally:
            killed.set()
        result = running.result()
    assert [(rollout.status, rollout.passed) for rollout in result.rollouts] == [("done", True)] * 5
    assert len(server.bills) == 14 and result.spent_usd == pytest.approx(server.cost_usd)
    assert sum(rollout.cost for rollout in result.rollouts) == pytest.approx(result.spent_usd * 10 / 14)


def test_with_tls_the_gateway_asks_for_the_clusters_certificate(evaluate, server, tmp_path, monkeypatch):
    import dask
    import distributed  # noqa: F401 (it adds its defaults to the configuration)

    with tempfile.TemporaryDirectory() as folder:
        certificate, key = f"{folder}/certificate.pem", f"{folder}/key.pem"
        options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -days 2"
        subprocess.run(["openssl", *options.split(), "-out", certificate, "-keyout", key], check=True)
        roles = {role: {"cert": certificate, "key": key} for role in ("client", "scheduler", "worker")}
        config = {
            "distributed": {"comm": {"require-encryption": True, "tls": {"ca-file": certificate} | roles}}
        }
        Path(folder, "dask.json").write_text(json.dumps(config))
        urls, listen = [], Gateway.listen

        async def watch(*arguments):
            urls.append(await listen(*arguments))
            return urls[0]

        def ask_without_a_certificate(_):
            done = subprocess.run(["curl", "--silent", "--insecure", urls[0]], capture_output=True)
            return "refused" if done.returncode and not done.stdout else "served"

        monkeypatch.setattr(Gateway, "listen", watch)
        server.script = ask_without_a_certificate
        with Cluster(tmp_path, {"DASK_CONFIG": f"{folder}/dask.json"}, "tls") as secure:
            secure.add_workers(1)
            with dask.config.set(dask.config.merge(dask.config.config, config)):
                assert evaluate(task={"answer": "refused"}, cluster=secure.address).pass_rate == 1
    assert urls[0].startswith("https://")


def test_bad_clusters_are_named(evaluate, server, tmp_path, monkeypatch):
    monkeypatch.setattr("envopt.rollout.cluster.CONNECT_SECONDS", 0.5)
    for number, address in enumerate(["127.0.0.1:1", "nonsense://here"]):
        with pytest.raises(BadInput, match="cannot reach a Dask scheduler"):
            evaluate(cluster=address, out=f"unreached-{number}")
    monkeypatch.setattr("envopt.rollout.cluster.CONNECT_SECONDS", 10)

    with Cluster(tmp_path) as poor:
        with monkeypatch.context() as patch, pytest.raises(EnvoptError, match="it has no workers"):
            patch.setattr("envopt.rollout.cluster.EMPTY_SECONDS", 0.2)
            evaluate(cluster=poor.address, out="empty")

        (tools := poor.folder / "bin").mkdir()
        poor.add_workers(1, PATH=str(tools))
        with pytest.raises(BadInput, match=r"the worker on .* needs an isolating sandbox"):
            evaluate(cluster=poor.address, out="unisolated")

        poor.workers[0].kill()
        poor.add_workers(1)
        server.script = lambda _: poor.scheduler.kill() or Reply("Done.", delay=1)
        with pytest.raises(EnvoptError, match=r"the cluster failed .* envopt resume"):
            evaluate(cluster=poor.address, out="headless")
