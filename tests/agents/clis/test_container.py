import os
from pathlib import Path

import pytest

from envopt.agents.runtime import check_agent
from envopt.agents.settings import Settings
from envopt.core.errors import BadInput
from tests.model_server import Reply, in_turn
from tests.real_clis import AGENTS, PRICES, use_clis

pytestmark = [pytest.mark.docker, pytest.mark.clis]


@pytest.fixture
def image():
    return os.environ["ENVOPT_TEST_DOCKER_IMAGE"]


def test_the_hosts_cli_does_not_stand_in_for_the_images(image, server, monkeypatch):
    use_clis(monkeypatch)
    with pytest.raises(BadInput, match=r"the image has no `codex`\. Install it there: npm"):
        check_agent(AGENTS["codex"], Settings(budget=1, price=PRICES, image=image), "target")


async def test_a_cli_runs_in_a_container(image, start, server):
    """The tests' image has no CLI and no Node, so Codex's static program is given as a tool."""
    packages = Path(os.environ["ENVOPT_TEST_CLIS"], "npm/lib/node_modules/@openai/codex")
    [program] = [path for path in packages.glob("**/vendor/**/codex") if path.is_file()]
    server.script = in_turn(Reply(command="cat notes.txt"), "Done.")
    options = {"image": image, "tool": [program.parent]}
    async with start(AGENTS["codex"], options=options, guide="The guide.") as session:
        assert (await session.send("Work.")).text == "Done."
    assert "The guide." in server.requests[0].text and "4711" in server.requests[1].outputs[0]
    assert session.grant.usage == server.usage
