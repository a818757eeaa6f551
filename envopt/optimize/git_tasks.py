"""Tasks from a repository's past fixes, with tests that fail before the fix and pass after it."""

import asyncio
import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Unpack

from envopt.agents.settings import Settings
from envopt.compiler.programs.ws.code.index import is_test
from envopt.compiler.programs.ws.code.runners import commands
from envopt.compiler.programs.ws.code.touched import is_runnable
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.core.concurrency import run_to_completion
from envopt.core.display import shorten
from envopt.core.errors import BadInput
from envopt.core.flags import takes
from envopt.core.keywords import GitKeywords
from envopt.core.scratch import temporary_folder
from envopt.optimize.flags import GitFlags
from envopt.rollout.patching import own_trees
from envopt.rollout.project import make_importable
from envopt.sandbox.backends import choose_backend, open_sandbox
from envopt.sandbox.base import Description, Result, Tree
from envopt.store.blobs import Blobs
from envopt.tasks.attachments import as_content
from envopt.tasks.swe import applying
from envopt.tasks.task import Task, write_files
from envopt.tasks.write import Written, require_new, write_tasks
from envopt.workspace.git import at_ref, diff, git, history_folders, resolve_ref
from envopt.workspace.manifest import materialize
from envopt.workspace.paths import require_folder
from envopt.workspace.selection import Selection, is_selected, outside_of, require_scopes
from envopt.workspace.snapshot import take_snapshot

MOST_COMMITS = 2000
MOST_SOURCE_FILES = 10
"""A commit that changes more is a rewrite, not a fix."""
TRIES_A_TASK = 4

_TRAILER = re.compile(r"(?<=\n)([A-Z][a-z]+(-[A-Za-z]+)+: .*|\(cherry picked from .*)")
_FAILED = re.compile(r"^(?:FAILED|ERROR) (\S+::[^\s\[]+)", re.MULTILINE)


class GitOptions(GitFlags, Settings):
    """The options of `import_fixes`."""


class Fix(NamedTuple):
    commit: str
    message: str
    sources: list[str]
    """The files that it edits."""
    tests: list[str]
    """With their helpers and data."""

    @property
    def runnable(self) -> list[str]:
        return [path for path in self.tests if is_runnable(path)] or self.tests


class Unconfirmed(Exception):
    """The tests do not tell the fix from the fault."""


@takes(GitOptions)
def import_fixes(
    repository: str | Path,
    out: str | Path,
    *,
    progress: Callable[[str], None] | None = None,
    **options: Unpack[GitKeywords],
) -> Written:
    """Write tasks from past fixes. A task's patch leads from `ref` to just before its fix.

    `progress` is given a line of text now and then.
    """
    chosen, root, file = (
        GitOptions.parse(**options),
        require_folder(repository, "repository"),
        require_new(out),
    )
    if not history_folders(root):
        raise BadInput(f"{repository} is in no Git repository")
    if choose_backend(chosen.sandbox_settings()) == "copy" and not chosen.allow_unisolated:
        raise BadInput(
            "confirming the tests runs the repository's code, which needs an isolating sandbox: "
            "`envopt doctor` says how to get one, or give --allow-unisolated"
        )
    head, selection = resolve_ref(root, chosen.ref), Selection(exclude=outside_of(chosen.scope))
    with temporary_folder() as scratch, at_ref(root, head) as files:
        require_scopes(files, chosen.scope)
        blobs = Blobs(scratch)
        history = _History(
            root, head, materialize(blobs, take_snapshot(files, blobs, selection)), selection, chosen
        )
        tasks, left_out = run_to_completion(history.tasks(progress))
    if not tasks:
        why = f"; the latest was left out, {left_out[0]}" if left_out else " that changes both code and tests"
        raise BadInput(
            f"found no past fix in {repository}{why}"
            + ". Give the tests what they need with --tool, or their command with --check" * bool(left_out)
        )
    return write_tasks(file, tasks, left_out).model_copy(update={"ref": head})


@dataclass
class _History:
    root: Path
    head: str
    snapshot: Path
    selection: Selection
    options: GitOptions

    async def tasks(self, progress: Callable[[str], None] | None) -> tuple[list[Task], list[str]]:
        tasks: list[Task] = []
        left_out: list[str] = []
        fixes = list(islice(filter(self._is_small, self._fixes()), TRIES_A_TASK * self.options.count))
        while fixes and (room := min(self.options.jobs, self.options.count - len(tasks))):
            if progress:
                progress(f"Running past fixes' tests: {len(tasks)} confirmed, {len(left_out)} left out")
            batch, fixes = fixes[:room], fixes[room:]
            found = await asyncio.gather(*map(self._try, batch))
            tasks += [one for one in found if isinstance(one, Task)]
            left_out += [one for one in found if isinstance(one, str)]
        return tasks, left_out

    def _fixes(self) -> Iterator[Fix]:
        shown = (
            "-z",
            "--name-status",
            "--no-renames",
            "--relative",
            "--no-show-signature",
            "--format=%x01%H%x02%B%x02",
        )
        log = git(
            self.root,
            "log",
            "--min-parents=1",
            "--no-merges",
            f"-{MOST_COMMITS}",
            *shown,
            self.head,
            "--",
            ".",
        )
        for commit, message, files in re.findall(
            r"\x01(\w+)\x02(.*?)\x02([^\x01]*)", os.fsdecode(log), re.DOTALL
        ):
            changes = [
                (how, path) for how, path in re.findall(r"([AM])\0([^\0]+)\0", files) if self._takes(path)
            ]
            tests = [path for _, path in changes if is_test(path)]
            sources = [
                path
                for how, path in changes
                if how == "M" and path.endswith((*CODE_SUFFIXES, ".sql")) and path not in tests
            ]
            text = _TRAILER.sub("", message).strip().encode(errors="replace").decode()
            if (
                text
                and 0 < len(sources) <= MOST_SOURCE_FILES
                and tests
                and (self.options.check or any(map(is_runnable, tests)))
            ):
                yield Fix(commit, text, sources, tests)

    def _is_small(self, fix: Fix) -> bool:
        """Lines count where they are added or removed, in new source files too."""
        if self.options.max_lines is None:
            return True
        counts = git(
            self.root, "diff", "--numstat", "-z", "--no-renames", f"{fix.commit}^", fix.commit, "--", "."
        )
        return self.options.max_lines >= sum(
            int(added) + int(removed)
            for added, removed, path in re.findall(r"(\d+)\t(\d+)\t([^\0]+)", os.fsdecode(counts))
            if path.endswith((*CODE_SUFFIXES, ".sql")) and not is_test(path)
        )

    def _takes(self, path: str) -> bool:
        return is_selected(self.snapshot, path, self.selection)

    async def _try(self, fix: Fix) -> Task | str:
        """The task, or why there is none."""
        try:
            return await self._confirmed(fix)
        except (Unconfirmed, BadInput) as error:
            return f"{fix.commit[:10]} ({shorten(fix.message, 50)}): {error}"

    def _task(self, fix: Fix, runs: list[str]) -> Task:
        prompt, shown = f"Change the code so that this holds:\n\n{fix.message}", []
        if self.options.show_tests:
            prompt, shown = (
                f"{prompt}\n\nThe tests for it are already in {', '.join(fix.runnable)}.",
                fix.tests,
            )
        patch = diff(
            self.root, self.head, f"{fix.commit}^", lambda path: self._takes(path) and path not in shown
        )
        if shown:
            patch += diff(self.root, self.head, fix.commit, shown.__contains__)
        return Task(
            id=f"fix-{fix.commit[:10]}",
            prompt=prompt,
            patch=as_content(patch) or None,
            check=" && ".join(f"({run})" for run in runs) if len(runs) > 1 else runs[0],
            check_files={
                path: as_content(git(self.root, "cat-file", "blob", f"{fix.commit}:./{path}"))
                for path in fix.tests
            },
            evidence=tuple(fix.sources),
            solution=self._solution(fix),
        )

    async def _confirmed(self, fix: Fix) -> Task:
        runs = commands(str(self.snapshot), fix.runnable, self.options.check or "")
        task = self._task(fix, runs)
        fixed = {"patch": as_content(diff(self.root, self.head, fix.commit, self._takes)) or None}
        after = await self._run(task.model_copy(update=fixed))
        if (
            after.exit_code
            and len(runs) == 1
            and not self.options.check
            and (failed := _FAILED.findall(after.stdout))
        ):
            # Tests that fail with the fix too want something that the sandbox lacks.
            skipped = "".join(f" --deselect {shlex.quote(name)}" for name in dict.fromkeys(failed))
            task = task.model_copy(update={"check": f"{task.check}{skipped}"})
            after = await self._run(task.model_copy(update=fixed))
        if after.exit_code:
            raise Unconfirmed(f"with the fix, its tests {after.describe_failure()}")
        if not (await self._run(task)).exit_code:
            raise Unconfirmed("its tests pass without the fix")
        return task

    def _solution(self, fix: Fix) -> str | None:
        def takes(path: str) -> bool:
            return self._takes(path) and path not in fix.tests

        patch = as_content(diff(self.root, f"{fix.commit}^", fix.commit, takes))
        return applying(patch) if isinstance(patch, str) else None

    async def _run(self, task: Task) -> Result:
        with temporary_folder() as folder:
            hidden = folder / "check"
            write_files(task.check_files, hidden)
            trees = (Tree(self.snapshot), *own_trees(task, self.snapshot, folder), Tree(hidden))
            async with open_sandbox(Description(self.options.sandbox_settings(), trees)) as sandbox:
                make_importable(sandbox)
                return await sandbox.exec(task.check or "", timeout=self.options.timeout)
