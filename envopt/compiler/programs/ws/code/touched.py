"""Which files were changed, and which tests can reach a change, going by the names that they use."""

from __future__ import annotations

import os
import posixpath
import re
import subprocess
from difflib import SequenceMatcher
from typing import Iterator

from .index import IDENTIFIER, Index, is_test, source_text
from .runners import is_collected
from .symbol import Symbol

_RUNNABLE = re.compile(
    r"(^|/)(test[^/]*|[^/]*_test)\.py$|_test\.go$|\.rs$"
    r"|(^|/)(Test[^/]*|[^/]*Tests?)\.(java|kt|cs|php|swift)$|(^|/)(test_[^/]*|[^/]*_(test|spec))\.(rb|c|cc|cpp)$"
    r"|(\.(test|spec)|(^|/)(tests?|__tests__)/.*)\.[cm]?[jt]sx?$"
)
_IMPORT = re.compile(r"\b(import|export|use) |^\s*\w+ as \w+,?$")
_WHOLE_MODULE = re.compile(r"""\b(\w+)(?: = require\(| from )['"][^'"]*/(\w+)(?:\.\w+)?['"]""")
_DEFINED = re.compile(r"\b(?:def|class|func|function|fn|fun|struct|type) +(\w+)|^(\w+) *[:=]")
_NO_CODE = re.compile(r"\s*($|# |//|/?\*)")
_UNNAMED = ("default", "exports")
"""JavaScript's, for what is imported by its file's name."""
_SKIPPED = (".envopt", "node_modules", "__pycache__", "target", "build", "dist", "venv")


def changed_files(index: Index) -> dict[str, list[list[str]]]:
    """Each with its earlier versions: the map's, and Git's where the branch began, or else a commit ago."""
    known = index.paths()
    suffixes = tuple({posixpath.splitext(path)[1] for path in known})
    paths = {*known}
    for folder in {posixpath.dirname(path) for path in known} | {"", "tests", "test"}:
        names = os.listdir(f"{index.root}/{folder}") if os.path.isdir(f"{index.root}/{folder}") else []
        paths |= {posixpath.join(folder, name) for name in names if name.endswith(suffixes)}
    found = {path: [old] for path in paths if (old := index.mapped_lines(path)) != index.lines(path)}
    starts = (
        _git(index.root, "merge-base", "HEAD", other).strip() for other in ("@{upstream}", "origin/HEAD")
    )
    for base in (next(filter(None, starts), "HEAD"), "HEAD~"):
        listed = _git(index.root, "diff", "-z", "--name-only", "--no-renames", "--relative", base)
        listed += _git(index.root, "ls-files", "-z", "--others", "--exclude-standard")
        for path in listed.split("\0"):
            if path.endswith(suffixes) and not set(path.split("/")).intersection(_SKIPPED):
                found.setdefault(path, []).append(_git(index.root, "show", f"{base}:./{path}").split("\n"))
        if found:
            break
    return found


def touched_tests(index: Index, changed: dict[str, list[list[str]]]) -> list[str]:
    """The nearest first. Rust keeps tests beside the code, so a changed file of Rust counts as one."""
    tests, everything = sorted(changed), all_tests(index)
    for path in sorted(changed):
        folder, stem = posixpath.dirname(path), _stem(path)
        shared = path.endswith((".go", "conftest.py"))
        tests.extend(
            test
            for test in everything
            if stem in re.split(r"[._-]|Tests?$", _stem(test))
            or _stem(test) in (f"test_{stem}", f"{stem}_test")
            or (shared and posixpath.dirname(test) == folder)
            or (path.endswith("conftest.py") and test.startswith(folder))
        )
    names = [name for path in changed for old in changed[path] for name in _changed_names(index, path, old)]
    collected = set(everything)
    for name in _reaching(index, names):
        tests += sorted(collected.intersection(index.files_using(name)))
    return [path for path in dict.fromkeys(tests) if is_runnable(path) and index.lines(path)]


def all_tests(index: Index) -> list[str]:
    return [path for path in index.paths() if is_runnable(path) and is_collected(index.root, path)]


def is_runnable(path: str) -> bool:
    return bool(_RUNNABLE.search(path)) and (is_test(path) or path.endswith(".rs"))


def _changed_names(index: Index, path: str, old: list[str]) -> Iterator[str]:
    """The names by which other code meets the changes to a file."""
    if not any(old) and is_test(path) and is_runnable(path):
        return  # A new or named file of tests stands for itself, whatever names it shares with others.
    new, symbols = index.lines(path), index.current(path)
    known = set(IDENTIFIER.findall("\n".join(old)))

    def name_of(symbol: Symbol) -> str:
        is_new = symbol.name not in known and not symbol.name.startswith("__")
        name = symbol.name if is_new and symbol.kind == "function" else symbol.owner or symbol.name
        return _stem(path) if name in ("", *_UNNAMED) else name

    if not any(old) or not any(new):
        yield _stem(path)
    for tag, start, stop, new_start, new_stop in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        numbers = [at + 1 for at in range(new_start, new_stop) if not _NO_CODE.match(new[at])]
        removed = [line for line in old[start:stop] if not _NO_CODE.match(line)]
        if removed and not numbers:
            numbers = [new_start, new_start + 1]
        loose = (
            [*removed] if not any(one.first <= at <= one.last for one in symbols for at in numbers) else []
        )
        for number in numbers:
            around = [one for one in symbols if one.first <= number <= one.last]
            yield from map(name_of, around[-1:])
            loose += [] if around else new[number - 1 : number]
        defined = {"".join(match) for line in removed + loose for match in _DEFINED.findall(line)}
        yield from defined - {one.name for one in symbols if one.owner}
        # Code outside every symbol, such as an import, may matter to all. A mere new import does not.
        if not defined and any(line.strip() and (removed or not _IMPORT.search(line)) for line in loose):
            yield from (_stem(path), *map(name_of, symbols))


def _reaching(index: Index, pending: list[str]) -> Iterator[str]:
    """These names, then the top-level names of whatever uses one of them, then those of their users."""
    names: set[str] = set()
    aliases = _aliases(index) if pending else {}
    for name in pending:
        if name not in names and re.fullmatch(r"\w+", name):
            names.add(name)
            yield name
            pending += aliases.get(name, ())
            users = index.symbols("id IN (SELECT rowid FROM uses(?))", f'"{name}"').values()
            pending += [
                one.owner or one.name
                for one in users
                if one.path.endswith(".rs") or not is_runnable(one.path)
            ]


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


def _git(root: str, *arguments: str) -> str:
    """Empty where there is no Git, repository or such commit."""
    try:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else source_text(done.stdout)
