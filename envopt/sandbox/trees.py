"""Trees on the host: what they add up to, private copies of them, and copying out what an agent wrote."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from envopt.core.errors import BadInput
from envopt.sandbox.base import Description, Tree

DEEPEST = 64
"""Folders nested deeper than this are not looked into."""

LARGEST_HOLE = 1 << 30
"""A sparse file costs an agent nothing to make, and its copy could fill the disk."""

Signature = tuple[int, ...]

Listing = dict[str, tuple[Path, os.stat_result]]
"""Relative paths, parents first, each with the tree that it comes from and its status."""


def deletions(tree: Tree) -> set[str]:
    """The tree's deleted paths in their plain form, less those inside another."""
    paths = {PurePosixPath(path) for path in tree.deleted}
    for path in paths:
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise BadInput(f"Cannot delete {str(path)!r}: a deleted path must be inside the workspace")
    return {str(path) for path in paths if paths.isdisjoint(path.parents)}


def is_within(path: str, folders: Collection[str]) -> bool:
    """Whether a relative path is one of these, or under one."""
    while path and path not in folders:
        path = path.rpartition("/")[0]
    return bool(path)


def holds(root: Path, relative: str) -> bool:
    """Whether the path is there, without going through a link."""
    parents = PurePosixPath(relative).parents[:-1]
    return os.path.lexists(root / relative) and not any((root / parent).is_symlink() for parent in parents)


def mount_points(description: Description, targets: Sequence[str]) -> set[str]:
    """The targets that lie in the workdir, relative to it."""
    prefix = description.workdir.rstrip("/") + "/"
    return {target.removeprefix(prefix).rstrip("/") for target in targets if target.startswith(prefix)}


def walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Everything under a folder that nobody else is changing, parents first."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(root / prefix) as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                yield prefix + entry.name, status
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{prefix}{entry.name}/")


def merge(trees: Sequence[Tree]) -> Listing:
    """What the trees add up to."""
    merged: Listing = {}
    for tree in trees:
        entries = dict(walk(tree.path))
        gone = deletions(tree) | {path for path in entries if not stat.S_ISDIR(entries[path].st_mode)}
        merged = {path: found for path, found in merged.items() if not is_within(path, gone)}
        merged |= {path: (tree.path, status) for path, status in entries.items()}
    return merged


def copy_trees(trees: Sequence[Tree], into: Path) -> dict[str, Signature]:
    """Make a copy that shares nothing with the trees. Returns what `changes_in_copy` compares with."""
    for path, (root, status) in merge(trees).items():
        if stat.S_ISDIR(status.st_mode):
            (into / path).mkdir()
        elif stat.S_ISLNK(status.st_mode):
            (into / path).symlink_to(os.readlink(root / path))
        elif stat.S_ISREG(status.st_mode):
            shutil.copyfile(root / path, into / path)
            os.chmod(into / path, status.st_mode & 0o777 | 0o600)
            os.utime(into / path, ns=(status.st_atime_ns, status.st_mtime_ns))
    return {path: _signature(status) for path, status in walk(into)}


def changes_in_copy(copy: Path, before: dict[str, Signature], into: Path, skipped: Collection[str]) -> Tree:
    seen = set()
    for path, status, parent in _walk_untrusted(copy, skipped):
        if stat.S_IFMT(status.st_mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
            seen.add(path)
        if before.get(path) != _signature(status):
            _copy_entry(parent, status, into / path)
    return finish_changes(
        into, {path for path in before.keys() - seen if not is_within(path, skipped)}, skipped
    )


def changes_in_overlay(upper: Path, trees: Sequence[Tree], into: Path, skipped: Collection[str]) -> Tree:
    """Overlayfs marks a deletion with a device, and a folder made anew with an attribute."""
    deleted = set()
    for path, status, parent in _walk_untrusted(upper, skipped):
        if stat.S_IFMT(status.st_mode) not in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
            deleted.add(path)
            continue
        if stat.S_ISDIR(status.st_mode) and _is_opaque(upper / path):
            deleted.add(path)
        _copy_entry(parent, status, into / path)
    return finish_changes(
        into, {path for path in deleted if any(holds(t.path, path) for t in trees)}, skipped
    )


def finish_changes(into: Path, deleted: Collection[str], mounted: Collection[str]) -> Tree:
    """Drop the empty folders that were made only to hold a mount."""
    into.mkdir(parents=True, exist_ok=True)
    for point in mounted:
        for parent in PurePosixPath(point).parents[:-1]:
            if holds(into, str(parent)):
                with suppress(OSError):
                    (into / parent).rmdir()
    return Tree(into, tuple(sorted(deletions(Tree(into, tuple(deleted))))))


def _signature(status: os.stat_result) -> Signature:
    if stat.S_ISDIR(status.st_mode):
        return (stat.S_IFDIR,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _is_opaque(folder: Path) -> bool:
    try:
        return os.getxattr(folder, "user.overlay.opaque", follow_symlinks=False) == b"y"
    except OSError:
        return False


def _walk_untrusted(
    root: Path, skipped: Collection[str], prefix: str = "", parent: int | None = None
) -> Iterator[tuple[str, os.stat_result, int]]:
    """Each path, its status and its open parent. A process may still be swapping folders for links."""
    folder = _open_untrusted(str(root), parent, os.O_DIRECTORY)
    if folder is None:
        return
    try:
        for name in os.listdir(folder):
            try:
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            except (FileNotFoundError, PermissionError):
                continue
            if prefix + name in skipped or len(os.fsencode(prefix + name)) > 2048:
                continue
            yield prefix + name, status, folder
            if stat.S_ISDIR(status.st_mode) and prefix.count("/") < DEEPEST:
                yield from _walk_untrusted(Path(name), skipped, f"{prefix}{name}/", folder)
    finally:
        os.close(folder)


def _open_untrusted(name: str, parent: int | None, flags: int = 0) -> int | None:
    """Open without following a link or waiting on a FIFO, even what its owner made unreadable."""
    flags |= os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError, NotImplementedError, ValueError):
        mode = os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode
        needed = 0o500 if stat.S_ISDIR(mode) else 0o400
        if mode & needed != needed:
            os.chmod(name, mode & 0o777 | needed, dir_fd=parent, follow_symlinks=False)
        return os.open(name, flags, dir_fd=parent)
    return None


def _copy_entry(parent: int, status: os.stat_result, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISDIR(status.st_mode):
        to.mkdir(exist_ok=True)
    elif stat.S_ISLNK(status.st_mode):
        to.symlink_to(os.readlink(to.name, dir_fd=parent))
    elif stat.S_ISREG(status.st_mode) and (descriptor := _open_untrusted(to.name, parent)) is not None:
        try:
            opened = os.fstat(descriptor)
            if stat.S_ISREG(opened.st_mode) and opened.st_size - 512 * opened.st_blocks < LARGEST_HOLE:
                with open(descriptor, "rb", closefd=False) as source, to.open("xb") as copy:
                    shutil.copyfileobj(source, copy)
                to.chmod(0o755 if status.st_mode & 0o100 else 0o644)
        finally:
            os.close(descriptor)
