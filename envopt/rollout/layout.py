"""Where a task's sandboxes have their files. Only a Harbor task has a layout of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from envopt.sandbox.base import Mount
from envopt.tasks.task import Task, write_files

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


def _mount_point(path: str, workdir: str) -> str:
    """The highest folder above a file that can be the task's alone, or else the file."""
    folders = (str(folder) for folder in reversed(Path(path).parents[:-1]))
    return next((one for one in folders if one not in _SHARED and not workdir.startswith(f"{one}/")), path)
