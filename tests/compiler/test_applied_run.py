import subprocess
import sys

from envopt.compiler.build import build, refresh
from envopt.store.run import Run


def test_what_a_run_left_out_is_neither_new_nor_cataloged_once_it_is_applied(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVOPT_UPDATE_SECONDS", "600")
    root = tmp_path / "w"
    root.mkdir()
    (root / "stock.csv").write_text("item,count\nbolt,3\n")
    build(root, tmp_path / "layer")
    tasks = root / "tasks [1].csv"
    tasks.write_text("prompt,answer\nHow many bolts?,3\n")
    (root / "credentials.json").write_text("{}")
    Run.create(root / "first-run", "optimize", {"options": {"hidden": [str(tasks)], "brief": True}}).close()
    (tmp_path / "layer").rename(root / "first-run/layer")

    def tables():
        return subprocess.check_output([sys.executable, root / ".envopt/ws", "tables"], text=True)

    subprocess.run([sys.executable, "-m", "envopt", "apply", root / "first-run", root], check=True)
    assert "STALE" not in tables()
    assert not refresh(root).changes.any
    assert "tasks" not in tables()
    (root / "new.csv").write_text("a,b\n1,2\n")
    assert "new.csv" in tables()
    assert "tasks" not in tables()
