"""The routes of the first release are still served: asked with an empty body, none is unknown."""

import json
import shlex

import pytest

from envopt import api
from tests import depot
from tests.model_server import MODEL, PRICE, Reply
from tests.research.scripted import OPTIONS, Team, write_problem

pytestmark = pytest.mark.isolation

MODELS = [
    "GET /v1/models",
    "POST /v1/chat/completions",
    "POST /v1/responses",
    "POST /v1/responses/input_tokens",
    "POST /v1/messages",
    "POST /v1/messages/count_tokens",
    f"POST /v1beta/models/{MODEL}:generateContent",
    f"POST /v1beta/models/{MODEL}:streamGenerateContent",
    f"POST /v1beta/models/{MODEL}:countTokens",
]
GAME = [
    "GET /health",
    "POST /game/start",
    "POST /game/action",
    "GET /game/last-step",
    "GET /game/environment-description",
]
RESEARCH = [f"POST /routes/{name}" for name in ("left", "submit", "scores", "ask", "gpu", "fetch")]
NO_SUCH_ROUTE = "POST /routes/no-such-route"

ASK = """
import http.client, json, os, sys
def status(method, path):
    connection = http.client.HTTPConnection(os.environ["ENVOPT_GATEWAY"].removeprefix("http://"))
    connection.request(method, path, "{}", {"X-Session-Token": os.environ["ENVOPT_TOKEN"]})
    return connection.getresponse().status
print(json.dumps([route for route in sys.argv[1:] if status(*route.split()) in (404, 405)]))
"""


def list_unknown(routes):
    """A command for an agent."""
    return shlex.join(["python3", "-c", ASK, *routes, NO_SUCH_ROUTE])


def asking(routes, seen):
    def script(conversation):
        seen.extend(conversation.outputs)
        return "Done." if conversation.outputs else Reply(command=list_unknown(routes))

    return script


def test_a_player_reaches_the_game_and_the_models(server, tmp_path):
    seen = []
    server.script = asking(GAME + MODELS, seen)
    api.traverse("counter", agent=depot.AGENT, price=[PRICE], budget=5, out=tmp_path)
    assert json.loads(seen[0]) == [NO_SUCH_ROUTE]


def test_a_researcher_reaches_its_trials(server, tmp_path):
    seen = []
    ask = asking(["POST /routes/try"], seen)
    server.script = lambda talk: ask(talk) if depot.is_researcher(talk) else depot.target(talk)
    workspace, tasks = depot.make_depot(tmp_path, ["train", "validation", "validation", "test", "test"])
    api.optimize(workspace, tasks, out=tmp_path / "run", steps=1, **depot.PAID)
    assert json.loads(seen[0]) == [NO_SUCH_ROUTE]


def test_a_research_agent_reaches_its_tools(server, tmp_path):
    server.script = team = Team({"idle": []}, prepare=[list_unknown(RESEARCH)])
    options = OPTIONS | {
        "gpus": "/dev/zero",
        "allow_host": ["localhost"],
        "sandbox": "copy",
        "allow_unisolated": True,
    }
    api.research(write_problem(tmp_path / "problem"), out=tmp_path / "run", **options)
    assert json.loads(team.outputs("prepare")[0]) == [NO_SUCH_ROUTE]
