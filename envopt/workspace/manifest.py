"""A manifest lists a tree of files. It is itself a blob, whose hash names a snapshot or a layer."""

import json
import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from envopt.core.errors import BadInput
from envopt.core.files import remove_tree
from envopt.core.locks import locked
from envopt.store.blobs import Blobs

FORMAT = 1

MTIME = 1_704_067_200
"""Of every materialized file, so that equal trees look equal to an agent and to a build."""

SMALLEST_PACKED_BYTES = 1 << 18


class Entry(NamedTuple):
    """A file has a blob, a symbolic link has a link, and an empty folder has neither."""

    blob: str | None = None
    mode: int = 0o644
    link: str | None = None


Manifest = dict[str, Entry]
"""By relative path, with forward slashes."""


def write_manifest(blobs: Blobs, entries: Mapping[str, Entry]) -> str:
    document = {"files": {path: entries[path] for path in sorted(entries)}, "format": FORMAT}
    return blobs.put(json.dumps(document, separators=(",", ":"), check_circular=False).encode())


def read_manifest(blobs: Blobs, manifest: str) -> Manifest:
    document = json.loads(blobs.get(manifest))
    if (version := document["format"]) > FORMAT:
        raise BadInput(
            f"manifest {manifest} has format {version} and this envopt reads {FORMAT}: upgrade envopt"
        )
    return {path: Entry(*entry) for path, entry in document["files"].items()}


def materialize(blobs: Blobs, manifest: str) -> Path:
    """The tree as a folder, made once. Its files are hard links to blobs: never write to them in place."""
    trees = blobs.folder / "trees"
    tree = trees / manifest
    if tree.is_dir():
        return tree
    trees.mkdir(parents=True, exist_ok=True)
    (trees / ".lock").touch()
    with locked(trees / ".lock"):  # One for all trees: the first to link a blob sets its mode.
        if not tree.is_dir():
            partial = trees / f".{manifest}.partial"
            remove_tree(partial)
            _link_tree(blobs, read_manifest(blobs, manifest), partial)
            partial.rename(tree)
    return tree


def store_as_deltas(blobs: Blobs, manifests: Iterable[str], kept: str) -> None:
    """To save disk, store the other trees' large files as deltas from `kept`'s. They can still be read."""
    bases = read_manifest(blobs, kept)
    whole = {entry.blob for entry in bases.values()}
    versions: dict[str, str] = {}
    for manifest in set(manifests) - {kept}:
        tree = blobs.folder / "trees" / manifest
        partial = tree.with_name(f".{manifest}.partial")
        remove_tree(partial)
        if tree.is_dir():
            tree.rename(partial)  # Or a kill could leave half of it to pass for the whole.
            remove_tree(partial)
        for path, entry in read_manifest(blobs, manifest).items():
            if entry.blob and entry.blob not in whole and (base := bases.get(path, Entry()).blob):
                versions[entry.blob] = base
    for blob, base in versions.items():
        with suppress(FileNotFoundError):  # It is packed already.
            status = os.stat(blobs.filename(blob))
            if status.st_nlink == 1 and status.st_size >= SMALLEST_PACKED_BYTES:
                blobs.pack(blob, base)


def copy_entry(blobs: Blobs, entry: Entry, target: Path) -> None:
    """Make `target`, which must not exist, as a copy that shares nothing with the blob."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if entry.link is not None:
        target.symlink_to(entry.link)
    elif entry.blob is None:
        target.mkdir(exist_ok=True)
    else:
        target.touch(0o600, exist_ok=False)
        shutil.copyfile(blobs.path(entry.blob), target)
        target.chmod(entry.mode)


def _link_tree(blobs: Blobs, entries: Manifest, root: Path) -> None:
    folders = {Path(root, folder) for folder in {os.path.dirname(path) for path in entries}}
    for folder in folders | {root}:
        folder.mkdir(parents=True, exist_ok=True)
    linked: set[Entry] = set()
    for path, entry in entries.items():
        target = f"{root}/{path}"
        # Two equal files stay two files, or a copy that keeps hard links would edit both at once.
        if entry in linked or not _link_file(blobs, entry, target):
            copy_entry(blobs, entry, Path(target))
        linked.add(entry)
        os.utime(target, (MTIME, MTIME), follow_symlinks=False)
    for parent, _, _ in os.walk(root):
        os.chmod(parent, 0o755)
        os.utime(parent, (MTIME, MTIME))


def _link_file(blobs: Blobs, entry: Entry, target: str) -> bool:
    if entry.blob is None:
        return False
    source = blobs.filename(entry.blob)
    try:
        status = os.stat(source)
    except FileNotFoundError:
        status = blobs.path(entry.blob).stat()
    if stat.S_IMODE(status.st_mode) != entry.mode:
        if status.st_nlink == 1:
            os.chmod(source, entry.mode)
        else:
            source = str(_with_mode(blobs, entry))
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        return False
    return True


def _with_mode(blobs: Blobs, entry: Entry) -> Path:
    """Hard links share their mode, so a blob is copied once for each further mode."""
    path = blobs.folder / "modes" / f"{entry.blob}-{entry.mode:o}"
    if not path.exists():
        partial = path.with_name(f".{os.urandom(16).hex()}.partial")
        copy_entry(blobs, entry, partial)
        partial.replace(path)
    return path


def copy_manifest(source: Blobs, target: Blobs, manifest: str) -> None:
    """Give another store the tree. The manifest goes last, so a store that has it has all of it."""
    if manifest in target:
        return
    for blob in {entry.blob for entry in read_manifest(source, manifest).values() if entry.blob}:
        if blob not in target:
            _share_blob(source, target, blob)
    target.put(source.get(manifest))


def _share_blob(source: Blobs, target: Blobs, blob: str) -> None:
    """A hard link where there can be one, so that the second store takes no room."""
    os.makedirs(os.path.dirname(target.filename(blob)), exist_ok=True)
    try:
        os.link(source.filename(blob), target.filename(blob))
    except OSError:
        target.put_file(source.path(blob))
