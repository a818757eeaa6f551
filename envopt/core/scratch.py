"""Scratch folders, which the next envopt clears if this one is killed.

Each process holds a lock on one folder. The kernel drops the lock however the process ends, so a
folder that can be locked has no owner.
"""

import atexit
import functools
import os
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import filterfalse
from pathlib import Path

from envopt.core.errors import Outage
from envopt.core.files import remove_tree
from envopt.core.locks import is_locked, locked

_DRAFT = ".building-"
_claiming = threading.Lock()


def own_folder() -> Path:
    """This process's folder. Its name marks everything else that the process must not leave behind."""
    with _claiming:
        return _claim(os.getpid())


def new_scratch() -> Path:
    folder = own_folder() / uuid.uuid4().hex[:12]
    folder.mkdir()
    return folder


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Unlike a `TemporaryDirectory`, it does not outlast a kill for good."""
    folder = new_scratch()
    try:
        yield folder
    finally:
        discard(folder)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """For a file that is renamed into `parent` once it is whole. See `clear_drafts`."""
    parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with locked(parent):
            folder = Path(tempfile.mkdtemp(prefix=_DRAFT, dir=parent))
            stack.enter_context(locked(folder))
        stack.callback(discard, folder)
        yield folder


def clear_drafts(parent: Path) -> None:
    """Remove what killed builds have left, here and among the scratch folders."""
    if drafts := [path for path in parent.glob(f"{_DRAFT}*") if not path.is_symlink()]:
        own_folder()
        with locked(parent):
            for folder in filterfalse(is_locked, drafts):
                discard(folder)


def discard(folder: Path) -> None:
    """What cannot be removed now is tried again at the next start."""
    try:
        remove_tree(folder)
    except (OSError, RecursionError):
        # An agent can nest folders deeper than Python can follow.
        with suppress(OSError):
            script = 'chmod -R u+rwX "$0"; rm -rf "$0"'
            subprocess.run(
                ["/bin/sh", "-c", script, folder], stderr=subprocess.DEVNULL, env={"PATH": os.defpath}
            )


def is_alive(owner: str) -> bool:
    """Whether the process that `own_folder` gave this name is still running."""
    return is_locked(own_folder().parent / owner)


@functools.cache
def _claim(pid: int) -> Path:
    user = os.getuid() if hasattr(os, "getuid") else None  # On Windows, each has a temporary folder.
    root = Path(tempfile.gettempdir()).resolve() / f"envopt-{'scratch' if user is None else user}"
    root.mkdir(mode=0o700, exist_ok=True)
    if root.is_symlink() or user not in (None, root.stat().st_uid):
        raise Outage(f"{root} belongs to someone else. Remove it, or set TMPDIR to another folder.")
    folder = root / uuid.uuid4().hex[:12]
    held = ExitStack()
    with locked(root):
        # One at a time, or a folder could be taken for abandoned between being made and being locked.
        abandoned = [other for other in root.iterdir() if not is_locked(other)]
        folder.mkdir()
        held.enter_context(locked(folder))
    for other in abandoned:
        discard(other)
    held.callback(discard, folder)
    atexit.register(lambda: held.close() if os.getpid() == pid else None)  # Not in a forked child.
    return folder
