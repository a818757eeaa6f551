"""Limits on a bubblewrap sandbox's memory and processes.

RLIMIT_AS would break Node and Bun, which reserve far more address space than they use, and an
ordinary user seldom has a cgroup to hand out. So memory in use is measured a few times a second.
"""

import asyncio
import functools
import os
import re
from contextlib import suppress
from pathlib import Path

from envopt.core.scratch import is_alive, own_folder
from envopt.sandbox.base import EXTRA_PROCESSES, SandboxSettings
from envopt.sandbox.process import kill_matching

INTERVAL_SECONDS = 0.25


async def enforce_limits(first_pid: int, settings: SandboxSettings) -> None:
    """Over the memory limit, kill the largest process; at the process limit, kill them all."""
    inside = Path(f"/proc/{first_pid}/root/proc")
    limit_kb = settings.memory_mb * 1024
    while True:
        await asyncio.sleep(INTERVAL_SECONDS)
        with suppress(OSError):
            pids = [name for name in os.listdir(inside) if name.isdigit() and name != "1"]
            statuses = [_read_numbers(f"{inside}/{pid}/status") for pid in pids]
            if sum(status.get("Threads", 0) for status in statuses) >= settings.processes:
                _kill_inside(first_pid, None)
            elif sum(status.get("RssAnon", 0) + status.get("RssShmem", 0) for status in statuses) > limit_kb:
                # Forked workers share pages, which only this slower figure counts once.
                shares = {pid: _read_numbers(f"{inside}/{pid}/smaps_rollup") for pid in pids}
                sizes = {
                    pid: shares[pid].get("Pss", status.get("VmRSS", 0)) - shares[pid].get("Pss_File", 0)
                    for pid, status in zip(pids, statuses, strict=True)
                }
                if sum(sizes.values()) > limit_kb:
                    _kill_inside(first_pid, max(sizes, key=sizes.__getitem__))


def process_limit(settings: SandboxSettings) -> str:
    """A line of bash. Before Linux 5.14 this limit also counted the user's processes outside."""
    version = tuple(int(number) for number in re.findall(r"\d+", os.uname().release)[:2])
    return f"ulimit -u {settings.processes + EXTRA_PROCESSES}" if version >= (5, 14) else ":"


def make_cgroup(name: str, settings: SandboxSettings) -> Path | None:
    """The kernel exempts root from `ulimit -u`, so root's sandboxes need a cgroup to stop a fork bomb."""
    parent = _cgroup_parent()
    if parent is None:
        return None
    cgroup = parent / f"envopt-{own_folder().name}-{name}"
    try:
        cgroup.mkdir()
        (cgroup / "pids.max").write_text(str(settings.processes + EXTRA_PROCESSES))
    except OSError:
        remove_cgroup(cgroup)
        return None
    return cgroup


def cgroup_entrance(cgroup: Path) -> Path:
    """Writing 0 to this file moves the writer in. Moving one thread is much the faster, where allowed."""
    return cgroup / "tasks" if (cgroup / "tasks").exists() else cgroup / "cgroup.procs"


def remove_cgroup(cgroup: Path) -> None:
    with suppress(OSError):
        cgroup.rmdir()


@functools.cache
def _cgroup_parent() -> Path | None:
    if os.getuid() != 0:
        return None
    own = re.search(r"^\d+:pids:/(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    parent = Path("/sys/fs/cgroup/pids", own[1]) if own else Path("/sys/fs/cgroup")
    for leftover in parent.glob("envopt-*-*"):
        if not is_alive(leftover.name.split("-")[1]):
            remove_cgroup(leftover)
    return parent


def _read_numbers(path: str) -> dict[str, int]:
    try:
        with open(path, errors="replace") as file:
            found = re.findall(r"^(Threads|VmRSS|Rss\w+|Pss\w*):\s+(\d+)", file.read(), re.MULTILINE)
    except OSError:
        return {}
    return {name: int(number) for name, number in found}


def _kill_inside(first_pid: int, inner_pid: str | None) -> None:
    """Kill the process that has this id inside the sandbox, or every process but the first."""
    namespace = os.readlink(f"/proc/{first_pid}/ns/pid")

    def matches(pid: int) -> bool:
        if pid == first_pid or os.readlink(f"/proc/{pid}/ns/pid") != namespace:
            return False
        status = Path(f"/proc/{pid}/status").read_text(errors="replace")
        return inner_pid is None or bool(re.search(rf"^NSpid:.*\t{inner_pid}$", status, re.MULTILINE))

    kill_matching(matches)
