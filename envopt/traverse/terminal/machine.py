"""The sandbox of a Harbor task: how it is set up, and how it is graded."""

import asyncio
import shutil
from abc import ABC, abstractmethod
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.files import remove_path
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Description, Mount, Sandbox, Tree
from envopt.tasks.dockerfile import stage
from envopt.tasks.harbor import (
    REWARDS,
    SOLUTION,
    TESTS,
    HarborTask,
)
from envopt.tasks.harbor_folder import in_own_image, uploads
from envopt.tasks.harbor_image import give_solution, grade_in_image, open_in_image
from envopt.tasks.harbor_tests import Tested, run_tests
from envopt.traverse.contract import Setting
from envopt.workspace.paths import is_under


class Machine(ABC):
    sandbox: Sandbox

    def __init__(self, task: HarborTask, setting: Setting) -> None:
        self.task = task
        self._setting = setting
        self._resources = AsyncExitStack()

    @abstractmethod
    async def start(self, with_solution: bool = False) -> None: ...

    @abstractmethod
    async def test(self, keep_running: bool) -> Tested: ...

    async def stop(self) -> None:
        await self._resources.aclose()


class ImageMachine(Machine):
    """The task in its own image."""

    async def start(self, with_solution: bool = False) -> None:
        self._harbor = await asyncio.to_thread(in_own_image, self.task)
        (workspace := self._setting.scratch / "workspace").mkdir()
        trees = tuple(Tree(folder) for folder in (workspace, uploads(self.task)) if folder)
        description = Description(
            self._setting.sandbox, trees, env=self._harbor.env, hidden=self._setting.hidden
        )
        self.sandbox = await self._resources.enter_async_context(open_in_image(self._harbor, description))
        if with_solution:
            await give_solution(self.sandbox, self._harbor)

    async def test(self, keep_running: bool) -> Tested:
        return await grade_in_image(self.sandbox, self._harbor, keep_running)


class PlainMachine(Machine):
    """The task's Dockerfile, followed on the sandbox's own system."""

    async def start(self, with_solution: bool = False) -> None:
        task, self._root = self.task, self._setting.scratch / "root"
        for folder in (task.workdir, REWARDS, TESTS):
            self._host(folder).mkdir(parents=True, exist_ok=True)
        stage(task.recipe, task.folder / "environment", self._root)
        if with_solution:
            shutil.copytree(task.folder / "solution", self._host(SOLUTION), dirs_exist_ok=True)
        self.sandbox = await self._resources.enter_async_context(open_sandbox(self._description()))
        if not self.sandbox.isolated:
            raise BadInput("it uses absolute paths, so it needs bubblewrap or Docker")
        for command in task.recipe.commands:
            result = await self.sandbox.exec(command, timeout=task.build_seconds)
            if result.exit_code:
                raise BadInput(f"`{command.splitlines()[-1]}` failed with {result.stderr[-300:].strip()!r}")

    async def test(self, keep_running: bool) -> Tested:
        """The caller has ended the processes that are not to be kept."""
        task, sandbox = self.task, self.sandbox
        if task.separate_verifier:
            changes = await sandbox.changes(self._setting.scratch / "changes")
            await self._resources.aclose()
            first = sandbox.description
            fresh = open_sandbox(replace(first, trees=(*first.trees, changes)))
            sandbox = await self._resources.enter_async_context(fresh)
        for folder in (REWARDS, TESTS):
            _empty(self._host(folder))
        shutil.copytree(task.folder / "tests", self._host(TESTS), dirs_exist_ok=True)
        return await run_tests(sandbox, task.verifier_seconds, task.verifier_env, self._host(REWARDS))

    def _host(self, path: str) -> Path:
        return self._root / path.lstrip("/")

    def _description(self) -> Description:
        task, setting = self.task, self._setting
        # The agent cannot write in /tests, and cannot swap the mounted reward folder for a link.
        mounts = [Mount(self._host(TESTS), TESTS), Mount(self._host(REWARDS), REWARDS, writable=True)]
        mounts += [Mount(self._host(path), path, writable=True) for path in self._outside_workdir("/")]
        return Description(
            setting.sandbox,
            trees=(Tree(self._host(task.workdir)),),
            mounts=tuple(mounts),
            env=task.env,
            hidden=setting.hidden,
            workdir=task.workdir,
        )

    def _outside_workdir(self, folder: str) -> list[str]:
        """What the recipe copied elsewhere, as few paths as will do."""
        paths = []
        for child in sorted(self._host(folder).iterdir()):
            path = f"{folder.rstrip('/')}/{child.name}"
            if path in (self.task.workdir, TESTS) or child.is_symlink():
                continue
            shared = is_under(self.task.workdir, path.rstrip("/")) or path in ("/home", "/root")
            paths += self._outside_workdir(path) if shared else [path]
        return paths


def _empty(folder: Path) -> None:
    """In place, because the folder is mounted."""
    folder.chmod(0o755)
    for child in folder.iterdir():
        remove_path(child)
