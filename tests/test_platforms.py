"""The commands that need no sandbox run without what only Linux, or only Unix, has."""

import json
import os
import subprocess
import sys

import pytest

from envopt.core.locks import is_locked, locked
from tests.analysis.test_profile import reply, write

WITHOUT_UNIX = """
import os, signal, sys

sys.modules.update(dict.fromkeys("fcntl grp pty pwd resource termios tty".split()))
for name in "fork getuid geteuid killpg lchown chown setsid sched_getaffinity O_NOFOLLOW O_NONBLOCK".split():
    delattr(os, name)
del signal.SIGHUP, signal.SIGALRM, signal.SIGPIPE

def refuse_proc(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith("/proc"):
        raise FileNotFoundError(2, "No such file or directory", arguments[0])

sys.addaudithook(refuse_proc)
is_folder = os.path.isdir
os.path.isdir = lambda path: not str(path).startswith("/proc") and is_folder(path)
"""


def test_daily_use_needs_no_fcntl_proc_or_fork(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_UNIX)
    env = os.environ | {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    workspace = tmp_path / "shop"
    write(tmp_path / ".claude/projects/shop/s.jsonl", reply("a"))
    workspace.mkdir()
    (workspace / "orders.csv").write_text("customer,total\nAda,12\nBo,30\n")

    def python(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], env=env, cwd=workspace, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert python("-c", "import os; print(hasattr(os, 'fork'))") == "False\n"
    assert json.loads(python("-m", "envopt", "profile", "--json"))["tokens"]["input"] == 100
    python("-m", "envopt", "build", ".", "--out", "../layer")
    python("-m", "envopt", "init", "--harness", "claude-code", "--trial")
    assert json.loads(python("-m", "envopt", "status", "--json"))["trial"]["running"]
    assert "42" in python(".envopt/ws", "sql", "select sum(total) from orders")
    python("-m", "envopt", "apply", "--undo", ".")
    assert os.listdir(workspace) == ["orders.csv"]


@pytest.mark.parametrize("has_fcntl", [True, False])
def test_a_lock_holds_until_its_process_is_killed(tmp_path, monkeypatch, has_fcntl):
    script = "import sys, pathlib; from envopt.core.locks import locked\n"
    if not has_fcntl:
        monkeypatch.setitem(sys.modules, "fcntl", None)
        script += "sys.modules['fcntl'] = None\n"
    script += "with locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        assert is_locked(tmp_path)
        with pytest.raises(BlockingIOError), locked(tmp_path, wait=False):
            pass
        holder.kill()
        with locked(tmp_path):
            assert is_locked(tmp_path)
    assert not is_locked(tmp_path) and not is_locked(tmp_path / "absent")
