"""Which backends work on this machine, and how to mend those that do not."""

import shutil
import sys
from pathlib import Path

from envopt.core.display import shorten
from envopt.core.values import Value
from envopt.sandbox.bubblewrap.options import abilities
from envopt.sandbox.docker.engine import engine_problem

KERNEL_SETTINGS = Path("/proc/sys")
BLOCKING_SETTINGS = (
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor denies user namespaces to ordinary users, as it does by default from Ubuntu 24.04",
        "Give bwrap an AppArmor profile that allows them (docs/sandboxes.md), or use Docker, or run: "
        "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "user namespaces are switched off for ordinary users",
        "Use Docker, or run: sudo sysctl kernel.unprivileged_userns_clone=1",
    ),
    (
        "user/max_user_namespaces",
        "0",
        "user namespaces are switched off",
        "Use Docker, or run: sudo sysctl user.max_user_namespaces=15000",
    ),
)


class Diagnosis(Value):
    backend: str
    works: bool
    detail: str
    """How it works, or the cause of its not working."""
    fix: str | None = None


def diagnose() -> list[Diagnosis]:
    """Every backend, in the order that `auto` tries them."""
    copy = Diagnosis(backend="copy", works=True, detail="a private copy, with no isolation")
    return [diagnose_bubblewrap(), diagnose_docker(), copy]


def diagnose_bubblewrap() -> Diagnosis:
    found = abilities()
    if found.view is None:
        cause, fix = explain_bubblewrap(found.error)
        return Diagnosis(backend="bubblewrap", works=False, detail=cause, fix=fix)
    if found.view == "copy":
        return Diagnosis(
            backend="bubblewrap",
            works=True,
            detail="isolated, but no overlay can be mounted, so every sandbox copies the workspace",
            fix="Use Linux 5.11 or later, and set TMPDIR to a folder on a local disk.",
        )
    return Diagnosis(backend="bubblewrap", works=True, detail="isolated, with an overlay")


def explain_bubblewrap(error: str) -> tuple[str, str]:
    """The cause and the fix."""
    if sys.platform != "linux":
        return "bubblewrap needs Linux", "Use Docker."
    if not shutil.which("bwrap"):
        return "bwrap is not installed", "Install it, for example with: sudo apt install bubblewrap"
    for name, blocking, cause, fix in BLOCKING_SETTINGS:
        setting = KERNEL_SETTINGS / name
        if setting.exists() and setting.read_text().strip() == blocking:
            return cause, fix
    return shorten(error, 300), "Inside a container, allow it user namespaces, or run envopt on the host."


def diagnose_docker() -> Diagnosis:
    problem = engine_problem()
    if problem is None:
        return Diagnosis(backend="docker", works=True, detail="isolated, in a container")
    if "Permission denied" in problem:
        detail = "this user may not use the container engine's socket"
        fix = "Run `sudo usermod -aG docker $USER` and log in again, or point DOCKER_HOST at your own engine."
    else:
        absent = "No such file" in problem or "Connection refused" in problem
        detail = "no container engine answers" if absent else shorten(problem, 300)
        fix = "Install and start Docker or Podman. If its socket is not the usual one, set DOCKER_HOST."
    return Diagnosis(backend="docker", works=False, detail=detail, fix=fix)
