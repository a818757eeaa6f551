"""What survives a new version of envopt or of a reader."""

import pytest

from envopt.compiler.build import build, refresh
from envopt.core.errors import BadInput
from tests import commands

READER = """
from pathlib import Path
from envopt.compiler.content import Content, Passage

def read(path):
    with Path(__file__).with_name("log").open("a") as log:
        print(path.name, file=log)
    return Content(passages=[Passage("as the plugin reads it")])
"""


def install_reader(folder, version):
    (folder / "mine.dist-info").mkdir(parents=True, exist_ok=True)
    (folder / "mine.dist-info/METADATA").write_text(f"Name: mine\nVersion: {version}\n")
    (folder / "mine.dist-info/entry_points.txt").write_text("[envopt.readers]\nmd = mine:read\n")
    (folder / "mine.py").write_text(READER)


def test_a_plugin_replaces_a_reader_and_only_its_files_are_read_again(compiled, tmp_path, monkeypatch):
    workspace = compiled({"a.md": "one", "b.md": "two", "c.csv": "a,b\n1,2\n"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    for version, readings in ((1, 2), (1, 2), (2, 4)):
        install_reader(tmp_path / "site", version)
        said = commands.run("refresh", workspace.root).stdout
        assert len((tmp_path / "site/log").read_text().split()) == readings
    assert "reread: a.md\nreread: b.md\nCoverage" in said
    assert workspace.text("read", "a.md") == "as the plugin reads it\n"


def test_a_large_file_is_read_once_for_each_content_and_reader(tmp_path, monkeypatch):
    (root := tmp_path / "work").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for at, (text, version, readings) in enumerate([("a", 1, 1), ("a", 1, 1), ("b", 1, 2), ("b", 2, 3)]):
        (root / "big.md").write_text(f"{text}\n" * 60_000)
        install_reader(tmp_path / "site", version)
        commands.run("build", root, "--out", tmp_path / f"layer{at}")
        assert len((tmp_path / "site/log").read_text().split()) == readings
    first, again = (tmp_path / f"layer{at}/.envopt/catalog.db" for at in (0, 1))
    assert first.read_bytes() == again.read_bytes()


def test_an_edited_tool_and_guide_outlive_a_build_and_a_refresh(compiled, tmp_path):
    workspace, layer = compiled({"a.csv": "a,b\n1,2\n"}), tmp_path / "again"
    build(workspace.root, layer)
    edited = [
        root / ".envopt" / name for root in (workspace.root, layer) for name in ("wslib/main.py", "guide.md")
    ]
    for path in edited:
        path.write_text(path.read_text() + "# mine\n")
    workspace.write({"a.csv": "a,b\n1,3\n"})
    assert refresh(workspace.root).notes == ()
    build(workspace.root, layer)
    assert all(path.read_text().endswith("# mine\n") for path in edited)


def test_a_layer_of_a_newer_format_is_refused_and_left_alone(compiled):
    workspace = compiled({"a.csv": "a,b\n1,2\n"})
    tool = workspace.root / ".envopt/ws"
    tool.write_text(newer := tool.read_text().replace("format 2.", "format 99."))
    with pytest.raises(BadInput, match="upgrade envopt"):
        refresh(workspace.root)
    assert tool.read_text() == newer
