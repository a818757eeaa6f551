"""How the layer in a workspace was set up: for the next `apply`, `status`, the hook and `ws`."""

import sys
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError

from envopt.core.errors import BadInput
from envopt.core.files import write_atomically
from envopt.core.values import Json, Value
from envopt.workspace.layer import LOCAL

RECORD = f"{LOCAL}/install.json"
WORKTREES = f"{LOCAL}/worktrees"
"""The Git worktrees that the hook has given a copy of the layer's folder, one a line."""
COPY_OF = f"{LOCAL}/copy-of"


class Wiring(Value):
    """The choices of `init` and `apply`. Each holds until it is made again."""

    model_config = ConfigDict(extra="ignore")

    harnesses: tuple[str, ...] = ("codex", "opencode", "claude-code", "gemini")
    hook: bool = False
    mcp: bool = False
    ws_mcp: bool = False
    shared: bool = False
    home: bool = False
    """Whether the user's own settings get entries, for agents started in a subfolder or a worktree."""
    trial: str = ""
    """The name of the field trial, if one is running."""
    by_init: bool = False
    """Whether `init` compiled the layer, and so may compile it again."""


class Record(Value):
    model_config = ConfigDict(extra="ignore")

    wiring: Wiring
    root: str = ""
    """Where the workspace was then."""
    python: str = Field(default_factory=lambda: sys.executable)
    """The one that has envopt."""
    settings: Json
    """These three are as the layer gave them, so that the user's edits show."""
    guide: str
    """Its hash."""
    blocks: dict[str, str | None]


def read_record(root: Path) -> Record | None:
    if not (root / RECORD).is_file():
        return None
    try:
        return Record.model_validate_json((root / RECORD).read_bytes())
    except ValidationError as error:
        raise BadInput(f"{root / RECORD} is damaged: delete it, and run `envopt init`") from error


def worktree_copies(root: Path) -> list[Path]:
    """Those that still have the hook's copy."""
    listed = (root / WORKTREES).read_text("utf-8").splitlines() if (root / WORKTREES).is_file() else []
    marks = {Path(tree): Path(tree, COPY_OF) for tree in listed}
    return [
        tree
        for tree, mark in marks.items()
        if mark.is_file() and mark.read_text("utf-8").strip() == str(root)
    ]


def write_record(root: Path, record: Record) -> None:
    write_atomically(root / RECORD, record.model_dump_json(indent=1))
