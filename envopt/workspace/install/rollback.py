"""Puts a workspace back as it was, with its earlier layer, when `apply` fails midway."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from envopt.core.files import remove_tree
from envopt.workspace.install.journal import Journal, current_entry, read_journal
from envopt.workspace.install.record import RECORD
from envopt.workspace.install.undo import Undo
from envopt.workspace.layer import APPLIED, LOCAL
from envopt.workspace.manifest import Entry
from envopt.workspace.paths import LAYER_FOLDER, is_under

SPARE = f"{LOCAL}/earlier"


@contextmanager
def all_or_nothing(root: Path) -> Iterator[Undo]:
    """Gives the undoing of the earlier layer, to be replayed inside."""
    journal, earlier = read_journal(root), Undo(root)
    inside = (path.relative_to(root).as_posix() for path in (root / LAYER_FOLDER).rglob("*"))
    paths = [path for path in inside if path == RECORD or not is_under(path, LOCAL)]
    paths += [change.path for change in journal.changes] if journal else []
    files = [path for path in dict.fromkeys(paths) if current_entry(root, path) not in (None, Entry())]
    spares = {path: f"{SPARE}/{number}" for number, path in enumerate(files)}
    remove_tree(root / SPARE)
    try:
        for path, spare in spares.items():
            _keep(root / path, root / spare)
        try:
            yield earlier
        except BaseException as error:
            _put_back(earlier, journal, spares)
            error.add_note("The workspace is as it was before.")
            raise
    finally:
        remove_tree(root / SPARE)
        for folder in (LOCAL, LAYER_FOLDER):
            with suppress(OSError):
                (root / folder).rmdir()


def _keep(file: Path, spare: Path) -> None:
    """Files are only ever replaced, so a hard link keeps one, even on a full disk."""
    spare.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        os.link(file, spare, follow_symlinks=False)
    except (OSError, NotImplementedError):
        shutil.copy2(file, spare, follow_symlinks=False)


def _put_back(earlier: Undo, journal: Journal | None, spares: dict[str, str]) -> None:
    root = earlier.root
    if earlier.is_done:
        Undo(root).replay_journal()
    for path in (RECORD, f"{APPLIED}/partial"):
        (root / path).unlink(missing_ok=True)
    if journal:
        (root / APPLIED).mkdir(mode=0o700, exist_ok=True)
    # The journal and the originals are back before any file of the user's is displaced again.
    inside = {path: spare for path, spare in spares.items() if is_under(path, LAYER_FOLDER)}
    _move_back(root, inside)
    for path in {*earlier.restored} - spares.keys():
        (root / path).unlink(missing_ok=True)
    for folder in sorted(journal.removed_folders if journal else (), reverse=True):
        with suppress(OSError):
            (root / folder).rmdir()
    _move_back(root, {path: spare for path, spare in spares.items() if path not in inside})


def _move_back(root: Path, spares: dict[str, str]) -> None:
    for path, spare in spares.items():
        if current_entry(root, path) != current_entry(root, spare):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(root / spare, root / path)
