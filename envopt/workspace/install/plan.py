"""Works out how a workspace must change to carry a layer, and then makes the changes."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from envopt.store.blobs import Blobs
from envopt.workspace.install.journal import (
    Change,
    Journal,
    Kind,
    current_entry,
    is_direct,
    originals,
    put_entry,
    write_journal,
)
from envopt.workspace.layer import APPLIED, LOCAL, LayerConfig
from envopt.workspace.manifest import Entry, Manifest
from envopt.workspace.paths import LAYER_FOLDER, is_harness_file, is_secret, is_under


class Plan:
    """The wanted state of each path that changes. Nothing is written before `carry_out`."""

    def __init__(self, root: Path, blobs: Blobs, files: Manifest, config: LayerConfig) -> None:
        self.root, self.blobs, self.config = root, blobs, config
        self.notes: list[str] = []
        self._wanted: dict[str, Entry | None] = {}
        self._kinds: dict[str, Kind] = dict.fromkeys(config.derived_among(files), "derived")
        self._removed_folders: dict[str, int] = {}
        for path in (LAYER_FOLDER, *config.deletions):
            self._delete(path)
        self._removed_folders.pop(LAYER_FOLDER, None)
        for path, entry in files.items():
            self._lay(path, entry)

    def read(self, path: str) -> bytes:
        """The file as it will be. One that will not exist is empty."""
        if path in self._wanted:
            entry = self._wanted[path]
            return self.blobs.get(entry.blob) if entry and entry.blob else b""
        return (self.root / path).read_bytes() if (self.root / path).is_file() else b""

    def write(self, path: str, data: bytes, kind: Kind) -> None:
        entry = self._wanted.get(path) or current_entry(self.root, path) or Entry()
        if path not in self._wanted:
            self._kinds[path] = kind
        self._wanted[path] = Entry(self.blobs.put(data), entry.mode)

    def editable(self, path: str) -> str | None:
        """The file behind a path that may be a link. None, with a note, if it is not ours to edit."""
        real = Path(os.path.realpath(self.root / path))
        blocked = real.is_dir() or any(parent.is_file() for parent in real.parents)
        if real.is_relative_to(self.root) and not blocked and (real.is_file() or not os.path.lexists(real)):
            return real.relative_to(self.root).as_posix()
        self.notes.append(f"{path} was left alone: it is not a file inside the workspace.")
        return None

    def carry_out(self) -> Journal:
        folders = {
            folder.as_posix()
            for path, entry in self._wanted.items()
            if entry
            for folder in Path(path).parents
        }
        made = sorted(name for name in folders if current_entry(self.root, name) != Entry() and name != ".")
        (self.root / APPLIED).mkdir(mode=0o700, parents=True)
        journal = Journal(
            changes=tuple(self._back_up(path) for path in self._wanted),
            made_folders=tuple(made),
            removed_folders=self._removed_folders,
            derived=self.config.derived,
        )
        write_journal(self.root, journal)
        for change in journal.changes:
            if change.after is None:
                (self.root / change.path).unlink(missing_ok=True)
        for folder in sorted(self._removed_folders, reverse=True):
            with suppress(OSError):  # It holds something that no layer may delete.
                (self.root / folder).rmdir()
        for change in journal.changes:
            if change.after:
                put_entry(self.root, change.path, self.blobs, change.after)
        return journal

    def _back_up(self, path: str) -> Change:
        before, mtime_ns = current_entry(self.root, path), None
        if before == Entry():
            before = None
        elif before:
            mtime_ns = (self.root / path).lstat().st_mtime_ns
            if before.blob:
                before = before._replace(blob=originals(self.root).put_file(self.root / path))
        kind = self._kinds.get(path, "file")
        return Change(path=path, kind=kind, before=before, after=self._wanted[path], mtime_ns=mtime_ns)

    def _lay(self, path: str, entry: Entry) -> None:
        """As in an overlay, a file displaces a folder of its name, and a folder a file or a link."""
        for folder in map(Path.as_posix, Path(path).parents[:-1]):
            if (self.root / folder).is_symlink() or not (self.root / folder).is_dir():
                self._delete(folder)
        if self._delete(path):
            self._wanted[path] = entry
        else:
            self.notes.append(f"{path} was not installed: what stands there is not for a layer to replace.")

    def _delete(self, path: str) -> bool:
        """Whether all of it can go. Secrets stay, since no measurement was made without them."""
        if not is_direct(self.root, path) or not os.path.lexists(self.root / path):
            return True
        mode = (self.root / path).lstat().st_mode
        if is_under(path, APPLIED) or is_under(path, LOCAL) or is_secret(path) or is_harness_file(path):
            return False
        if stat.S_ISDIR(mode):
            self._removed_folders[path] = stat.S_IMODE(mode)
            emptied = [self._delete(f"{path}/{name}") for name in os.listdir(self.root / path)]
            return all(emptied)
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            self._wanted.setdefault(path, None)
        return path in self._wanted
