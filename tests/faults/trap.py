"""The real command line, with a fault that strikes at the nth file operation inside a function.

    python -m tests.faults.trap PLAN ARGUMENT...

PLAN is JSON: `phases` (names of functions), `log` (a file), and to strike, `at` and a `signal` or a `fill`.
Counting operations, and not seconds, lets a seed hit a phase of a few milliseconds on a busy machine too.
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from itertools import count

from envopt.cli.main import main

OPERATIONS = {"open", "os.mkdir", "os.rename", "os.link", "os.remove", "os.chmod", "subprocess.Popen"}
STRUCK = "struck"


def fill(ballast, spare):
    """Leave `spare` bytes on the ballast's disk."""
    with suppress(OSError), open(ballast, "wb") as file:
        file.write(bytes(max(0, shutil.disk_usage(os.path.dirname(ballast)).free - spare)))


def current_phase(phases):
    frame, found = sys._getframe(), None
    while frame:
        if frame.f_code.co_name in ("_find_and_load", "strike"):
            return None
        if frame.f_code.co_name in phases and frame.f_globals["__name__"].startswith("envopt."):
            found = found or frame.f_code.co_name
        frame = frame.f_back
    return found


def set_trap(plan):
    log, operations = os.open(plan["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC), count(1)

    def strike():
        os.write(log, f"{STRUCK}\n".encode())
        if "fill" in plan:
            fill(*plan["fill"])
        else:
            os.killpg(0, plan["signal"])

    def watch(event, _):
        if event in OPERATIONS and (phase := current_phase(plan["phases"])):
            os.write(log, f"{phase}\n".encode())
            if next(operations) == plan.get("at"):
                strike()

    sys.addaudithook(watch)


if __name__ == "__main__":
    assert os.getpgrp() == os.getpid(), "it signals its whole group, as a terminal does"
    set_trap(json.loads(sys.argv.pop(1)))
    main()
