"""What a person meets in a shell: completion, colour, progress and Ctrl-C."""

import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from envopt.cli.main import COMMANDS
from tests import commands
from tests.depot import AGENT, make_depot
from tests.model_server import PRICE, ModelServer, Reply

COLOUR = re.compile(r"\x1b\[[\d;]*?(?<!\d)(3|4|9|10)\d[\d;]*m")
IN_BASH = """
eval "$(_ENVOPT_COMPLETE=bash_source envopt)"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
compopt() { echo "left to the shell"; }
_envopt_completion envopt
printf '%s\\n' "${COMPREPLY[@]}"
"""


def complete(*words, **options):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-c", IN_BASH, "bash", "envopt", *words]
    return subprocess.check_output(command, env=os.environ | {"PATH": path}, text=True, **options).strip()


def on_a_terminal(*arguments, typed=b"", **variables):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm-256color"} | variables
    with commands.start(*arguments, env=env, stdin=theirs, stderr=theirs) as process:
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as screen:
            while data := screen.read(4096):
                shown += data
    assert process.returncode == 0, shown
    return shown.decode()


@pytest.fixture
def evaluate(tmp_path):
    workspace, tasks = make_depot(tmp_path, ["test"] * 2)
    return ["evaluate", workspace, "--tasks", tasks, "--out", tmp_path / "my run"]


def test_bash_completes_commands_options_and_choices(tmp_path):
    (tmp_path / "envopt.toml").write_text("not = [valid")
    assert complete("", cwd=tmp_path).split() == list(COMMANDS)
    assert complete("optimize", "--bud") == "--budget"
    assert complete("optimize", "--sandbox", "b") == "bubblewrap"
    assert complete("tasks", "ch") == "check"


@pytest.mark.parametrize("words", [["resume"], ["optimize"], ["optimize", "--tasks"], ["build", "--out"]])
def test_bash_completes_paths(words):
    assert complete(*words, "") == "left to the shell"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script(shell):
    assert "_ENVOPT_COMPLETE" in commands.run(env={"_ENVOPT_COMPLETE": f"{shell}_source"}).stdout


def test_a_terminal_gets_one_live_line_in_colour(evaluate):
    shown = on_a_terminal(*evaluate)
    assert COLOUR.search(shown) and "\x1b[2K" in shown


def test_the_live_line_makes_way_for_a_review(tmp_path):
    workspace, tasks = make_depot(tmp_path, ["train", "validation", "test"])
    options = ["--steps", 1, "--gate", "paper", "--review", "--out", tmp_path / "run"]
    shown = on_a_terminal("optimize", workspace, "--tasks", tasks, *options, typed=b"y\n")
    before, _, after = shown.partition("Keep this step?")
    hide_cursor, show_cursor = "\x1b[?25l", "\x1b[?25h"
    assert before.rindex(hide_cursor) < before.rindex(show_cursor) and hide_cursor in after


def test_no_color(evaluate):
    shown = on_a_terminal(*evaluate, NO_COLOR="1")
    assert not COLOUR.search(shown) and "2/2" in shown


def test_a_dumb_terminal_gets_plain_lines(evaluate):
    shown = on_a_terminal(*evaluate, TERM="dumb")
    assert "\x1b" not in shown and "0/2" in shown


def test_a_pipe_gets_plain_lines(evaluate):
    with commands.start(*evaluate, env={"TERM": "xterm-256color"}, text=False) as process:
        stdout, stderr = process.communicate()
    assert b"0/2\n" in stderr and not re.search(b"[\x1b\r]", stdout + stderr)


@pytest.mark.isolation
@pytest.mark.parametrize(
    ("ending", "ignored"), [(signal.SIGHUP, signal.SIGQUIT), (signal.SIGTERM, signal.SIGINT)]
)
def test_a_closed_terminal_or_a_stopped_background_job_ends_like_ctrl_c(ending, ignored, evaluate):
    def as_a_shell_would():
        signal.signal(ending, signal.SIG_DFL)
        signal.signal(ignored, signal.SIG_IGN)

    asked = threading.Event()
    with ModelServer(lambda _: asked.set() or Reply(command="sleep 600")) as server:
        paid = ["--target", AGENT, "--price", PRICE, "--budget", 5]
        process = commands.start(*evaluate, *paid, env=server.env, preexec_fn=as_a_shell_would)
        assert asked.wait(200)
        process.send_signal(ending)
        _, stderr = process.communicate()

    assert process.returncode == 130 and "Traceback" not in stderr
    assert shlex.split(stderr.rpartition("To carry on:")[2]) == ["envopt", "resume", str(evaluate[-1])]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [("jobs = 1.5", "--jobs"), ("timeout = [1]", "--timeout"), ("brief = 7", "--brief")],
)
def test_a_value_in_envopt_toml_meets_the_checks_of_its_option(line, complaint, evaluate, tmp_path):
    (tmp_path / "envopt.toml").write_text(line)
    done = commands.run(*evaluate, cwd=tmp_path)
    assert done.returncode == 2 and complaint in done.stderr
