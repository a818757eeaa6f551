"""The real command line, in a process of its own."""

import json
import os
import subprocess
import sys

ENVOPT = [sys.executable, "-m", "envopt"]


def start(*arguments, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*ENVOPT, *map(str, arguments)], env=os.environ | (env or {}), **pipes | options)


def run(*arguments, stdin="", **options):
    process = start(*arguments, stdin=subprocess.PIPE, **options)
    stdout, stderr = process.communicate(stdin)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run_json(*arguments, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
