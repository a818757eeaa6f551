from contextlib import asynccontextmanager

import pytest

from envopt.agents.runtime import check_agent, open_runtime
from envopt.agents.session import Plan, open_session
from envopt.agents.settings import Settings
from envopt.sandbox.base import Tree
from envopt.store.run import Run
from tests.real_clis import PRICES


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "workspace"
    folder.mkdir()
    (folder / "notes.txt").write_text("The gate code is 4711.\n")
    return folder


@pytest.fixture
def start(tmp_path, workspace, server):
    """Opens a session. Further keywords are the plan's."""

    @asynccontextmanager
    async def start(spec, *, options=None, surface="default", **plan):
        settings = Settings(**{"budget": 50, "price": PRICES} | (options or {}))
        agent = check_agent(spec, settings, "target").model_copy(update={"surface": surface})
        async with open_runtime(Run.create(tmp_path / "run", "evaluate", {}), settings) as runtime:
            account = runtime.account.child("session")
            async with open_session(
                runtime, Plan("test", agent, account, trees=(Tree(workspace),), **plan)
            ) as s:
                yield s

    return start
