"""Where a task's sandboxes have their files. Only a Harbor task has a layout of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from envopt.core.display import shorten
from envopt.core.errors import NoVerdict
from envopt.core.values import Verdict
from envopt.sandbox.base import Mount, Result
from envopt.tasks.harbor import REWARDS, TESTS, NoReward, main_reward, read_rewards
from envopt.tasks.task import Harbor, Task, write_files

_SHARED = ("/home", "/home/agent", "/root", "/tmp", "/opt", "/logs")
"""Folders that already hold files in a sandbox, so a mount must not cover them."""


@dataclass(frozen=True)
class TaskLayout:
    workdir: str = "/workspace"
    env: Mapping[str, str] = field(default_factory=dict)
    mounts: tuple[Mount, ...] = ()
    """The setup, the agent and the check write to the same ones."""

    @classmethod
    def of(cls, task: Task, scratch: Path) -> "TaskLayout":
        if not (harbor := task.harbor):
            return cls()
        root = scratch / "outside"
        write_files(harbor.outside, root)
        targets = sorted({_mount_point(f"/{path}", harbor.workdir) for path in harbor.outside})
        return cls(harbor.workdir, harbor.env, tuple(Mount(root / path[1:], path, True) for path in targets))

    def fields(self, *mounts: Mount, **env: str) -> dict[str, Any]:
        """Of a sandbox's description."""
        return {"workdir": self.workdir, "env": {**self.env, **env}, "mounts": (*self.mounts, *mounts)}


def verifier_mounts(harbor: Harbor, scratch: Path) -> tuple[Mount, ...]:
    """The folder for rewards is new, so nothing that the agent wrote can be in it."""
    write_files(harbor.tests, scratch / "tests")
    (scratch / "rewards").mkdir()
    return Mount(scratch / "tests", TESTS, writable=True), Mount(scratch / "rewards", REWARDS, writable=True)


def verdict_by_reward(scratch: Path, result: Result) -> Verdict:
    """As in Harbor, a missing or broken reward is an error and not a zero."""
    try:
        if result.timed_out:
            raise NoReward("the tests ran out of time")
        reward = main_reward(read_rewards(scratch / "rewards"))
    except NoReward as error:
        raise NoVerdict(
            f"{error}: {shorten((result.stdout + result.stderr)[-300:], 300)}".rstrip(": ")
        ) from error
    return Verdict(passed=reward >= 1, detail=f"reward {reward:g}")


def _mount_point(path: str, workdir: str) -> str:
    """The highest folder above a file that can be the task's alone, or else the file."""
    folders = (str(folder) for folder in reversed(Path(path).parents[:-1]))
    return next((one for one in folders if one not in _SHARED and not workdir.startswith(f"{one}/")), path)
