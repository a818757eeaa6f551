"""A snapshot: the bare workspace at one moment, by content. Taking one never writes to the workspace."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from envopt.core.collection import without_collection
from envopt.core.errors import BadInput
from envopt.core.files import digest_file
from envopt.store.blobs import Blobs
from envopt.workspace.install.harnesses import EDITED_FILES, without_edits
from envopt.workspace.install.journal import current_entry, originals, read_journal
from envopt.workspace.manifest import Entry, Manifest, write_manifest
from envopt.workspace.paths import LAYER_FOLDER, inner_link, is_under, require_folder
from envopt.workspace.selection import Selection, is_selected, report_left_out, walk
from envopt.workspace.stat_cache import StatCache

__all__ = ["Selection", "list_files", "take_snapshot"]


def list_files(workspace: str | Path, selection: Selection | None = None) -> list[str]:
    """The relative paths of the selected regular files, sorted. Links are not listed: their targets are."""
    found = walk(require_folder(workspace), selection or Selection())
    return sorted(path for path, entry in found if entry.is_file(follow_symlinks=False))


def take_snapshot(
    workspace: str | Path,
    blobs: Blobs,
    selection: Selection | None = None,
    hidden: Iterable[str | Path] = (),
) -> str:
    """Store the selected files, and return their manifest's hash.

    `hidden` names files or folders anywhere on the host. They stay out, and so do copies of those files.
    What cannot be read is left out with a warning.
    """
    root, selection = require_folder(workspace), selection or Selection()
    with without_collection():
        entries = _store_files(root, blobs, selection)
        if selection.include and not entries:
            patterns = ", ".join(selection.include)
            raise BadInput(
                f"--include {patterns} matches nothing in {workspace} that is not ignored or excluded"
            )
        _remove_applied_layer(root, blobs, entries, selection)
        _hide(root, entries, [Path(path).resolve() for path in (*hidden, blobs.folder)])
        return write_manifest(blobs, entries)


def _store_files(root: Path, blobs: Blobs, selection: Selection) -> Manifest:
    entries: Manifest = {}
    files: dict[str, os.stat_result] = {}
    for path, found in walk(root, selection):
        try:
            if found.is_file(follow_symlinks=False):
                files[path] = found.stat(follow_symlinks=False)
            elif entry := _other_entry(root, path, found):
                entries[path] = entry
        except OSError as error:
            report_left_out(path, error.strerror)
    cache = StatCache(root, blobs)
    for (path, status), blob in zip(files.items(), cache.recall(list(files.values())), strict=True):
        try:
            entries[path] = Entry(blob or cache.read(f"{root}/{path}", status), _plain_mode(status.st_mode))
        except OSError as error:
            if str(error.filename) != f"{root}/{path}" or error.filename2:  # The store failed, not the file.
                raise
            report_left_out(path, error.strerror)
    cache.save()
    return entries


def _other_entry(root: Path, path: str, found: os.DirEntry[str]) -> Entry | None:
    if found.is_dir(follow_symlinks=False):
        return Entry()
    if not found.is_symlink():
        report_left_out(path, "not a regular file")
    elif link := inner_link(root, path):
        return Entry(link=link)
    else:
        report_left_out(path, "it links outside the workspace")
    return None


def _remove_applied_layer(root: Path, blobs: Blobs, entries: Manifest, selection: Selection) -> None:
    """Make `entries` what `apply --undo` would leave, so that a new run starts from the bare workspace."""
    changes = journal.changes if (journal := read_journal(root)) else ()
    for change in changes:
        if is_under(change.path, LAYER_FOLDER) or not change.is_in_place(current_entry(root, change.path)):
            continue
        entries.pop(change.path, None)
        before = change.before
        if before and before.blob and is_selected(root, change.path, selection):
            blob = blobs.put_file(originals(root).path(before.blob))
            entries[change.path] = Entry(blob, _plain_mode(before.mode))
    for path in {*EDITED_FILES, *(change.path for change in changes if change.kind == "edit")}:
        if (entry := entries.get(path)) and entry.blob and (data := blobs.get(entry.blob)):
            if own := without_edits(data):
                entries[path] = entry._replace(blob=blobs.put(own))
            else:
                del entries[path]


def _plain_mode(mode: int) -> int:
    return 0o755 if mode & stat.S_IXUSR else 0o644


def _hide(root: Path, entries: Manifest, hidden: list[Path]) -> None:
    copies = {digest_file(path) for path in hidden if path.is_file() and path.stat().st_size}
    unwanted = {path for path, entry in entries.items() if entry.blob in copies}
    for inside in (path.relative_to(root).as_posix() for path in hidden if path.is_relative_to(root)):
        unwanted.update(path for path in entries if is_under(path, inside))
    for path in unwanted:
        del entries[path]
