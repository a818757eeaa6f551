import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from envopt import api
from tests.model_server import MODEL, PRICE, Reply, in_turn


@pytest.fixture
def workspace(tmp_path):
    services = tmp_path / "workspace/.services"
    services.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("counter.py"), services)
    (services / "count.txt").write_text("40")
    (services / "mcp.json").write_text('{"mcpServers": {"counter": {"command": "python3 counter.py"}}}')
    return services.parent


@pytest.fixture
def declare(workspace):
    def declare(**servers):
        (workspace / ".services/mcp.json").write_text(json.dumps({"mcpServers": servers}))

    return declare


@pytest.fixture
def evaluate(workspace, server, tmp_path):
    """The agent runs one command, and answers. Gives the result, with what the command printed."""
    runs = count()

    def run(command, *tasks, **options):
        server.script = in_turn(Reply(command=command), "Done.")
        listed = [{"prompt": f"Do job {number}."} | task for number, task in enumerate(tasks or [{}])]
        (tmp_path / "tasks.json").write_text(json.dumps(listed))
        own = {"target": f"shell:openai/{MODEL}", "price": [PRICE], "out": tmp_path / f"run{next(runs)}"}
        result = api.evaluate(workspace, tmp_path / "tasks.json", budget=5, **own | options)
        return result, "\n".join(server.requests[-1].outputs)

    return run
