"""A real Dask cluster. Its workers have no key, and cannot see the tests' files."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

DASK = [sys.executable, "-m", "dask"]
QUIET = ["--no-dashboard", "--host", "127.0.0.1"]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


class Cluster(ExitStack):
    def __init__(self, hidden, env=None, protocol="tcp"):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.workers = []
        self._hidden = hidden
        self._env = {"PATH": os.environ["PATH"], "HOME": str(self.folder)} | (env or {})
        self._env["DOCKER_HOST"] = f"unix://{self.folder}/no-engine.sock"
        self._protocol = ["--protocol", protocol]
        found = self.folder / "scheduler.json"
        ports = ["--port", "0", "--dashboard-address", "127.0.0.1:0"]
        command = [*DASK, "scheduler", *QUIET, *ports, *self._protocol, "--scheduler-file", found]
        self.scheduler = self._start(command, "scheduler")
        wait_for(lambda: found.exists() and found.read_text().endswith("}"))
        self.address = json.loads(found.read_text())["address"]

    def add_workers(self, count, **env):
        """Killing one of `workers` ends all that it started, as losing a machine does."""
        view = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--tmpfs", self._hidden, "--die-with-parent"]
        options = [*QUIET, *self._protocol, "--no-nanny", "--nthreads", "2"]
        names = [f"worker-{len(self.workers) + number}" for number in range(count)]
        self.workers += [self._start([*view, *DASK, "worker", self.address, *options], n, env) for n in names]
        for name in names:
            wait_for(lambda name=name: "Registered to" in (self.folder / f"{name}.log").read_text())

    def run_folders(self):
        return list(self.folder.glob("worker-*/envopt-*/*/run-*"))

    def _start(self, command, name, env=None):
        (self.folder / name).mkdir()
        env = self._env | {"TMPDIR": str(self.folder / name)} | (env or {})
        with (self.folder / f"{name}.log").open("w") as log:
            process = self.enter_context(subprocess.Popen(command, env=env, stdout=log, stderr=log, cwd="/"))
        self.callback(process.kill)
        return process
