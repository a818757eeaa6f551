import pytest

from envopt.core.errors import BadInput
from envopt.core.plugins import load_plugin


@pytest.mark.parametrize("target", ["no_such_module:Maze", "json:NoSuchClass"])
def test_an_entry_point_that_names_nothing_is_bad_input(target, tmp_path, monkeypatch):
    info = tmp_path / "mine-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[envopt.environments]\nmine = {target}\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(BadInput, match=f"'mine' names {target}, which cannot be loaded"):
        load_plugin("environments", "mine", {})
