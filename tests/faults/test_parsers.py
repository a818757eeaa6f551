"""Damaged input gives a result or BadInput, and never a traceback.

Task files, answers, text, tables and the compiler's readers are fuzzed beside their other tests.
"""

import io
import json
import shutil
import traceback
from contextlib import contextmanager

import aiohttp
import click
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Upstream

from envopt import api
from envopt.agents.runtime import check_agent
from envopt.agents.settings import Settings
from envopt.budget.account import Account
from envopt.budget.ledger import Ledger
from envopt.budget.prices import Prices
from envopt.cli.config import load_defaults
from envopt.cli.main import cli
from envopt.compiler.programs.ws import main as ws
from envopt.core.errors import BadInput
from envopt.core.examples import examples_folder
from envopt.core.values import Usage
from envopt.gateway import retries
from envopt.gateway.gateway import Gateway
from envopt.gateway.grant import Access
from envopt.research.options import ResearchOptions
from envopt.services.declaration import read_servers
from envopt.store.run import Run
from envopt.tasks.files import read_tasks
from envopt.trajectory.atif import from_atif, to_atif
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.traverse.choices import choose_environment
from envopt.workspace.layer import CONFIG, LayerConfig, read_config
from envopt.workspace.paths import DECLARATION
from tests.compiler.conftest import SHOP, Workspace
from tests.depot import make_depot
from tests.faults.mutations import ODD_TEXTS, damage_json, damage_text
from tests.gateway.callers import PROVIDERS, request
from tests.model_replies import WRITERS, Answer
from tests.model_requests import read_conversation
from tests.model_server import KEY, MODEL, PRICE, ModelServer, Reply, in_turn

DOCKERFILE = """FROM debian
ARG NAME=ranges
ENV A=1 B="two words"
ENV C ${NAME:-x}
WORKDIR /app
COPY --chown=1 $NAME.py ./
COPY ["ranges.py", "/srv/"]
RUN echo one \\
  && echo two
RUN ["echo", "three"]
"""
CONFIGURATION = """budget = 5
price = ["m=1,2"]
[optimize]
no-compile = true
steps = 3
[traverse]
variant = "baseline"
"""


@pytest.fixture
def survives():
    """Gathers one input for each line that crashed, and shows them all at the end."""
    crashes = {}

    @contextmanager
    def attempt(given):
        try:
            yield
        except (BadInput, click.UsageError):
            pass
        except Exception as error:
            ours = [
                frame for frame in traceback.extract_tb(error.__traceback__) if "/envopt/" in frame.filename
            ]
            place = f"{ours[-1].filename}:{ours[-1].lineno}" if ours else "the test"
            crashes.setdefault(place, f"{error!r:.200} on {given!r:.300}")

    yield attempt
    assert not crashes, "\n".join(f"{place}: {crash}" for place, crash in crashes.items())


@pytest.mark.parametrize(
    ("good", "parse"),
    [
        ("shell:openai/gpt-5.5@low", lambda text: check_agent(text, Settings(budget=1), "target")),
        ("my-model=3,15,0.3,$3.75", lambda text: Prices([text]).cost("my-model", Usage(input=5))),
        ("deployment=gpt-4o", lambda text: Prices([text]).cost("deployment", Usage(input=5))),
        ("1h 30 min", lambda text: ResearchOptions.parse(total_time=text)),
        ("maze:5,river=true,pits=2,boat", choose_environment),
        ("terminal:fix-ranges,images", choose_environment),
    ],
    ids=["agent", "price", "deployment", "duration", "maze", "terminal"],
)
def test_options(good, parse, chance, survives, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for _ in range(100):
        with survives(text := damage_text(good, chance).replace("\0", "")):  # No argument can hold a NUL.
            parse(text)


def test_envopt_toml(tmp_path, chance, survives, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = ["[1]", "[[1]]", "[{a = 1}]", "true", "1.5", "inf", "nan", '"x"', "2024-01-01", "{a = 1}"]
    flags = [option.opts[0][2:] for option in cli.get_command(click.Context(cli), "optimize").params[1:]]
    for _ in range(150):
        odd = f"{chance.choice(flags)} = {chance.choice(values)}"
        (tmp_path / "envopt.toml").write_text(
            text := chance.choice([odd, damage_text(CONFIGURATION, chance)])
        )
        with survives(text), click.Context(cli) as context:
            context.default_map = load_defaults(context)
            cli.get_command(context, "optimize").make_context("optimize", ["."], parent=context)


@pytest.mark.parametrize("name", ["environment/Dockerfile", "task.toml"])
def test_harbor_tasks(name, tmp_path, chance, survives):
    task = shutil.copytree(examples_folder() / "terminal/fix-ranges", tmp_path / "task")
    (task / "environment/Dockerfile").write_text(DOCKERFILE)
    good = (task / name).read_text()
    assert read_tasks(task)
    for _ in range(100):
        (task / name).write_text(text := damage_text(good, chance))
        with survives(text):
            read_tasks(task)


@pytest.mark.parametrize("name", [CONFIG, DECLARATION])
def test_layer_and_service_declarations(name, tmp_path, chance, survives):
    layer = LayerConfig(
        deletions=("a/b",), build=("true",), tools={"t": "true"}, derived=("*.db", "[a-c]/**")
    )
    server = {"command": "x", "args": ["${A:-b}"], "url": "http://127.0.0.1:${PORT}", "readOnly": ["get*"]}
    good = layer.model_dump(mode="json") if name == CONFIG else {"mcpServers": {"desk": server}}
    (tmp_path / name).parent.mkdir()
    for _ in range(150):
        text = chance.choice([json.dumps(damage_json(good, chance)), damage_text(json.dumps(good), chance)])
        (tmp_path / name).write_text(text)
        with survives(text):
            read_servers(tmp_path)
            config = read_config(tmp_path)
            config.derived_among(["a/b.db"])
            config.to_bytes()


def test_atif(tmp_path, chance, survives):
    call = ToolCall(id="1", name="bash", arguments={"command": "cat a.csv"}, result="a")
    reply = Turn(
        source="agent", tool_calls=[call], usage=Usage(input=9, output=2), timestamp="2026-01-02T03:04Z"
    )
    helper = Trajectory(harness="shell", model=MODEL, turns=[Turn(source="user", message="Go"), reply])
    good = to_atif(helper.model_copy(update={"subagents": [helper]}))
    for _ in range(100):
        (tmp_path / "log.json").write_text(json.dumps(document := damage_json(good, chance)))
        with survives(document):
            from_atif(document)
        with survives(document):
            api.profile(tmp_path, by=["week", "model"], price=[PRICE]).model_dump_json()


def test_the_logs_of_each_cli(shared_data, tmp_path, chance, survives):
    samples = sorted(shared_data.glob("transcripts/clis/*/basic/*.json*"))
    logs = [path for path in samples if path.stem not in ("ground_truth", "request_shapes")]
    assert len(logs) > 10
    for log in logs:
        lines = log.read_text().splitlines() if log.suffix == ".jsonl" else [log.read_text()]
        for _ in range(6):
            records = [json.loads(line) for line in lines]
            records = [damage_json(record, chance) if chance.random() < 0.7 else record for record in records]
            (tmp_path / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
            with survives(log.relative_to(shared_data)):
                api.profile(
                    tmp_path, by=["week", "project", "model"], split_at="2026-01-01"
                ).model_dump_json()


def test_the_arguments_of_ws(tmp_path, chance, survives, monkeypatch, capsys):
    code = {
        "shop/till.py": "def total(loaves):\n    return 3 * loaves\n",
        "day.sql": "create table d as select 1",
    }
    root = str(Workspace(tmp_path, SHOP | code).root)
    words = ["rye", "buyers", "total", "handbook.md", "shop/", "select * from buyers", "--json", "--all"]
    verbs = sorted({*ws.VERBS, *ws.CODE_VERBS} - {"test"})
    for _ in range(150):
        pool = [*words, damage_text(chance.choice(words), chance), *chance.sample(ODD_TEXTS, 4)]
        arguments = [chance.choice(verbs), *chance.sample(pool, chance.randint(0, 3))]
        arguments += chance.choice(
            [[], [], [chance.choice(["--from", "--seconds"]), chance.choice(ODD_TEXTS)]]
        )
        monkeypatch.setattr("sys.stdin", io.StringIO(" ".join(arguments)))
        with survives(arguments):
            assert ws.main(root, [argument.replace("\0", "") for argument in arguments]) in (0, 2)
        capsys.readouterr()


@pytest.mark.parametrize("protocol", PROVIDERS)
async def test_requests_and_replies_on_the_wire(protocol, tmp_path, chance, survives, monkeypatch, caplog):
    conversation = read_conversation(request(protocol)[0], {}, request(protocol)[1])
    answer = Answer(conversation, 1, "Yes", "Hm", "bash", {"command": "ls"}, Usage(input=9, output=2), False)
    whole, events = WRITERS[protocol](answer)

    async def reply(_):
        if chance.random() < 0.5:
            return web.json_response(damage_json(whole, chance))
        damaged = [damage_json(event, chance) if chance.random() < 0.3 else event for event in events]
        data = (event if isinstance(event, str) else json.dumps(event) for event in damaged)
        text = "".join(f"data: {line}\n\n" for line in data)
        return web.Response(body=text.encode(errors="replace"), content_type="text/event-stream")

    app = web.Application()
    app.router.add_post("/{path:.*}", reply)
    monkeypatch.setattr(retries, "FIRST_DELAY_SECONDS", 0.0001)
    async with (
        Upstream(app) as upstream,
        Gateway(Prices([PRICE])) as gateway,
        aiohttp.ClientSession() as http,
    ):
        for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.setenv(name, str(upstream.make_url("")))
        with Run.create(tmp_path / "run", "test", {}) as run:
            account = Account(Ledger(run))
            for _ in range(60):
                path, body = request(protocol, stream=chance.random() < 0.5, result="a.csv")
                body = damage_json(body, chance)
                async with gateway.admit(
                    account, Access(provider=PROVIDERS[protocol], models=(MODEL,))
                ) as grant:
                    try:
                        async with http.post(f"{gateway.url}/t/{grant.token}{path}", json=body) as response:
                            await response.read()
                    except aiohttp.ClientError:
                        pass  # That is how the gateway passes on a broken stream.
                with survives(body):
                    json.dumps(to_atif(grant.trajectory()))
                    for error in [record.exc_info[1] for record in caplog.records if record.exc_info]:
                        caplog.clear()
                        raise error
            assert 0 < account.spent_usd < float("inf")


@pytest.mark.isolation
@pytest.mark.parametrize("protocol", ["chat", "messages"])
def test_replies_to_the_shell_harness(protocol, tmp_path, chance, monkeypatch):
    write = WRITERS[protocol]
    monkeypatch.setitem(WRITERS, protocol, lambda answer: (damage_json(write(answer)[0], chance), []))
    monkeypatch.setattr(retries, "FIRST_DELAY_SECONDS", 0.0001)
    agent = {"target": f"shell:{PROVIDERS[protocol]}/{MODEL}", "price": [PRICE], "budget": 1e40}
    with ModelServer(in_turn(Reply("Let me see.", command="true"), "7000")) as server:
        server.install(monkeypatch)
        result = api.evaluate(*make_depot(tmp_path, ["test"] * 10), out=tmp_path / "run", **agent)
    assert len(result.rollouts) == 10
