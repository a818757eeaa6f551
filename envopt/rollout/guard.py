"""Undoing, before a check, what an agent did to the tests and to the way that they run."""

import shutil
import stat
from pathlib import Path, PurePosixPath

from envopt.sandbox.base import Tree
from envopt.sandbox.trees import Listing, merge
from envopt.tasks import protected
from envopt.tasks.task import Task
from envopt.workspace.layer import LayerConfig
from envopt.workspace.patterns import Patterns

SETTINGS_BYTES = 1 << 20


def restoring_tree(task: Task, given: tuple[Tree, ...], changes: Tree, folder: Path) -> Tree:
    """What to lay over an agent's changes, so that protected files are as they were `given`."""
    before, after = _files(given), _files((*given, changes))
    changed = [path for path in before.keys() | after.keys() if _root(before, path) != _root(after, path)]
    patterns = Patterns(task.protect or ())
    folder.mkdir()
    deleted = []
    for path in sorted(changed):
        if not (_is_protected(task, path, before, after) if task.protect is None else patterns.covers(path)):
            continue
        if path in before:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(before[path][0] / path, folder / path, follow_symlinks=False)
        else:
            deleted.append(path)
    return Tree(folder, tuple(deleted))


def without_derived(changes: Tree, config: LayerConfig) -> Tree:
    """What a layer's build wrote is no part of the agent's work."""
    for path in config.derived_among(_files((changes,))) if config.derived else ():
        (changes.path / path).unlink()
    return changes


def guards(task: Task) -> bool:
    """Whether files are protected. Without `protect`, only if the task has files or changes of its own."""
    if task.protect is not None:
        return bool(task.protect)
    # Any other task may be about the tests themselves.
    return not task.harbor and bool(task.alters_workspace or task.check_files)


def _is_protected(task: Task, path: str, before: Listing, after: Listing) -> bool:
    if path in task.evidence:
        return False
    if PurePosixPath(path).name in protected.SETTINGS_FILES:
        old, new = (protected.runner_settings(path, _content(files, path)) for files in (before, after))
        return old != new or (path in after and not stat.S_ISREG(after[path][1].st_mode))
    if path in before:
        return protected.steers_tests(path) or protected.is_test(path)
    top = path.partition("/")[0]
    if protected.shadows_runner(path) and (top == path or f"{top}/__init__.py" not in before):
        return path == top or path == f"{top}/__init__.py"
    has_hidden_tests = bool(task.patch) or any(map(protected.is_test, task.check_files))
    return protected.steers_tests(path) or (has_hidden_tests and protected.is_test(path))


def _files(trees: tuple[Tree, ...]) -> Listing:
    return {path: found for path, found in merge(trees).items() if not stat.S_ISDIR(found[1].st_mode)}


def _root(files: Listing, path: str) -> Path | None:
    return files[path][0] if path in files else None


def _content(files: Listing, path: str) -> bytes:
    """A link is not followed: it may point anywhere on the host."""
    if path not in files or not stat.S_ISREG(files[path][1].st_mode):
        return b""
    with (files[path][0] / path).open("rb") as file:
        return file.read(SETTINGS_BYTES)
