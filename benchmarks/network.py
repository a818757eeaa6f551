"""Running a program where it can reach nothing but its own loopback. It needs bubblewrap, and no root."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import click

LOOPBACK_ONLY = ("bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent")
"""Goes before a command."""

_CALL = "import json, pkgutil, sys; pkgutil.resolve_name(sys.argv[1])(*json.loads(sys.argv[2]))"


def call_offline(function: Callable[..., None], *arguments: object) -> None:
    """Call it in such a process, with none of the user's keys, and a new folder as home and to work in."""
    name = f"{function.__module__}:{function.__name__}"
    with tempfile.TemporaryDirectory() as home:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(Path(__file__).parents[1]),
        }
        command = [*LOOPBACK_ONLY, sys.executable, "-c", _CALL, name, json.dumps(arguments)]
        if subprocess.run(command, env=env, cwd=home).returncode:
            raise click.ClickException(f"{name} failed")
