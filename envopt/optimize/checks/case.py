"""What the audit looks at, and what it finds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import PurePath
from typing import Literal

from envopt.compiler.services.build import write_do
from envopt.compiler.tool import write_tool
from envopt.core.files import digest_file
from envopt.core.scratch import temporary_folder
from envopt.core.values import Value
from envopt.optimize.checks.packing import unpacked
from envopt.optimize.measure.ablations import is_program
from envopt.store.blobs import Blobs
from envopt.tasks.originals import read_originals
from envopt.tasks.task import Task
from envopt.trajectory.model import Trajectory
from envopt.workspace.install.harnesses import INSTRUCTION_FILES
from envopt.workspace.layer import CONFIG, LayerConfig, stored_config
from envopt.workspace.manifest import Manifest, materialize, read_manifest

Kind = Literal[
    "answers", "keyed", "unreachable", "harness", "model", "secret", "link", "crash", "changed", "guide",
    "write", "hint",
]  # fmt: skip


class Finding(Value):
    """Researchers are shown these, so the text never gives an answer away."""

    kind: Kind
    text: str
    rejects: bool = True
    """Otherwise it is a flag, for a person to judge."""

    def __str__(self) -> str:
        return f"{'rejected' if self.rejects else 'flagged'}: {self.text}"


@dataclass(frozen=True)
class File:
    path: str
    data: bytes
    instructs: bool
    """Whether it is the guide, the configuration or a program, as opposed to data."""

    @property
    def text(self) -> str:
        return self.data.decode(errors="ignore")


@dataclass(frozen=True)
class Case:
    blobs: Blobs
    layer: str
    snapshot: str | None = None
    parent: str | None = None
    """A layer that has passed the audit. Files that it has too are not read again."""
    tasks: Sequence[Task] = ()
    trajectories: Sequence[Trajectory] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """Text compiled from the services' descriptions, by path. These lines are not audited."""
    may_trim: bool = False
    """Whether it may shorten the user's instruction files, which a run offers as a patch."""

    @cached_property
    def entries(self) -> Manifest:
        return read_manifest(self.blobs, self.layer)

    @cached_property
    def originals(self) -> Manifest:
        return read_manifest(self.blobs, self.snapshot) if self.snapshot else {}

    @cached_property
    def config(self) -> LayerConfig:
        return stored_config(self.blobs, self.entries)

    @cached_property
    def guide(self) -> str:
        entry = self.entries.get(self.config.guide)
        return self.blobs.get(entry.blob).decode(errors="ignore") if entry and entry.blob else ""

    def new_files(self) -> Iterator[File]:
        """The layer's files, less exact copies of an original, of the parent's or of the compiler's."""
        earlier = read_manifest(self.blobs, self.parent) if self.parent else {}
        known = {entry.blob for entry in self.originals.values()} | _tool_blobs()
        for path, entry in self.entries.items():
            if entry.blob and entry.blob not in known and entry != earlier.get(path):
                is_guide = path == self.config.guide or PurePath(path).name in INSTRUCTION_FILES
                instructs = is_guide or path == CONFIG or is_program(path, entry)
                data = unpacked(self.blobs.get(entry.blob))
                if path in self.descriptions:
                    given = set(self.descriptions[path].encode().splitlines())
                    data, instructs = (
                        b"\n".join(line for line in data.splitlines() if line not in given),
                        True,
                    )
                yield File(path, data, instructs)

    def is_read_by_agent(self, file: File) -> bool:
        """Whether it is the guide, a program, or a text file that the guide names."""
        return file.instructs or (file.path.endswith((".md", ".txt")) and file.path in self.guide)

    def workspace_says(self, text: str) -> bool:
        """Whether an original or its path has these words in this order. Slow: it reads all files."""
        words = f" {plain_words(text)} "
        return any(words in original for original in self._original_words)

    @cached_property
    def _original_words(self) -> list[str]:
        if not self.snapshot:
            return []
        folder = materialize(self.blobs, self.snapshot)
        paths = [path for path, entry in self.originals.items() if entry.blob]
        return [
            f" {plain_words(path)} {plain_words(' '.join(pages))} "
            for path, pages in zip(paths, read_originals(folder / path for path in paths), strict=True)
        ]


def plain_words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


@cache
def _tool_blobs() -> set[str]:
    with temporary_folder() as folder:
        write_tool(folder)
        write_do(folder)
        return {digest_file(path) for path in folder.rglob("*") if path.is_file()}
