"""The files that a catalog is built from, as they are now."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from envopt.compiler.programs.ws.freshness import is_source_name, name_mark, source_digest
from envopt.compiler.readers.limits import most_bytes, size_problem
from envopt.compiler.readers.registry import reader_version
from envopt.core.values import Value
from envopt.workspace.selection import Selection, is_selected, report_left_out, walk

LISTED = "listed"
"""The reader of a file whose content stays out of the catalog."""
_DATALESS = 0x40000000
"""The flag of a file that macOS would download if it were opened."""


class Source(NamedTuple):
    size: int
    digest: str
    """Empty for a file that was not opened."""
    reader: str = ""
    """The version of its reader. A file is read again only when this or its content changes."""
    problem: str = ""


@dataclass
class Sources:
    root: Path
    files: dict[str, Source]
    folders: dict[str, str]
    """A mark for each name in each folder, ignored or not, by which `ws` notices a new file."""


class Changes(Value):
    """How the workspace differs from its catalog."""

    new: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    reread: tuple[str, ...] = ()
    """Unchanged, but their reader has another version."""
    rebuild: bool = False
    """The catalog is missing, damaged or of an older format, so all of it is built."""

    @property
    def any(self) -> bool:
        return bool(self.new or self.edited or self.deleted or self.reread or self.rebuild)


def scan(
    root: Path, selection: Selection, skipped: Path | None = None, known: dict[str, Source] | None = None
) -> Sources:
    """Ignored files, secrets, links, hidden files and what is under `skipped` stay out.

    The `known` files are not opened.
    """
    paths, folders = [], {""}
    inside = f"{skipped.relative_to(root).as_posix()}/" if skipped and skipped.is_relative_to(root) else None
    for path, entry in walk(root, selection):
        *above, name = path.split("/")
        if not all(map(is_source_name, above)) or (inside and f"{path}/".startswith(inside)):
            continue
        if path.encode(errors="replace").decode() != path:
            report_left_out(path, "its name is not UTF-8")
            continue
        if "/".join(above) + "/" not in folders:
            folders.update("/".join(above[: depth + 1]) + "/" for depth in range(len(above)))
        if is_source_name(name) and entry.is_dir(follow_symlinks=False):
            folders.add(f"{path}/")
        elif is_source_name(name) and entry.is_file(follow_symlinks=False):
            paths.append(path)
    paths.sort()
    folders |= _idle_folders(root, selection, folders, inside)
    known = known or {}
    files = {path: source for path in paths if (source := known.get(path) or _source(f"{root}/{path}"))}
    own = inside.split("/")[0] if inside else None
    return Sources(
        root,
        files,
        {folder: _marks(f"{root}/{folder}", None if folder else own) for folder in sorted(folders)},
    )


def compare(old: dict[str, Source], new: dict[str, Source]) -> Changes:
    return Changes(
        new=tuple(path for path in new if path not in old),
        edited=tuple(path for path in new if path in old and old[path][:2] != new[path][:2]),
        deleted=tuple(path for path in old if path not in new),
        reread=tuple(
            path
            for path, source in new.items()
            if path in old and old[path][:2] == source[:2] and old[path].reader != source.reader
        ),
    )


def _idle_folders(root: Path, selection: Selection, known: set[str], skipped: str | None) -> set[str]:
    """Folders that hold only ignored files, but where a new file would count."""
    idle, pending = set(), list(known)
    while pending:
        parent = pending.pop()
        with os.scandir(f"{root}/{parent}") as entries:
            names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        for folder in {f"{parent}{name}/" for name in names if is_source_name(name)} - known:
            if skipped and (skipped.startswith(folder) or folder.startswith(skipped)):
                continue
            is_open = folder.isprintable() and os.access(root / folder, os.R_OK | os.X_OK)
            is_run = is_open and (root / folder / "run.db").exists()
            if is_open and not is_run and is_selected(root, f"{folder}any", selection):
                idle.add(folder)
                pending.append(folder)
    return idle


def _source(path: str) -> Source | None:
    """None for a file that has just gone."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    name = Path(os.path.basename(path))
    if problem := size_problem(status.st_size, most_bytes(name)):
        return Source(status.st_size, "", problem=problem)
    if getattr(status, "st_flags", 0) & _DATALESS:
        return Source(status.st_size, "", problem="a cloud placeholder: download it")
    try:
        return Source(status.st_size, source_digest(path), reader_version(name.name))
    except OSError as error:
        return Source(status.st_size, "", problem=f"cannot be opened: {error.strerror}")


def _marks(folder: str, coming: str | None) -> str:
    names = {*os.listdir(folder), *([coming] if coming else [])}
    return " ".join(sorted(name_mark(name) for name in names if is_source_name(name)))
