import pytest

from envopt import api
from tests.research.scripted import OPTIONS, write_problem


@pytest.fixture
def problem(tmp_path):
    return write_problem(tmp_path / "problem")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def research(problem, server, out):
    def run(team, **options):
        server.script = team
        defaults = OPTIONS | {"rounds": len(team.rounds), "prepare": bool(team.steps["prepare"])}
        return api.research(problem, out=out, **defaults | options)

    return run
