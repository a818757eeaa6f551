"""One run that is put through faults, and the promises that must hold after each."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from envopt.budget.ledger import Ledger, Totals
from envopt.core.values import Usage
from envopt.store.run import Run
from tests.depot import files_of
from tests.faults.trap import STRUCK
from tests.model_server import PRICE
from tests.research.scripted import until

ROOT = Path(__file__).parents[2]
JOBS = 2
ROUNDING_USD = 1e-9


class Trial:
    def __init__(self, pipeline, folder, server):
        self.pipeline, self.folder, self.server = pipeline, folder, server
        self.inputs, self.disk, self.temporary = (folder / name for name in ("inputs", "disk", "tmp"))
        for made in (self.inputs, self.disk, self.temporary):
            made.mkdir()
        self.out = self.disk / "run"
        paid = ["--price", PRICE, "--budget", 50, "--jobs", JOBS]
        self.arguments = [*pipeline.arguments(self.inputs), *paid, "--out", self.out]
        self._originals = files_of(self.inputs)
        self._finished = {}
        self._holder = None
        self.result, self.totals = None, Totals(spent_usd=0, unsettled_usd=0, calls=0, usage=Usage())

    def start(self, **plan):
        """Start the run, or resume it if it is there. `plan` is the trap's."""
        arguments = ["resume", self.out] if self.seen(self.out / "run.db").exists() else self.arguments
        trap = json.dumps({"phases": [], "log": str(self.folder / "log")} | plan)
        command = [sys.executable, "-m", "tests.faults.trap", trap, *arguments, "--json"]
        if self._holder:
            inside = ["--target", self._holder.pid, "--user", "--mount", "--preserve-credentials"]
            command = ["nsenter", *inside, f"--wd={ROOT}", *command]
        own = {"TMPDIR": str(self.temporary), "XDG_CACHE_HOME": str(self.folder / "cache")}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        env = os.environ | self.server.env | own
        return subprocess.Popen(
            list(map(str, command)), env=env, cwd=ROOT, text=True, start_new_session=True, **pipes
        )

    def wait(self, process):
        """However it ends, nothing is lost, nothing lives on, and the user reads no traceback."""
        with process:
            try:
                stdout, stderr = process.communicate(timeout=200)
            finally:
                process.kill()
        assert not re.search("Traceback|Exception|Warning|<Task|<Future", stderr), stderr
        until(lambda: not self._processes(), 30)
        assert files_of(self.inputs) == self._originals
        if self.seen(self.out / "run.db").exists():
            self._check_records()
        if process.returncode >= 0:
            assert not self.temporary_files(), stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def finish(self, **plan):
        """The outcome, once the run has been left in peace."""
        done = self.wait(self.start(**plan))
        assert done.returncode == 0, done.stderr
        self.result = json.loads(done.stdout)
        assert abs(self.result["spent_usd"] - self.totals.spent_usd) < ROUNDING_USD
        assert not list(self.seen(self.out).glob("scratch/*"))
        return self.pipeline.outcome(self.result)

    def says_how_to_resume(self, done):
        return done.stderr.endswith(f"To carry on: envopt resume {self.out}\n")

    def operations(self):
        """The phase of each operation that the last trap saw."""
        return (self.folder / "log").read_text().split()

    def was_struck(self):
        return STRUCK in self.operations()

    def temporary_files(self):
        """All but envopt's one empty folder for each user, and a test's ballast."""
        found = self.seen(self.temporary).rglob("*")
        return [path for path in found if path.parent.name != "tmp" or not _is_expected(path.name)]

    @contextmanager
    def small_disk(self, folder, megabytes):
        """A tmpfs on `folder`, in a mount namespace that only this trial's commands enter."""
        script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo ready && read -r _'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(["unshare", "-Urm", "sh", "-c", script, folder], **pipes) as self._holder:
            assert self._holder.stdout.readline() == b"ready\n"
            yield

    def seen(self, path):
        """Where the test finds what envopt has at `path`."""
        return Path(f"/proc/{self._holder.pid}/root{path}") if self._holder else path

    def _check_records(self):
        # A copy, so that the resumed run finds the database just as the fault left it.
        copy = self.folder / "copy"
        copy.mkdir()
        for file in self.seen(self.out).glob("run.db*"):
            shutil.copy(file, copy)
        with Run.open(copy) as run:
            finished, self.totals = self.pipeline.finished(run), Ledger(run).totals()
        shutil.rmtree(copy)
        assert self._finished.items() <= finished.items(), "finished work was lost or done again"
        self._finished = finished
        spent, unsettled = self.totals.spent_usd, self.totals.unsettled_usd
        assert spent - ROUNDING_USD <= self.server.cost_usd <= spent + unsettled + ROUNDING_USD

    def _processes(self):
        """envopt's own have the trial's folder in their environment, and a sandbox's among their mounts."""
        found = set()
        for name in ("cmdline", "environ", "mountinfo"):
            for pid in filter(str.isdigit, os.listdir("/proc")):
                with suppress(OSError):
                    if bytes(self.folder) in Path("/proc", pid, name).read_bytes():
                        found.add(int(pid))
        return found - {self._holder and self._holder.pid}


def _is_expected(name):
    return name == "ballast" or name.removeprefix("envopt-").isdigit()
