"""A task's changes to the workspace, made so that nothing shows which files they touched."""

import os
import re
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from envopt.core.errors import BadInput
from envopt.core.scratch import temporary_folder
from envopt.sandbox.base import Tree
from envopt.sandbox.trees import merge
from envopt.store.blobs import Blobs
from envopt.tasks.attachments import as_content
from envopt.tasks.task import Task, file_bytes, write_files
from envopt.workspace.git import apply_patch, diff, patched_paths, resolve_ref
from envopt.workspace.manifest import MTIME, materialize
from envopt.workspace.paths import SERVICES_FOLDER, is_under
from envopt.workspace.selection import Selection, is_selected

LARGEST_PEER_BYTES = 1 << 20
_BYTECODE = re.compile(r"(^|/)__pycache__(/|$)|\.py[co]$")
_BACKUP = re.compile(r"(\.(orig|rej|bak)|~|-e)$")
"""What `patch` and `sed -i` leave beside a file."""


class Edit(NamedTuple):
    old: bytes
    new: bytes | None
    """None for a file that was deleted."""


def own_trees(task: Task, snapshot: Path, scratch: Path) -> tuple[Tree, ...]:
    """The task's `files`, and then its `patch`. BadInput if that does not apply."""
    trees: tuple[Tree, ...] = ()
    if task.files:
        write_files(task.files, scratch / "files")
        trees += (Tree(scratch / "files"),)
    if not task.patch:
        return trees
    folder, patch = scratch / "patch", file_bytes(task.patch)
    folder.mkdir(parents=True)
    try:
        paths = patched_paths(patch)
        for path in paths:
            source = (scratch / "files" if path in task.files else snapshot) / path
            if source.is_symlink() or source.is_file():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, folder / path, follow_symlinks=False)
        apply_patch(folder, patch)
    except (BadInput, OSError) as error:
        raise BadInput(
            f"the patch of the task {task.id} does not apply ({error}): "
            "if it was made for another commit, name that with --ref"
        ) from error
    return (*trees, Tree(folder, tuple(path for path in paths if not os.path.lexists(folder / path))))


def at_base_commits(tasks: Sequence[Task], root: Path, ref: str | None, selection: Selection) -> list[Task]:
    """Each task with the patch that leads to its `base_commit`. Without that commit, it starts as it is."""

    def moved(task: Task) -> Task:
        if not task.base_commit or task.patch:
            return task
        try:
            old, new = (resolve_ref(root, name) for name in (ref or "HEAD", task.base_commit))
        except BadInput:
            return task
        patch = diff(root, old, new, lambda path: is_selected(root, path, selection))
        return task.model_copy(update={"patch": as_content(patch) or None})

    return list(map(moved, tasks))


def require_patches_apply(tasks: Sequence[Task], blobs: Blobs, snapshot: str) -> None:
    for task in (task for task in tasks if task.patch):
        with temporary_folder() as scratch:
            own_trees(task, materialize(blobs, snapshot), scratch)


def find_edits(trees: Sequence[Tree]) -> dict[str, Edit]:
    """The files of the first tree that the others change or delete. A service's data is not among them."""
    snapshot, above = trees[0].path, merge(trees[1:])
    gone = (snapshot / path for tree in trees[1:] for path in tree.deleted)
    paths = {*above, *(str(file.relative_to(snapshot)) for top in gone for file in (top, *top.rglob("*")))}
    edits = {}
    for path in sorted(paths):
        original = snapshot / path
        if original.is_symlink() or not original.is_file() or is_under(path, SERVICES_FOLDER):
            continue
        is_file = path in above and stat.S_ISREG(above[path][1].st_mode)
        edit = Edit(original.read_bytes(), (above[path][0] / path).read_bytes() if is_file else None)
        if edit.old != edit.new and not _BYTECODE.search(path):
            edits[path] = edit
    return edits


def disguise_edits(trees: Sequence[Tree], edited: Sequence[str], folder: Path) -> tuple[Tree, ...]:
    """The same files, less bytecode and backups, which hold the unpatched code.

    Every file of an edited one's kind is copied too, so that no time, inode or link count sets it apart.
    """
    snapshot, suffixes = trees[0].path, {PurePosixPath(path).suffix for path in edited}
    deleted = {path for tree in trees[1:] for path in tree.deleted}
    folder.mkdir()
    for path, (root, status) in sorted(merge(trees).items()):
        is_peer = stat.S_ISREG(status.st_mode) and PurePosixPath(path).suffix in suffixes
        if _BYTECODE.search(path) or (path not in edited and _BACKUP.sub("", path) in edited):
            deleted.add(path)
        elif stat.S_ISDIR(status.st_mode):
            (folder / path).mkdir()
        elif root != snapshot or (is_peer and status.st_size <= LARGEST_PEER_BYTES):
            shutil.copy(root / path, folder / path, follow_symlinks=False)
    reset_times(folder)
    return trees[0], Tree(folder, tuple(sorted(deleted)))


def reset_times(folder: Path) -> None:
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (MTIME, MTIME), follow_symlinks=False)
