import subprocess
import sys
import time

import pytest

from envopt import api
from envopt.core.scratch import clear_drafts, draft_folder


@pytest.mark.parametrize("then", ["refresh", "undo"])
def test_a_killed_refresh_leaves_nothing_for_good(tmp_path, then):
    root = tmp_path / "shop"
    root.mkdir()
    (root / "sales.csv").write_text("item,qty\nrye,2\n")
    api.build(root, tmp_path / "layer")
    api.apply(tmp_path / "layer", root)
    (root / "staff.csv").write_text("name,pay\n" + "Ada,5\n" * 300_000)
    with subprocess.Popen([sys.executable, "-m", "envopt", "refresh", root]) as process:
        while not any(root.glob(".envopt/.building-*/catalog.db")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert any(root.glob(".envopt/.building-*"))
    (root / "staff.csv").unlink()
    if then == "refresh":
        assert not api.refresh(root).changes.any
        assert not any(root.glob(".envopt/.building-*"))
    else:
        api.apply(None, root, undo=True)
        assert [path.name for path in root.iterdir()] == ["sales.csv"]


def test_the_draft_of_a_running_build_stays(tmp_path):
    with draft_folder(tmp_path) as draft:
        clear_drafts(tmp_path)
        assert draft.is_dir()
    assert not draft.exists()
