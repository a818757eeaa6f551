"""What `ws` does only in daily use: it has envopt update the catalog, and counts its own calls."""

from __future__ import annotations

import json
import os
import sys
import time
from typing import Iterable

from .catalog import FILE

LOCAL = ".envopt/local"
UNFINISHED = f"{LOCAL}/unfinished"
"""There during an update, and after one that was killed: the mirror may then lag behind the catalog."""
OFF = "ENVOPT_NO_UPDATE"
RULES = (".envopt/layer.json", ".gitignore", ".envoptignore")
"""These say which files count."""


def is_applied(root: str) -> bool:
    """Only `apply` writes this file, so no rollout has it."""
    return os.path.isfile(f"{root}/.envopt/.gitignore")


def can_update(root: str) -> bool:
    return is_applied(root) and not os.environ.get(OFF) and os.access(f"{root}/.envopt", os.W_OK)


def patience(verb: str) -> int:
    """How many seconds an answer waits for an update. Past them, it says that it is stale."""
    given = os.environ.get("ENVOPT_UPDATE_SECONDS", "")
    return int(given) if given.isdecimal() else 3 if verb == "brief" else 10


def is_due(root: str) -> bool:
    """Whatever the files say: the rules have changed, an update is unfinished, or there is no catalog."""
    if os.path.exists(f"{root}/{UNFINISHED}"):
        return True
    times = [os.path.getmtime(f"{root}/{path}") for path in RULES if os.path.isfile(f"{root}/{path}")]
    return not os.path.isfile(f"{root}/{FILE}") or max(times, default=0) > os.path.getmtime(f"{root}/{FILE}")


def update(root: str, changed: Iterable[str], deadline: float) -> str:
    """`done`, `running` if it goes on past the deadline, or `failed`, as where envopt is not installed."""
    import subprocess

    if not (python := envopt_python(root)):
        return "failed"
    try:
        if not os.path.isdir(f"{root}/{LOCAL}"):
            os.mkdir(f"{root}/{LOCAL}", 0o700)
        with open(f"{root}/{LOCAL}/update.log", "ab") as log:
            process = subprocess.Popen(
                [python, "-P", "-m", "envopt.compiler.upkeep", root],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        assert process.stdin
        with process.stdin:
            process.stdin.write(json.dumps(list(changed)).encode())
        return {0: "done", 3: "running"}.get(process.wait(deadline - time.monotonic()), "failed")
    except subprocess.TimeoutExpired:
        return "running"
    except OSError:
        return "failed"


def envopt_python(root: str) -> str | None:
    """The one that applied the layer here, or else the one beside an `envopt` on the PATH."""
    try:
        with open(f"{root}/{LOCAL}/install.json", "rb") as file:
            python = str(json.load(file)["python"])
    except (OSError, ValueError, LookupError, TypeError):
        python = ""
    if not os.path.isfile(python):
        from shutil import which

        command = which("envopt")
        python = which("python", path=os.path.dirname(os.path.realpath(command))) or "" if command else ""
    return python or None


def count_call(root: str, verb: str) -> None:
    """For `envopt status`: when and which verb, and nothing that was asked."""
    if verb != "brief" and os.path.isdir(f"{root}/{LOCAL}"):
        try:
            with open(f"{root}/{LOCAL}/ws.log", "a", encoding="utf-8") as file:
                file.write(f"{int(time.time())} {verb}\n")
        except OSError:  # An agent's sandbox may forbid it.
            return


def serving(root: str) -> str:
    """The worktree that the hook has given a copy of this layer, when called from inside it."""
    try:
        with open(f"{root}/{LOCAL}/worktrees", encoding=sys.getfilesystemencoding()) as file:
            here, trees = os.path.join(os.getcwd(), ""), file.read().splitlines()
    except OSError:
        return root
    return next(
        (tree for tree in trees if here.startswith(os.path.join(tree, "")) and is_applied(tree)), root
    )
