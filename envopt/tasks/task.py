"""A task: a prompt and, out of every agent's sight, how to verify it."""

import base64
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from envopt.core.choices import Split
from envopt.core.values import Value
from envopt.sandbox.docker.images import ImageSource
from envopt.workspace.layer import InnerPath
from envopt.workspace.manifest import MTIME

Scalar = bool | int | float | str
Answer = Scalar | tuple[Scalar, ...]


def _check_base64(text: str) -> str:
    base64.b64decode(text, validate=True)
    return text


def _page_numbers(value: object) -> list[int]:
    """A number, a list, or text such as `3, 7-9`."""
    pages: list[int] = []
    for part in filter(None, (part.strip("[]()'\" ") for part in re.split(r"[,;|\n]", str(value)))):
        if not (span := re.fullmatch(r"(\d{1,5})(?: ?[-\u2013] ?(\d{1,5}))?", part)):
            raise ValueError(f"{part!r} is not a page number, or a range such as 7-9")
        first, last = sorted((int(span[1]), int(span[2] or span[1])))
        pages += range(first, last + 1)
    return pages


class EncodedFile(Value):
    """Content that plain text cannot carry."""

    base64: Annotated[str, AfterValidator(_check_base64)]
    executable: bool = False

    @classmethod
    def of(cls, data: bytes, executable: bool = False) -> Self:
        return cls(base64=base64.b64encode(data).decode(), executable=executable)


Files = dict[InnerPath, str | EncodedFile]


class Harbor(Value):
    """What a Harbor task has beyond our own fields. Its verdict is its reward, not an exit code."""

    workdir: str
    """Empty for that of its image."""
    env: dict[str, str] = Field(default_factory=dict)
    outside: Files = Field(default_factory=dict)
    """Its files outside the workdir, by their paths from `/`."""
    tests: Files
    verifier_env: dict[str, str] = Field(default_factory=dict)
    verifier_seconds: float
    solution: Files = Field(default_factory=dict)
    image: ImageSource | None = None
    """Only if it runs in its own. Its agent and its tests then share one container."""
    user: str | None = None
    verifier_user: str | None = None
    """Both are in place of that image's."""


class Task(Value):
    id: str = Field(min_length=1)
    prompt: str = Field(min_length=1)
    answer: Answer | None = None
    tolerance: float | None = Field(default=None, ge=0)
    """How far a number may be from the answer."""
    check: str | None = None
    """A command that exits 0 on the workspace as a successful agent leaves it."""
    solution: str | None = None
    """A command that does the task, to confirm `check` with. No agent sees it."""
    rubric: str | None = None
    evidence: tuple[InnerPath, ...] = ()
    """The workspace's files that the answer comes from."""
    pages: Annotated[tuple[PositiveInt, ...], BeforeValidator(_page_numbers)] = ()
    """The pages or slides of those files that hold it, counted from 1."""
    files: Files = Field(default_factory=dict)
    """Laid over the workspace before the agent starts."""
    patch: str | EncodedFile | None = None
    """A unified diff, applied after `files` and before `setup`."""
    base_commit: str | None = None
    """The commit to start from. A run makes it a `patch`, if the workspace's history has it."""
    check_files: Files = Field(default_factory=dict)
    """Laid over the workspace only in the sandbox of `check`."""
    protect: tuple[str, ...] | None = None
    """Patterns of the files that `check` gets as they were before the agent. By default, the tests."""
    setup: str | None = None
    """A command that runs before the agent starts."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds for the agent, in place of the run's limit."""
    group: str | None = None
    """Tasks of one group stay in one split."""
    split: Split | None = None
    harbor: Harbor | None = None

    @property
    def alters_workspace(self) -> bool:
        return bool(self.files or self.patch or self.setup or self.has_own_image)

    @property
    def has_own_image(self) -> bool:
        return bool(self.harbor and self.harbor.image)


def file_bytes(content: str | EncodedFile) -> bytes:
    return content.encode() if isinstance(content, str) else base64.b64decode(content.base64)


def write_files(files: Mapping[str, str | EncodedFile], folder: Path) -> None:
    """Write a task's `files` or `check_files` into a new folder, with a materialized tree's mtime."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file_bytes(content))
        executable = content.startswith("#!") if isinstance(content, str) else content.executable
        path.chmod(0o755 if executable else 0o644)
        os.utime(path, (MTIME, MTIME))
