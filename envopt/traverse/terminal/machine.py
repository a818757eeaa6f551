"""The sandbox of a Harbor task: how it is set up, and how it is graded."""

import asyncio
import shutil
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.files import remove_path
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Description, Mount, Sandbox, Tree
from envopt.tasks.dockerfile import stage
from envopt.tasks.harbor import REWARDS, TEST_COMMAND, TESTS, HarborTask, NoReward, main_reward, read_rewards
from envopt.traverse.contract import Score, Setting
from envopt.traverse.terminal.image import in_own_image

SYSTEM_FOLDERS = ("bin", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "usr")
"""These are the sandbox's own, and read-only."""
_USE_IMAGES = "write terminal:FOLDER,images to run it with Docker"


def require_runnable(task: HarborTask) -> None:
    """Raises BadInput if the task needs more than a sandbox can set up."""
    targets = [copy.target for copy in task.recipe.copies if not _within(copy.target, task.workdir)]
    system = [f"COPY to {target}" for target in targets if target.split("/")[1] in SYSTEM_FOLDERS]
    if needs := task.recipe.needs_engine or next(iter(system), ""):
        raise BadInput(f"the task {task.name} has `{needs}`, which needs its image: {_USE_IMAGES}")


class Machine:
    sandbox: Sandbox

    def __init__(self, task: HarborTask, setting: Setting) -> None:
        self.task = task
        self._setting = setting
        self._root = setting.scratch / "root"
        self._resources = AsyncExitStack()

    async def start(self) -> None:
        if self._setting.options.images:
            self.task = await asyncio.to_thread(in_own_image, self.task, self._root)
            own = self._setting.sandbox.model_copy(update={"backend": "docker", "image": self.task.image})
            self._setting = replace(self._setting, sandbox=own)
        task = self.task
        for folder in (task.workdir, REWARDS, TESTS):
            self._host(folder).mkdir(parents=True, exist_ok=True)
        stage(task.recipe, task.folder / "environment", self._root)
        self.sandbox = await self._resources.enter_async_context(open_sandbox(self._description()))
        if not self.sandbox.isolated:
            raise BadInput("a terminal task uses absolute paths, so it needs bubblewrap or Docker")
        for command in task.recipe.commands:
            result = await self.sandbox.exec(command, timeout=task.build_seconds)
            if result.exit_code:
                raise BadInput(
                    f"the task {task.name} could not be set up: `{command.splitlines()[-1]}` failed with "
                    f"{result.stderr[-300:].strip()!r}. If it needs root or the network, {_USE_IMAGES}"
                )

    async def grade(self) -> Score:
        """Run the task's tests. As in Terminal-Bench, tests that leave no reward give zero."""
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
        result = await sandbox.exec(TEST_COMMAND, timeout=task.verifier_seconds, env=task.verifier_env)
        output = (result.stdout + result.stderr)[-2000:]
        try:
            if result.timed_out:
                raise NoReward(f"the tests took more than {task.verifier_seconds:g} seconds")
            rewards = read_rewards(self._host(REWARDS))
        except NoReward as error:
            return Score(False, 0.0, {"no_reward": str(error), "test_output": output})
        reward = main_reward(rewards)
        return Score(reward >= 1, reward, {"rewards": rewards, "test_output": output})

    async def stop(self) -> None:
        await self._resources.aclose()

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
            shared = _within(self.task.workdir, path) or path in ("/home", "/root")
            paths += self._outside_workdir(path) if shared else [path]
        return paths


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _empty(folder: Path) -> None:
    """In place, because the folder is mounted."""
    folder.chmod(0o755)
    for child in folder.iterdir():
        remove_path(child)
