import subprocess
import sys

from envopt.compiler.build import build, refresh
from envopt.store.run import Run
from envopt.workspace.apply import apply


def test_a_runs_task_file_and_folder_stay_out_of_the_workspace_that_it_is_applied_to(tmp_path):
    root = tmp_path / "w"
    root.mkdir()
    (root / "stock.csv").write_text("item,count\nbolt,3\n")
    build(root, tmp_path / "layer")
    tasks = root / "tasks [1].csv"
    tasks.write_text("prompt,answer\nHow many bolts?,3\n")
    Run.create(root / "first-run", "optimize", {"options": {"hidden": [str(tasks)]}}).close()
    (tmp_path / "layer").rename(root / "first-run/layer")

    def tables():
        return subprocess.check_output([sys.executable, root / ".envopt/ws", "tables"], text=True)

    apply(root / "first-run", root)
    assert "STALE" not in tables()
    assert not refresh(root).changes.any
    assert "tasks" not in tables()
    (root / "new.csv").write_text("a,b\n1,2\n")
    assert "new.csv (new)" in tables()
