"""Takes a layer out of a workspace. Each step can be repeated, so it also works after a crash."""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from envopt.core.files import remove_tree
from envopt.core.scratch import clear_drafts
from envopt.workspace.install.harnesses import EDITED_FILES, without_edits
from envopt.workspace.install.journal import (
    JOURNAL,
    Change,
    Journal,
    current_entry,
    is_direct,
    originals,
    put_entry,
    read_journal,
    same_content,
)
from envopt.workspace.layer import APPLIED, LOCAL
from envopt.workspace.manifest import Entry
from envopt.workspace.paths import LAYER_FOLDER
from envopt.workspace.patterns import Patterns


class Undo:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.is_done = False
        self.restored: list[str] = []
        self.removed: list[str] = []
        self.edited: list[str] = []
        """The layer's files that stay, because the user edited them."""
        self.notes: list[str] = []

    def replay_journal(self) -> bool:
        """Whether there was one."""
        if journal := read_journal(self.root):
            self._remove_build_output(journal)
            # Ours go first, since a folder of ours may stand where a file of the user's stood.
            displaced = [change for change in journal.changes if self._take_out(change)]
            for folder in sorted(journal.made_folders, reverse=True):
                with suppress(OSError):  # The user has put something in it.
                    (self.root / folder).rmdir()
            for folder, mode in sorted(journal.removed_folders.items()):
                if self._is_free(folder):
                    (self.root / folder).mkdir(parents=True)
                    (self.root / folder).chmod(mode)
            for change in displaced:
                self._put_back(change)
            (self.root / JOURNAL).unlink()
        self._clear_up()
        self.is_done = True
        return journal is not None

    def strip_edits(self) -> None:
        """Without a journal, as in a teammate's checkout, our blocks and hooks still show by their marks."""
        for path in EDITED_FILES:
            if (now := current_entry(self.root, path)) and now.blob:
                self._strip(path, now.mode, was_made=True)
        self._clear_up()

    def _take_out(self, change: Change) -> bool:
        """Whether an original is still to be put back."""
        now = current_entry(self.root, change.path)
        if same_content(now, change.before):
            if change.before and now != change.before:
                (self.root / change.path).chmod(change.before.mode)
            return False
        if now is None:
            return change.before is not None and change.kind != "edit"
        if change.is_in_place(now):
            if change.before is None:
                (self.root / change.path).unlink()
                self.removed.append(change.path)
        elif change.kind == "edit" and now.blob:
            self._strip(change.path, now.mode, was_made=change.before is None)
            return False
        elif change.before is None and now != Entry():
            self.edited.append(change.path)
        return change.before is not None

    def _put_back(self, change: Change) -> None:
        assert change.before
        path, now = change.path, current_entry(self.root, change.path)
        if not (self._is_free(path) or (now and change.after and change.is_in_place(now))):
            beside = path if now else path.replace("/", "-")
            names = (f"{beside}.before-envopt" + (f"-{n}" if n else "") for n in count())
            path = next(
                name
                for name in names
                if self._is_free(name) or current_entry(self.root, name) == change.before
            )
            self.notes.append(
                f"{change.path} was edited after the layer was applied; its original is now {path}."
            )
        put_entry(self.root, path, originals(self.root), change.before, change.mtime_ns)
        self.restored.append(path)

    def _strip(self, path: str, mode: int, was_made: bool) -> None:
        data = (self.root / path).read_bytes()
        if (own := without_edits(data)) == data:
            return
        if was_made and not own:
            (self.root / path).unlink()
            self.removed.append(path)
        else:
            blobs = originals(self.root)
            own = own or (b"{}\n" if path.endswith(".json") else b"")
            put_entry(self.root, path, blobs, Entry(blobs.put(own), mode))
            self.restored.append(path)

    def _remove_build_output(self, journal: Journal) -> None:
        """Remove what builds have added to the layer's folder since."""
        derived = Patterns(
            (*journal.derived, "__pycache__/", ".*.partial", f"/{LAYER_FOLDER}/snowballstemmer/")
        )
        recorded = {change.path for change in journal.changes}
        for parent, _, names in os.walk(self.root / LAYER_FOLDER, topdown=False):
            folder = Path(parent).relative_to(self.root)
            if folder.is_relative_to(APPLIED) or folder.is_relative_to(LOCAL):
                continue
            for path in {(folder / name).as_posix() for name in names} - recorded:
                if derived.covers(path):
                    (self.root / path).unlink()
            with suppress(OSError):
                os.rmdir(parent)

    def _clear_up(self) -> None:
        clear_drafts(self.root / LAYER_FOLDER)
        remove_tree(self.root / APPLIED)
        with suppress(OSError):
            (self.root / LAYER_FOLDER).rmdir()

    def _is_free(self, path: str) -> bool:
        target = self.root / path
        blocked = any(parent.is_file() for parent in target.parents)
        return is_direct(self.root, path) and not blocked and not os.path.lexists(target)
