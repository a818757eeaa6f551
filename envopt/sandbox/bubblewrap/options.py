"""The bwrap command line for a description, and what this machine's bwrap can do."""

import functools
import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from envopt.core.errors import BadInput
from envopt.core.scratch import discard, new_scratch
from envopt.sandbox.base import Description, Mount, SandboxSettings, Tree
from envopt.sandbox.tools import HOME, SYSTEM_PATH, Tools, mount_plan, own_python, users_tools
from envopt.sandbox.trees import deletions, holds

CONTROL = "/run/.envopt"
"""Where the scratch folder's `control` is seen, read-only."""

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
FROM_ETC = ("alternatives", "fonts", "ssl/certs", "pki/tls/certs", "pki/ca-trust", "ca-certificates", "java*")
COPIED_FROM_ETC = ("ld.so.cache", "os-release", "ssl/openssl.cnf")
OWN_ETC = {
    "passwd": f"agent:x:1000:1000::{HOME}:/bin/bash\n",
    "group": "agent:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}
GPU_DEVICES = ("nvidia*", "dri", "kfd")

View = Literal["overlay", "unshare", "copy"]
"""How the workdir is made: by bwrap's overlay, by one mounted for a bwrap that has none, or by copying."""


@dataclass(frozen=True)
class Abilities:
    view: View | None
    """None if bubblewrap does not work here."""
    error: str = ""


@functools.cache
def abilities() -> Abilities:
    """Found by trying, because they depend on the build, the kernel, its policy and the filesystem."""
    if sys.platform != "linux" or not shutil.which("bwrap"):
        return Abilities(None, "bwrap is not installed")
    views: tuple[View, ...] = ("overlay", "unshare", "copy")
    for view in views:
        error = try_view(view)
        if error is None:
            return Abilities(view)
    return Abilities(None, error or "")


def try_view(view: View) -> str | None:
    """Why a sandbox with this kind of workdir cannot be had, if it cannot."""
    scratch = new_scratch()
    try:
        (scratch / "tree/folder/inner").mkdir(parents=True)
        description = Description(SandboxSettings(), (Tree(scratch / "tree"),))
        # Replacing a folder needs extended attributes, which not every filesystem keeps.
        command = [*command_line(description, scratch, view), "bash", "-c", "rm -rf folder && mkdir folder"]
        done = subprocess.run(command, capture_output=True, text=True, env={"PATH": SYSTEM_PATH}, timeout=60)
        return None if done.returncode == 0 else done.stderr.strip()
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    finally:
        discard(scratch)


@functools.lru_cache(maxsize=32)
def all_tools(names: tuple[str, ...]) -> tuple[Tools, list[Mount]]:
    """The user's tools and the default ones, and the mounts that give them and the system."""
    tools = users_tools(names) + own_python()
    system = [Path(name) for name in SYSTEM if os.path.exists(name)]
    mounts = [Mount(path, str(path)) for path in system if not path.is_symlink()]
    return tools, mounts + tools.mounts(given=system)


def command_line(description: Description, scratch: Path, view: View) -> list[str]:
    """All but the program to run. Makes the folders in `scratch` that it names."""
    for name in ("upper", "work", "home", "tmp", "shm", "control"):
        os.mkdir(f"{scratch}/{name}")
    before, workdir = _workdir_options(description, scratch, view)
    return [
        *before,
        *_fixed_options(),
        *("--bind", f"{scratch}/shm", "/dev/shm", "--bind", f"{scratch}/tmp", "/tmp"),
        *("--bind", f"{scratch}/home", HOME, "--ro-bind", f"{scratch}/control", CONTROL),
        *workdir,
        *_mount_options(description),
        *_device_options(description.devices),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", description.workdir),
    ]


def device_paths(devices: Sequence[str]) -> list[Path]:
    paths: list[Path] = []
    for device in devices:
        if device == "gpu":
            found = [path for pattern in GPU_DEVICES for path in Path("/dev").glob(pattern)]
        else:
            found = [Path(device)] if device.startswith("/dev/") and os.path.exists(device) else []
        if not found:
            raise BadInput(f"This machine has no device {device!r}. Name a path under /dev, or `gpu`.")
        paths += found
    return paths


@functools.cache
def _fixed_options() -> list[str]:
    bwrap = shutil.which("bwrap") or "bwrap"
    options = [bwrap, "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--as-pid-1"]
    options += ["--cap-drop", "ALL", "--uid", "1000", "--gid", "1000", "--hostname", "sandbox"]
    if b"--disable-userns" in subprocess.run([bwrap, "--help"], capture_output=True).stdout:
        options.append("--disable-userns")
    options += ["--proc", "/proc", "--dev", "/dev"]
    for name in SYSTEM:
        if os.path.islink(name):
            options += ["--symlink", os.readlink(name), name]
    return options + _etc_options()


def _etc_options() -> list[str]:
    """The host's /etc can hold secrets, so a sandbox gets a small one of its own."""
    etc = new_scratch()
    for name, text in OWN_ETC.items():
        (etc / name).write_text(text)
    for name in COPIED_FROM_ETC:
        if os.access(f"/etc/{name}", os.R_OK):
            (etc / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(f"/etc/{name}", etc / name)
    options = ["--ro-bind", str(etc), "/etc"]
    for folder in (
        folder for pattern in FROM_ETC for folder in Path("/etc").glob(pattern) if folder.is_dir()
    ):
        (etc / folder.relative_to("/etc")).mkdir(parents=True, exist_ok=True)
        options += ["--ro-bind", str(folder), str(folder)]
    return options


def _workdir_options(description: Description, scratch: Path, view: View) -> tuple[list[str], list[str]]:
    """What to run before bwrap, and bwrap's options."""
    upper, work = f"{scratch}/upper", f"{scratch}/work"
    if view == "copy" or not description.trees:
        return [], ["--bind", upper, description.workdir]
    lowers = _lower_folders(description.trees, scratch)
    if view == "overlay":
        sources = [option for lower in lowers for option in ("--overlay-src", str(lower))]
        return [], [*sources, "--overlay", upper, work, description.workdir]
    # Links with plain names keep commas and colons out of the mount's options.
    (scratch / "merged").mkdir()
    for number, lower in enumerate(reversed(lowers)):
        (scratch / str(number)).symlink_to(lower)
    options = f"lowerdir={':'.join(map(str, range(len(lowers))))},upperdir=upper,workdir=work,userxattr"
    script = f'cd "$0" && mount -t overlay overlay -o {options} merged && exec "$@"'
    before = ["unshare", "-Urm", "sh", "-c", script, str(scratch)]
    return before, ["--bind", f"{scratch}/merged", description.workdir]


def _lower_folders(trees: Sequence[Tree], scratch: Path) -> list[Path]:
    """The trees, each over a folder of whiteouts for what it deletes."""
    lowers: list[Path] = []
    for number, tree in enumerate(trees):
        whiteouts = scratch / f"deleted{number}"
        deleted = [path for path in deletions(tree) if any(holds(lower, path) for lower in lowers)]
        for path in deleted:
            (whiteouts / path).parent.mkdir(parents=True, exist_ok=True)
            os.mknod(whiteouts / path, stat.S_IFCHR | 0o600, 0)
        folder = tree.path.resolve()
        # Overlayfs refuses the same folder twice.
        lowers = [lower for lower in lowers if lower != folder] + [whiteouts] * bool(deleted) + [folder]
    return lowers


def _mount_options(description: Description) -> list[str]:
    mounts, hiding = mount_plan(description, *all_tools(description.settings.tools))
    steps = [
        (m.target, 0, ["--bind" if m.writable else "--ro-bind", os.path.abspath(m.source)]) for m in mounts
    ]
    for place, is_folder in hiding.items():
        steps.append((place, 1, ["--tmpfs"] if is_folder else ["--ro-bind", "/dev/null"]))
    options = [option for target, _, start in sorted(steps) for option in (*start, target)]
    return options + [option for place in hiding if hiding[place] for option in ("--remount-ro", place)]


def _device_options(devices: Sequence[str]) -> list[str]:
    options = [option for path in device_paths(devices) for option in ("--dev-bind", str(path), str(path))]
    return [*options, "--ro-bind", "/sys", "/sys"] if "gpu" in devices else options
