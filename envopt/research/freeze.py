"""An agent's folder at one moment, taken while the agent may still be changing it."""

import os
import stat
from pathlib import Path

from envopt.store.blobs import Blobs
from envopt.workspace.manifest import Entry, Manifest
from envopt.workspace.selection import NEVER

LARGEST_FILE = 100_000_000
LARGEST_FOLDER = 1_000_000_000
LONGEST_FOLDER_PATH = 500
PACKAGES = "packages"
LEFT_OUT = NEVER | {"__pycache__", "node_modules"}


def freeze(folder: Path, blobs: Blobs, first: str = "") -> Manifest:
    """Store the regular files, as far as the size limits allow. The path `first` is never crowded out.

    No link is followed or kept: on the host it could lead anywhere, and beside the evaluator to its labels.
    """
    entries: Manifest = {}
    room = LARGEST_FOLDER
    for parent, folders, files, parent_fd in os.fwalk(folder):
        if "pyvenv.cfg" in files or len(parent) - len(str(folder)) > LONGEST_FOLDER_PATH:
            folders.clear()
            continue
        installed = {PACKAGES} if parent == str(folder) else set()
        folders[:] = sorted(set(folders) - LEFT_OUT - installed)
        for name in sorted(set(files) - LEFT_OUT):
            path = Path(parent, name).relative_to(folder).as_posix()
            if found := _read(name, parent_fd, LARGEST_FILE if path == first else min(room, LARGEST_FILE)):
                data, mode = found
                entries[path] = Entry(blobs.put(data), mode)
                room -= len(data)
    return entries


def _read(name: str, parent_fd: int, most: int) -> tuple[bytes, int] | None:
    try:
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent_fd)
    except OSError:
        return None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > most:
            return None
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(status.st_size), 0o755 if status.st_mode & stat.S_IXUSR else 0o644
    finally:
        os.close(descriptor)
