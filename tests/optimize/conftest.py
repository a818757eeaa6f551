import pytest

from envopt import api
from tests.depot import PAID, make_depot, script
from tests.model_server import ModelServer


@pytest.fixture
def server(monkeypatch):
    with ModelServer(script()) as server:
        server.install(monkeypatch)
        yield server


@pytest.fixture
def depot(tmp_path):
    return make_depot(tmp_path)


@pytest.fixture
def optimize(depot, server, tmp_path):
    """A step for each of the researchers' commands."""

    def run(*edits, out="run", **options):
        server.script = script(*edits)
        return api.optimize(*depot, out=tmp_path / out, **PAID | {"steps": len(edits)} | options)

    return run
