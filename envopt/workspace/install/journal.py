"""What `apply` did to a workspace, written down before it is done, with the originals that it displaced."""

import errno
import json
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from envopt.core.errors import BadInput
from envopt.core.files import digest_file, write_atomically
from envopt.core.values import Value
from envopt.store.blobs import Blobs
from envopt.workspace.layer import APPLIED, CONFIG, InnerPath
from envopt.workspace.manifest import Entry, copy_entry
from envopt.workspace.paths import LAYER_FOLDER, is_under

FORMAT = 1
JOURNAL = f"{APPLIED}/journal.json"

Kind = Literal["file", "derived", "edit"]
"""A whole file; one that `refresh` may rebuild; or a user's file with our block or hook in it."""


class Change(Value):
    path: InnerPath
    kind: Kind
    before: Entry | None
    after: Entry | None
    mtime_ns: int | None = None
    """Of the original."""

    def is_in_place(self, now: Entry | None) -> bool:
        """Whether the path is as `apply` or a rebuild left it, with no edit of the user's."""
        if self.after is None and now == Entry():  # A folder of the layer's has taken a file's place.
            return True
        is_rebuilt = self.kind == "derived" or self.path == CONFIG
        return same_content(now, self.after) or (is_rebuilt and now is not None and now.blob is not None)


class Journal(Value):
    format: int = FORMAT
    changes: tuple[Change, ...] = ()
    made_folders: tuple[InnerPath, ...] = ()
    removed_folders: dict[InnerPath, int]
    """With their modes."""
    derived: tuple[str, ...] = ()


def originals(root: Path) -> Blobs:
    return Blobs(root / APPLIED / "originals")


def read_journal(root: Path) -> Journal | None:
    path = root / JOURNAL
    if not path.is_file():
        return None
    try:
        document = json.loads(path.read_bytes())
        if (version := document["format"]) > FORMAT:
            raise BadInput(f"{path} has format {version} and this envopt reads {FORMAT}: upgrade envopt")
        return Journal.model_validate(document)
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{path} is damaged; the originals are in {originals(root).folder}") from error


def write_journal(root: Path, journal: Journal) -> None:
    """The originals and the journal reach the disk before any file is displaced."""
    write_atomically(root / JOURNAL, json.dumps(journal.model_dump(), indent=1), 0o600)
    saved = [change.before.blob for change in journal.changes if change.before and change.before.blob]
    for path in (*map(originals(root).path, saved), root / JOURNAL):
        with path.open("r+b") as file:  # Windows syncs only a file that is open for writing.
            os.fsync(file.fileno())


def record_replacement(root: Path, paths: Sequence[str], old_folder: str) -> None:
    """After an applied layer's files or folders were moved to `old_folder` and written anew.

    Undo then removes both versions, except what the user edited.
    """
    if not (journal := read_journal(root)):
        return
    changes = {change.path: change for change in journal.changes}
    for path in paths:
        recorded = [name for name in changes if is_under(name, path)]
        for name in recorded:
            moved = f"{old_folder}/{Path(name).relative_to(Path(path).parent).as_posix()}"
            changes[moved] = changes[name].model_copy(update={"path": moved, "before": None})
        written = [
            file.relative_to(root).as_posix()
            for file in (root / path, *(root / path).rglob("*"))
            if file.is_file()
        ]
        for name in (*recorded, *written):
            change = changes.get(name) or Change(path=name, kind="file", before=None, after=None)
            changes[name] = change.model_copy(update={"after": current_entry(root, name)})
    folders = {folder.as_posix() for name in changes for folder in Path(name).parents}
    made = {*journal.made_folders, *(folder for folder in folders if is_under(folder, LAYER_FOLDER))}
    write_journal(
        root,
        journal.model_copy(update={"changes": tuple(changes.values()), "made_folders": tuple(sorted(made))}),
    )


def is_direct(root: Path, path: str) -> bool:
    """Whether the way to the path passes through no symbolic link."""
    parent = (root / path).parent
    return Path(os.path.realpath(parent)) == parent


def current_entry(root: Path, path: str) -> Entry | None:
    """What is there now. Anything but a file or a link shows as a folder does."""
    if not is_direct(root, path) or not os.path.lexists(root / path):
        return None
    mode = (root / path).lstat().st_mode
    if stat.S_ISLNK(mode):
        return Entry(link=os.readlink(root / path))
    return Entry(digest_file(root / path), stat.S_IMODE(mode)) if stat.S_ISREG(mode) else Entry()


def same_content(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    return (one.blob, one.link) == (other.blob, other.link)


def put_entry(root: Path, path: str, blobs: Blobs, entry: Entry, mtime_ns: int | None = None) -> None:
    """Replace the file in one step, from a temporary copy that is kept out of the user's folders."""
    partial, target = root / APPLIED / "partial", root / path
    partial.unlink(missing_ok=True)
    copy_entry(blobs, entry, partial)
    if mtime_ns is not None:
        os.utime(
            partial, ns=(mtime_ns, mtime_ns), follow_symlinks=os.utime not in os.supports_follow_symlinks
        )
    if hasattr(os, "lchown"):
        with suppress(OSError):  # There may be no file to take the owner from, or no right to.
            os.lchown(partial, target.lstat().st_uid, target.lstat().st_gid)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        target.unlink(missing_ok=True)
        shutil.move(partial, target)
