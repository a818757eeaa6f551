"""The real command line, in a process of its own."""

import atexit
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ENVOPT = [sys.executable, "-m", "envopt"]

# Importing is most of a short command's time, so `run` forks from a process that has done it.
# `start` gives a new interpreter.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["__main__", "tests.preload"])


def start(*arguments, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*ENVOPT, *map(str, arguments)], env=os.environ | (env or {}), **pipes | options)


def run(*arguments, stdin="", env=None, cwd="."):
    arguments, env = list(map(str, arguments)), os.environ | (env or {})
    if "PYTHONPATH" in env:  # Only a new interpreter reads it.
        pipes = {"input": stdin, "capture_output": True, "text": True}
        return subprocess.run([*ENVOPT, *arguments], env=env, cwd=cwd, **pipes)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        for path, text in zip(streams, (stdin, "", ""), strict=True):
            path.write_text(text)
        process = FORKS.Process(target=_main, args=(arguments, env, cwd, streams))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        output = [path.read_text() for path in streams[1:]]
    return subprocess.CompletedProcess([*ENVOPT, *arguments], process.exitcode, *output)


def run_json(*arguments, **options):
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def _main(arguments, env, cwd, streams):
    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv[1:], sys.stdin, tempfile.tempdir = arguments, os.fdopen(0, closefd=False), None
    from envopt.cli.main import main

    try:
        main()
    finally:
        atexit._run_exitfuncs()  # A forked process leaves without them.
