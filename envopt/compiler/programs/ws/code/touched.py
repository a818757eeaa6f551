"""Which files were changed, and which tests can reach a change, going by the names that they use."""

from __future__ import annotations

import os
import posixpath
import re
import subprocess

from .index import Index, is_test

_RUNNABLE = re.compile(
    r"(^|/)(test[^/]*|[^/]*_test)\.py$|_test\.go$|(^|/)(Test[^/]*|[^/]*Tests?)\.java$|\.rs$"
    r"|(\.(test|spec)|(^|/)(tests?|__tests__)/.*)\.[cm]?[jt]sx?$"
)
_IMPORT = re.compile(r"\b(import|export|use) |^\s*\w+ as \w+,?$")
_WHOLE_MODULE = re.compile(r"""\b(\w+)(?: = require\(| from )['"][^'"]*/(\w+)(?:\.\w+)?['"]""")
_UNNAMED = ("default", "exports")
"""JavaScript's, for what is imported by its file's name."""
_SKIPPED = ("node_modules", "__pycache__", "target", "build", "dist", "venv")


def changed_files(index: Index) -> list[str]:
    """Those that differ from the map or from Git's last commit, and new source files beside known ones."""
    known = index.paths()
    suffixes = tuple({posixpath.splitext(path)[1] for path in known})
    found = {path for path in known if index.edits(path)} | set(_uncommitted(index.root))
    for folder in {posixpath.dirname(path) for path in known} | {"", "tests", "test"}:
        names = os.listdir(f"{index.root}/{folder}") if os.path.isdir(f"{index.root}/{folder}") else []
        found |= {posixpath.join(folder, name) for name in names if name.endswith(suffixes)}.difference(known)
    return sorted(path for path in found if not path.startswith(".envopt/") and path.endswith(suffixes))


def touched_tests(index: Index, changed: list[str]) -> list[str]:
    """Rust keeps tests beside the code, so a changed file of Rust counts as one."""
    tests = set(changed)
    for name in _reaching_names(index, changed):
        sql = "SELECT path FROM files WHERE rowid IN (SELECT rowid FROM file_uses(?))"
        tests.update(path for (path,) in index.all(sql, f'"{name}"'))
    everything = all_tests(index)
    for path in changed:
        folder, stem = posixpath.dirname(path), _stem(path)
        shared = path.endswith((".go", "conftest.py"))
        tests.update(
            test
            for test in everything
            if stem in re.split(r"[._-]|Tests?$", _stem(test))
            or _stem(test) in (f"test_{stem}", f"{stem}_test")
            or (shared and posixpath.dirname(test) == folder)
            or (path.endswith("conftest.py") and test.startswith(folder))
        )
    return sorted(path for path in tests if is_runnable(path) and index.lines(path))


def all_tests(index: Index) -> list[str]:
    return [path for path in index.paths() if is_runnable(path)]


def is_runnable(path: str) -> bool:
    return bool(_RUNNABLE.search(path)) and (is_test(path) or path.endswith(".rs"))


def _reaching_names(index: Index, changed: list[str]) -> set[str]:
    """The changed top-level names, and those of whatever uses one of them, directly or not."""
    pending = []
    for path in changed:
        symbols = list(index.symbols("path = ?", path).values())
        edits = index.edits(path)
        hits = [
            [one for one in symbols if one.first <= stop and start <= one.last] for start, stop, _ in edits
        ]
        if edits and all(hits) and all(one.name for hit in hits for one in hit):
            symbols = [one for hit in hits for one in hit]
        else:
            pending.append(_stem(path))
        pending += [_stem(path) if one.name in _UNNAMED else one.owner or one.name for one in symbols]
    names: set[str] = set()
    aliases = _aliases(index) if pending else {}
    while pending:
        name = pending.pop()
        if name not in names and re.fullmatch(r"\w+", name):
            names.add(name)
            pending += aliases.get(name, ())
            users = index.symbols("rowid IN (SELECT rowid FROM uses(?))", f'"{name}"').values()
            pending += [
                one.owner or one.name
                for one in users
                if one.path.endswith(".rs") or not is_runnable(one.path)
            ]
    return names


def _aliases(index: Index) -> dict[str, set[str]]:
    """The other names that imports give to each definition or module."""
    aliases: dict[str, set[str]] = {}
    for line in (line for path in index.paths() if not is_test(path) for line in index.lines(path)):
        pairs = re.findall(r"(\w+) as (\w+)", line) if " as " in line and _IMPORT.search(line) else []
        pairs += [(module, alias) for alias, module in _WHOLE_MODULE.findall(line)] if "./" in line else []
        for name, alias in pairs:
            aliases.setdefault(name, set()).add(alias)
    return aliases


def _stem(path: str) -> str:
    """A package's main file goes by the package's name."""
    folder, name = posixpath.split(path)
    stem = posixpath.splitext(name)[0]
    return posixpath.basename(folder) or stem if stem in ("__init__", "index", "mod", "lib") else stem


def _uncommitted(root: str) -> list[str]:
    command = ["git", "ls-files", "-z", "--modified", "--others", "--exclude-standard"]
    try:
        outputs = [
            subprocess.run(one, cwd=root, capture_output=True, timeout=30).stdout
            for one in (command, ["git", "diff", "-z", "--name-only", "--relative", "--cached"])
        ]
    except (OSError, subprocess.TimeoutExpired):
        return []
    paths = os.fsdecode(b"".join(outputs)).split("\0")
    return [path for path in paths if path and not set(path.split("/")).intersection(_SKIPPED)]
