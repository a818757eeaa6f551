import json
import subprocess
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from envopt import api
from envopt.core.errors import BadInput
from envopt.store.blobs import Blobs
from envopt.workspace.snapshot import take_snapshot


@pytest.fixture
def layer(workspace, tmp_path):
    return api.build(workspace, tmp_path / "layer").layer


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_apply_installs_the_wrappers_and_undo_takes_them_out(workspace, layer, tmp_path):
    (workspace / ".mcp.json").write_text('{"mcpServers": {"own": {"command": "own"}}}')
    (workspace / ".codex").mkdir()
    (workspace / ".codex/config.toml").write_text('model = "own"\n')
    before = contents(workspace)
    applied = api.apply(layer, workspace, mcp=True, hook=True)
    assert applied.wrappers == (("*", ".envopt/do --wrap"),) and len(applied.mcp) == 4
    codex = tomllib.loads((workspace / ".codex/config.toml").read_text())
    assert codex["model"] == "own" and "envopt-services" in codex["mcp_servers"]
    assert json.loads((workspace / ".gemini/settings.json").read_text()).keys() == {"hooks", "mcpServers"}
    api.apply(None, workspace, undo=True)
    assert contents(workspace) == before


def test_undo_keeps_a_server_that_was_added_since(workspace, layer, tmp_path):
    bare = take_snapshot(workspace, blobs := Blobs(tmp_path / "blobs"))
    api.apply(layer, workspace, mcp=True)
    assert take_snapshot(workspace, blobs) == bare
    settings = json.loads((workspace / ".mcp.json").read_text())
    settings["mcpServers"]["later"] = {"command": "later"}
    (workspace / ".mcp.json").write_text(json.dumps(settings))
    api.apply(None, workspace, undo=True)
    assert json.loads((workspace / ".mcp.json").read_text()) == {
        "mcpServers": {"later": {"command": "later"}}
    }


def test_refresh_keeps_an_edited_cheatsheet_until_the_tools_change(workspace, layer):
    api.apply(layer, workspace)
    (sheet := workspace / ".envopt/cheatsheet.md").write_text("Tuned.")
    api.refresh(workspace)
    assert sheet.read_text() == "Tuned."
    source = workspace / ".services/counter.py"
    source.write_text(source.read_text().replace("for good", "at once"))
    api.refresh(workspace)
    assert "at once" in sheet.read_text()


def test_mcp_needs_services(layer, tmp_path):
    (tmp_path / "plain").mkdir()
    with pytest.raises(BadInput, match=r"has no \.services/mcp\.json"):
        api.apply(layer, tmp_path / "plain", mcp=True)


async def test_the_installed_server_and_the_shell_command_do_real_work(layer, workspace):
    def do(*words):
        done = subprocess.run([".envopt/do", *words], cwd=workspace, capture_output=True, text=True)
        return done.stdout + done.stderr

    api.apply(layer, workspace, mcp=True)
    entry = json.loads((workspace / ".mcp.json").read_text())["mcpServers"]["envopt-services"]
    async with Client(StdioServerParameters(**entry, cwd=workspace)) as client:
        assert (await client.call_tool("add", {"amount": 1})).content[0].text == "count 41"
        assert do("add", "1") == "count 42\n"
    assert (workspace / ".services/count.txt").read_text() == "42"
    assert "the services are not running" in do("read")
