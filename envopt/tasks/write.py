"""Writing a task file."""

from collections.abc import Sequence
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.files import write_atomically
from envopt.core.values import Value
from envopt.tasks.task import Task


class Written(Value):
    file: str
    tasks: tuple[Task, ...]
    left_out: tuple[str, ...] = ()
    """Why each one that was found or made is not among them."""
    spent_usd: float = 0.0
    ref: str | None = None
    """The commit that their patches apply to."""


def require_new(path: str | Path, flag: str = "--out") -> Path:
    if Path(path).exists():
        raise BadInput(f"{path} exists: {flag} must be a new file")
    if Path(path).suffix != ".jsonl":
        raise BadInput(f"{path}: tasks are written as JSON lines, so end {flag} with .jsonl")
    return Path(path)


def write_tasks(
    path: Path, tasks: Sequence[Task], left_out: Sequence[str] = (), spent_usd: float = 0
) -> Written:
    write_atomically(path, "".join(task.model_dump_json(exclude_defaults=True) + "\n" for task in tasks))
    return Written(file=str(path), tasks=tuple(tasks), left_out=tuple(left_out), spent_usd=spent_usd)
