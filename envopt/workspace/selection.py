"""Which of a workspace's files count: ignore files, `--include` and `--exclude`, and what never does."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from envopt.core.display import plain
from envopt.core.errors import BadInput
from envopt.core.text import read_text
from envopt.core.values import Value
from envopt.workspace.paths import LAYER_FOLDER, SERVICES_FOLDER, is_secret, is_secret_name
from envopt.workspace.patterns import Patterns, literal

log = logging.getLogger(__name__)

IGNORE_FILES = (".gitignore", ".envoptignore")
NEVER = frozenset({".git", ".hg", ".svn", LAYER_FOLDER})
"""Version history can hold deleted answers, and an applied layer is no part of the bare workspace."""


class Selection(Value):
    """Patterns as in a .gitignore at the workspace's root. Both narrow what the ignore files leave."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


def outside_of(scopes: Iterable[str]) -> tuple[str, ...]:
    """Patterns that exclude all but these folders of a monorepo, and the files directly above them."""
    kept = {PurePosixPath(scope) for scope in scopes}
    if not kept or PurePosixPath() in kept:
        return ()
    kept = {folder for folder in kept if kept.isdisjoint(folder.parents)}
    above = {parent for folder in kept for parent in folder.parents}
    spelled = {one: "".join(literal(part) + "/" for part in one.parts) for one in kept | above}
    return (
        *sorted(f"/{spelled[folder]}*/" for folder in above),
        *sorted(f"!/{path}" for path in spelled.values() if path),
        f"!/{SERVICES_FOLDER}/",
    )


def require_scopes(root: Path, scopes: Iterable[str]) -> None:
    for scope in scopes:
        if scope.startswith("/") or ".." in PurePosixPath(scope).parts or not (root / scope).is_dir():
            raise BadInput(f"--scope {scope} is not a folder of the workspace: give its path from the root")


def walk(root: Path, selection: Selection) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each selected file, symbolic link and empty folder, with its relative path. Follows no link."""
    include = Patterns(_from_root(selection.include))
    exclude = (Patterns(_from_root(selection.exclude)),) if selection.exclude else ()
    pending: list[tuple[str, os.DirEntry[str] | None, tuple[Patterns, ...]]] = [
        ("", None, _read_ignores(root, "", [".git/info/exclude"]))
    ]
    while pending:
        folder, folder_entry, ignores = pending.pop()
        entries = _scan(root, folder)
        if entries is None or (
            folder and "run.db" in entries and not entries.keys().isdisjoint({"lock", "blobs"})
        ):
            continue
        if folder_entry and not entries and (not selection.include or include.covers(folder)):
            yield folder[:-1], folder_entry
        ignores = _read_ignores(root, folder, [name for name in IGNORE_FILES if name in entries]) + ignores
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            path = f"{folder}{name}/" if is_folder else folder + name
            if _is_withheld(name, path) or _is_ignored(path, exclude) or _is_ignored(path, ignores):
                continue
            if is_folder:
                pending.append((path, entry, ignores))
            elif not selection.include or include.covers(path):
                yield path, entry


def is_selected(root: Path, path: str, selection: Selection) -> bool:
    """Whether `walk` would give a file of this path if there were one."""
    exclude = (Patterns(_from_root(selection.exclude)),)
    ignores = _read_ignores(root, "", [".git/info/exclude"])
    inner = ""
    for part in re.findall("[^/]+/?", path):
        ignores = _read_ignores(root, inner, list(IGNORE_FILES)) + ignores
        inner += part
        if (
            _is_withheld(part.rstrip("/"), inner)
            or _is_ignored(inner, exclude)
            or _is_ignored(inner, ignores)
        ):
            return False
    return not selection.include or Patterns(_from_root(selection.include)).covers(path)


def report_left_out(path: str, reason: object) -> None:
    log.warning("Left out %s: %s", plain(path), plain(str(reason)))


def _scan(root: Path, folder: str) -> dict[str, os.DirEntry[str]] | None:
    try:
        with os.scandir(f"{root}/{folder}") as entries:
            return {entry.name: entry for entry in entries}
    except OSError as error:
        if not folder:
            raise BadInput(f"cannot read the workspace {root}: {error.strerror}") from error
        report_left_out(folder, error.strerror)
        return None


def _read_ignores(root: Path, folder: str, names: list[str]) -> tuple[Patterns, ...]:
    """By falling precedence. An unreadable file is bad input: it may exclude something private."""
    paths = [root / folder / name for name in reversed(names)]
    return tuple(Patterns(read_text(path).splitlines(), folder) for path in paths if path.is_file())


def _is_withheld(name: str, path: str) -> bool:
    # Folders above were tested on the way down, and only these two names are secret by their folder.
    return name in NEVER or (
        is_secret(path) if name in ("auth.json", "config.json") else is_secret_name(name)
    )


def _is_ignored(path: str, ignores: tuple[Patterns, ...]) -> bool:
    for patterns in ignores:
        if (verdict := patterns.match(path)) is not None:
            return verdict
    return False


def _from_root(patterns: Iterable[str]) -> list[str]:
    """A shell completes `./data`, which an ignore file spells `/data`."""
    return [pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns]
