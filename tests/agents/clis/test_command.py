import json
import sys

import pytest

from envopt import api
from envopt.agents.runtime import check_agent
from envopt.agents.settings import Settings
from envopt.core.errors import BadInput
from tests.model_server import KEY, MODEL, PRICE

pytestmark = pytest.mark.isolation

AGENT = """
import json, os, sys, urllib.request
body = {"model": os.environ["ENVOPT_MODEL"], "messages": [{"role": "user", "content": sys.stdin.read()}]}
request = urllib.request.Request(
    os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    json.dumps(body).encode(),
    {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""


async def test_a_users_script_calls_the_model_through_the_gateway(start, server, workspace, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    (workspace / "AGENTS.md").write_text("Own words.")
    options = {"agent_command": f"{sys.executable} {tmp_path}/agent.py", "price": (PRICE,)}
    async with start(f"command:openai/{MODEL}", options=options, guide="The guide.") as session:
        replies = [await session.send("First $(x)", brief="Brief."), await session.send("Second")]
    assert [reply.text for reply in replies] == ["Done.", "Done."]
    prompts = [request.prompt for request in server.requests]
    assert prompts == ["Own words.\n\nThe guide.\n\nFirst $(x)\n\nBrief.", "Second"]
    assert session.cost().amount == pytest.approx(server.cost_usd)


def test_without_a_model_it_needs_no_budget(workspace, tmp_path):
    (tmp_path / "tasks.jsonl").write_text(json.dumps({"prompt": "notes.txt", "answer": "4711"}))
    command = 'grep -o "[0-9]*" "$(head -1 "$ENVOPT_PROMPT_FILE")"'
    result = api.evaluate(
        workspace, tmp_path / "tasks.jsonl", out=tmp_path / "run", target="command", agent_command=command
    )
    assert (result.pass_rate, result.estimated, result.spent_usd) == (1, True, 0)


async def test_a_failing_program_fails_its_task(start):
    async with start("command", options={"agent_command": "echo broken >&2; exit 3"}) as session:
        reply = await session.send("Work.")
    assert (reply.status, reply.detail) == ("limit", "command failed: exit code 3: broken")


async def test_a_missing_program_is_bad_input(start):
    async with start("command", options={"agent_command": "no-such-agent"}) as session:
        with pytest.raises(BadInput, match="--tool"):
            await session.send("Work.")


async def test_it_gets_the_agent_home_but_no_key(start, tmp_path):
    (tmp_path / "home/.agent").mkdir(parents=True)
    (tmp_path / "home/.agent/notes.md").write_text("Own notes.")
    (tmp_path / "home/.env").write_text(f"KEY={KEY}")
    options = {"agent_command": "env; cat ~/.agent/* ~/.env; true", "agent_home": tmp_path / "home"}
    async with start(f"command:openai/{MODEL}", options=options | {"price": (PRICE,)}) as session:
        reply = await session.send("Work.")
    assert "Own notes." in reply.text and KEY not in reply.text


def test_the_version_follows_the_command_its_files_and_the_home(tmp_path):
    script, home = tmp_path / "agent.sh", tmp_path / "home"
    home.mkdir()

    def version(arguments=""):
        settings = Settings(agent_command=f"bash {script} {arguments}", agent_home=home)
        return check_agent("command", settings, "target").version

    script.write_text("echo 1")
    versions = [version(), version("--fast")]
    assert version() == versions[0]
    script.write_text("echo 2")
    versions.append(version())
    (home / "notes.md").write_text("Notes.")
    assert len({*versions, version()}) == 4


@pytest.mark.parametrize("command", [None, " ", "echo 'open"])
def test_the_command_must_be_given_and_readable(command):
    with pytest.raises(BadInput, match="--agent-command"):
        check_agent("command", Settings(agent_command=command), "target")


async def test_in_the_copy_backend_the_real_home_is_left_alone(start, tmp_path, monkeypatch):
    (tmp_path / "real-home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "real-home"))
    options = {"agent_command": "cat - notes.txt", "sandbox": "copy", "allow_unisolated": True}
    async with start("command", options=options) as session:
        assert (await session.send("Read: ")).text == "Read: The gate code is 4711."
    assert not list((tmp_path / "real-home").iterdir())
