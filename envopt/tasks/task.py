"""A task: a prompt and, out of every agent's sight, how to verify it."""

import base64
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from envopt.core.values import Value
from envopt.workspace.layer import InnerPath
from envopt.workspace.manifest import MTIME

Split = Literal["train", "validation", "test"]
Scalar = bool | int | float | str
Answer = Scalar | tuple[Scalar, ...]


def _check_base64(text: str) -> str:
    base64.b64decode(text, validate=True)
    return text


class EncodedFile(Value):
    """Content that plain text cannot carry."""

    base64: Annotated[str, AfterValidator(_check_base64)]
    executable: bool = False

    @classmethod
    def of(cls, data: bytes, executable: bool = False) -> Self:
        return cls(base64=base64.b64encode(data).decode(), executable=executable)


Files = dict[InnerPath, str | EncodedFile]


class Task(Value):
    id: str = Field(min_length=1)
    prompt: str = Field(min_length=1)
    answer: Answer | None = None
    tolerance: float | None = Field(default=None, ge=0)
    """How far a number may be from the answer."""
    check: str | None = None
    """A command that exits 0 on the workspace as a successful agent leaves it."""
    rubric: str | None = None
    evidence: tuple[InnerPath, ...] = ()
    """The workspace's files that the answer comes from."""
    files: Files = Field(default_factory=dict)
    """Laid over the workspace before the agent starts."""
    check_files: Files = Field(default_factory=dict)
    """Laid over the workspace only in the sandbox of `check`."""
    setup: str | None = None
    """A command that runs before the agent starts."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds for the agent, in place of the run's limit."""
    group: str | None = None
    """Tasks of one group stay in one split."""
    split: Split | None = None


def write_files(files: Mapping[str, str | EncodedFile], folder: Path) -> None:
    """Write a task's `files` or `check_files` into a new folder, with a materialized tree's mtime."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_bytes(content.encode())
            executable = content.startswith("#!")
        else:
            path.write_bytes(base64.b64decode(content.base64))
            executable = content.executable
        path.chmod(0o755 if executable else 0o644)
        os.utime(path, (MTIME, MTIME))
