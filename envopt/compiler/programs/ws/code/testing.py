"""Run test files: all at once, or in their order for as long as the caller will wait."""

from __future__ import annotations

import os
import subprocess
import time

from ..settings import stored
from .runners import commands

FILES_AT_ONCE = 12


def run_tests(root: str, tests: list[str], seconds: float) -> tuple[list[tuple[int, str]], int]:
    """Each command's exit code and output, and how many of the files were run. 0 seconds is no limit."""
    template, count = str(stored(root).get("test_command", "")), 0
    deadline = time.monotonic() + seconds
    results: dict[str, tuple[int, str]] = {}
    while count < len(tests) and (not count or time.monotonic() < deadline):
        files = tests[count : count + FILES_AT_ONCE] if seconds else tests
        for command in commands(root, sorted(files), template):
            if command not in results:  # Some runners take no files, and run everything.
                results[command] = _run(command, root)
        count += len(files)
    return list(results.values()), count


def _run(command: str, root: str) -> tuple[int, str]:
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=root,
        env={**os.environ, "NO_COLOR": "1", "RUST_BACKTRACE": "0", "COLUMNS": "200"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    output = done.stdout.decode(errors="replace").replace(f"{root}/", "")
    if "\nRan 0 tests " in output:  # Before Python 3.12, unittest calls that a success.
        return 1, "unittest found no tests in these files. Is pytest installed for python3?"
    return done.returncode, output
