"""Whether the workspace still is what the catalog was built from.

The catalog holds no times, because copying changes them. Sizes and folder listings are always compared.
Content is compared for the files behind an answer, and for the most recently touched of the rest.
"""

from __future__ import annotations

import hashlib
import os
import time
import zlib
from typing import Iterable

from .catalog import Catalog
from .settings import stored

HASHED_BYTES = 16 << 20
"""For the files behind an answer. Past it, a file untouched since the catalog was written is trusted."""
SPARE_BYTES = 4 << 20
"""For all other files."""
NOT_SOURCES = frozenset({
    "AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md", "envopt.toml", "__pycache__", "node_modules",
})  # fmt: skip
"""A harness loads its instructions by itself, and `apply` rewrites them."""
UPDATING = "An update goes on in the background."
CODE_SUFFIXES = (
    ".py", ".go", ".rs", ".java", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".c", ".h",
    ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".cs", ".rb", ".php", ".kt", ".swift",
)  # fmt: skip


def is_source_name(name: str) -> bool:
    """iCloud hides the placeholder of a file that is not downloaded."""
    return (not name.startswith((".", "~$")) or name.endswith(".icloud")) and name not in NOT_SOURCES


def name_mark(name: str) -> str:
    """Stands for a name in a folder's listing, so that the catalog holds no ignored file's name."""
    return format(zlib.crc32(os.fsencode(name)), "x")


def source_digest(path: str) -> str:
    """Of a file and its write-ahead log, where a database that is in use keeps its latest rows."""
    digest = hashlib.sha256()
    for part in (path, *_logs(path)):
        with open(part, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def changes(catalog: Catalog, used: Iterable[str], is_live: bool = False) -> dict[str, str]:
    """Each path that differs, as `edited`, `deleted` or `new`. Those in `used` come first.

    `is_live` says that an update will follow, so a touched file that is too much to compare counts as edited.
    """
    behind = set(used)
    built, now = os.stat(catalog.path).st_mtime, time.time()
    found: dict[str, str] = {}
    same_size = []
    for path, size, digest in catalog.all("SELECT path, size, digest FROM _files"):
        try:
            status = os.stat(f"{catalog.root}/{path}")
        except OSError:
            found[path] = "deleted"
            continue
        if status.st_size != size:
            found[path] = "edited"
        elif digest:
            same_size.append((max(status.st_mtime, status.st_ctime), path, size, digest))
    hashed, spare = HASHED_BYTES, SPARE_BYTES
    for touched, path, size, digest in sorted(same_size, reverse=True):
        if path in behind and (size <= hashed or touched >= built or _logs(f"{catalog.root}/{path}")):
            hashed -= size
        elif touched >= built and size <= spare:
            spare -= size
        else:
            if is_live and built <= touched <= now:
                found[path] = "edited"
            continue
        if not _has_digest(f"{catalog.root}/{path}", digest):
            found[path] = "edited"
    found.update(dict.fromkeys(_new(catalog), "new"))
    return dict(sorted(found.items(), key=lambda change: (change[0] not in behind, change[0])))


def code_changes(catalog: Catalog) -> dict[str, str]:
    """Those that can add a definition: to a source file, or by a new folder."""
    return {
        path: change
        for path, change in changes(catalog, ()).items()
        if change != "deleted" and (path.endswith(CODE_SUFFIXES) or _holds_code(f"{catalog.root}/{path}"))
    }


def code_files(root: str, paths: Iterable[str]) -> list[str]:
    """The source files among these paths, and inside those that are folders."""
    found = []
    for path in paths:
        found.append(path)
        for folder, folders, names in os.walk(f"{root}/{path}"):
            folders[:] = filter(is_source_name, folders)
            found += [os.path.relpath(f"{folder}/{name}", root).replace(os.sep, "/") for name in names]
    return [path for path in found if path.endswith(CODE_SUFFIXES) and not os.path.islink(f"{root}/{path}")]


def warning(changed: dict[str, str], is_code: bool, is_updating: bool = False) -> str:
    if not changed:
        return ""
    named = [f"{path} ({change})" for path, change in changed.items()]
    paths = ", ".join(named[:5]) + (f" and {len(named) - 5} more" if len(named) > 5 else "")
    if is_updating:
        return f"STALE: the catalog does not reflect {paths} yet. {UPDATING}"
    if is_code:
        return f"STALE: quoted code is current, but new definitions in {paths} need `envopt refresh`."
    return f"STALE: the catalog does not reflect {paths}. Read such files directly, or run `envopt refresh`."


def _logs(path: str) -> list[str]:
    return [log for log in (f"{path}-wal", f"{path}.wal") if os.path.isfile(log) and not os.path.islink(log)]


def _has_digest(path: str, digest: str) -> bool:
    try:
        return source_digest(path) == digest
    except OSError:
        return False


def _holds_code(folder: str) -> bool:
    return any(name.endswith(CODE_SUFFIXES) for _, _, names in os.walk(folder) for name in names)


def _new(catalog: Catalog) -> list[str]:
    new = []
    for folder, marks in catalog.all("SELECT path, marks FROM _folders"):
        known = set(marks.split())
        try:
            names = os.listdir(f"{catalog.root}/{folder}")
        except OSError:
            continue  # Its files are reported as deleted.
        new += [folder + name for name in names if name_mark(name) not in known and is_source_name(name)]
    return [path for path in new if not _is_ignored(catalog.root, path) and not _is_excluded(catalog, path)]


def _is_excluded(catalog: Catalog, path: str) -> bool:
    """By a pattern in the layer's settings that names just this path."""
    return path in {
        str(line).replace("\\", "").strip("/") for line in stored(catalog.root).get("exclude") or ()
    }


def _is_ignored(root: str, path: str) -> bool:
    """By the plain patterns at the root. Anything harder counts as new, until a refresh has looked."""
    from fnmatch import fnmatchcase

    patterns = []
    for name in (".gitignore", ".envoptignore"):
        if os.path.isfile(f"{root}/{name}"):
            with open(f"{root}/{name}", encoding="utf-8-sig", errors="replace") as file:
                patterns += [line.strip().rstrip("/") for line in file]
    spelled = (path, f"/{path}", os.path.basename(path))
    last = [line for line in patterns if any(fnmatchcase(text, line.lstrip("!")) for text in spelled)][-1:]
    return bool(last) and not last[0].startswith("!")
