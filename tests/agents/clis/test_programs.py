import shutil
from pathlib import Path

import pytest

from envopt.agents.clis.installed import installed
from envopt.agents.runtime import check_agent
from envopt.agents.settings import Settings
from envopt.core.errors import BadInput
from tests.real_clis import AGENTS, PRICES

pytestmark = pytest.mark.isolation


@pytest.fixture(autouse=True)
def bare_path(tmp_path, monkeypatch, server):
    """A PATH without the developer's own CLIs."""
    folder = tmp_path / "path"
    folder.mkdir()
    for name in ("bwrap", "bash", "sh", "unshare", "mount"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))


def check(spec, *needs, **options):
    return check_agent(spec, Settings(budget=1, price=PRICES, **options), "target", *needs)


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_a_missing_cli_gets_its_install_command():
    for found in installed():
        assert found.path is None
        with pytest.raises(BadInput, match=found.install):
            check(AGENTS[found.name])


def test_the_version_is_asked_in_a_sandbox_that_sees_the_package_and_no_more(tmp_path, monkeypatch):
    prefix = tmp_path / "user/.npm-global"
    package = prefix / "lib/node_modules/codex"
    script(package / "cli", f"#!/bin/bash\n[ -e {package}/../other ] || cat {package}/VERSION\n")
    (package / "VERSION").write_text("codex-cli 1.2.3.")
    (package.parent / "other").mkdir()
    (prefix / "bin").mkdir()
    (prefix / "bin/codex").symlink_to(package / "cli")
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=":")
    assert check(AGENTS["codex"]).version == "1.2.3"


def test_a_tool_comes_before_path(tmp_path):
    script(tmp_path / "path/codex", "#!/bin/bash\necho 1.0.0")
    script(tmp_path / "tool/bin/codex", "#!/bin/bash\necho 2.0.0-beta.1")
    assert check(AGENTS["codex"], tool=[tmp_path / "tool"]).version == "2.0.0-beta.1"


def test_a_cli_that_cannot_run_in_the_sandbox_is_bad_input(tmp_path):
    script(tmp_path / "path/codex", f"#!/bin/bash\nexec {tmp_path}/manager/run")
    with pytest.raises(BadInput, match=r"does not run in the sandbox.*manager/run.*--tool"):
        check(AGENTS["codex"])


@pytest.mark.parametrize(
    ("spec", "needs", "message"),
    [
        ("claude-code:openai/gpt-5.5", (), "cannot call openai, only anthropic, bedrock"),
        (f"{AGENTS['claude-code']}@minimal", (), "no effort minimal"),
        (AGENTS["mini"], ("resume",), "cannot continue a conversation"),
        (AGENTS["mini"], ("mcp",), "cannot call MCP tools"),
    ],
)
def test_what_a_cli_cannot_do_is_bad_input(spec, needs, message):
    with pytest.raises(BadInput, match=message):
        check(spec, *needs)


async def test_the_documented_adapter_works_through_its_entry_point(start, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/agents.md").read_text()
    script(tmp_path / "site/mypackage.py", page.rpartition("```python\n")[2].partition("```")[0])
    points = "[envopt.harnesses]\nmycli = mypackage:MyCli\n"
    script(tmp_path / "site/mypackage-1.dist-info/entry_points.txt", points)
    script(tmp_path / "site/mypackage-1.dist-info/METADATA", "Name: mypackage\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    script(
        tmp_path / "path/mycli", '#!/bin/bash\n[ "$1" = --version ] && echo 1.0 || cat ~/.mycli/RULES.md -'
    )
    async with start("mycli:openai/gpt-5.5", guide="The guide.") as session:
        assert (await session.send("The prompt.")).text == "The guide.\nThe prompt."
