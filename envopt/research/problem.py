"""A problem: a statement, a format, starter files, and an evaluator that no agent sees."""

import os
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.examples import examples_folder
from envopt.core.text import read_text
from envopt.core.values import Value
from envopt.store.blobs import Blobs
from envopt.workspace.manifest import Entry, Manifest, read_manifest, write_manifest
from envopt.workspace.selection import NEVER, Selection
from envopt.workspace.snapshot import take_snapshot

STATEMENT = "INSTRUCTION.md"
FORMAT = "SUBMISSION_FORMAT.md"
HIDDEN = "hidden_eval_dir"
EVALUATOR = f"{HIDDEN}/evaluate.py"
DATA = "data"


class Problem(Value):
    """By content, so that a resumed run grades as it began, whatever became of the folder."""

    name: str
    folder: str
    statement: str
    format: str
    public: str
    """The manifest of what agents see."""
    whole: str
    """The manifest of what the evaluator sees."""


def bundled_problems() -> list[str]:
    return sorted(path.parent.parent.name for path in examples_folder().glob(f"*/{EVALUATOR}"))


def find_problem(problem: str | Path) -> Path:
    """A folder, or else the bundled problem of that name."""
    folder = Path(problem)
    if not (folder / HIDDEN).exists() and str(problem) in bundled_problems():
        return examples_folder() / problem
    if not folder.is_dir():
        raise BadInput(
            f"{problem} is neither a folder nor a bundled problem: {', '.join(bundled_problems())}"
        )
    if missing := [name for name in (STATEMENT, FORMAT, EVALUATOR) if not (folder / name).is_file()]:
        raise BadInput(f"{problem} lacks {', '.join(missing)}: `envopt research init {problem}` adds a draft")
    return folder.resolve()


def store_problem(folder: Path, blobs: Blobs) -> Problem:
    statement, format = (read_text(folder / name).strip() for name in (STATEMENT, FORMAT))
    if not statement:
        raise BadInput(f"{folder / STATEMENT} is empty: state the problem there")
    hidden = (folder / HIDDEN).resolve()
    selection = Selection(exclude=(f"/{HIDDEN}", f"/{DATA}", "__pycache__", ".venv"))
    public = read_manifest(blobs, take_snapshot(folder, blobs, selection, [hidden, folder / EVALUATOR]))
    public |= _store_whole(folder, DATA, blobs, apart_from=hidden)
    return Problem(
        name=folder.name,
        folder=str(folder),
        statement=statement,
        format=format,
        public=write_manifest(blobs, public),
        whole=write_manifest(blobs, public | _store_whole(folder, HIDDEN, blobs)),
    )


def _store_whole(root: Path, name: str, blobs: Blobs, apart_from: Path | None = None) -> Manifest:
    """Data and labels are often ignored by Git, or linked from another disk, and are needed all the same."""
    entries: Manifest = {}
    for parent, folders, files in os.walk(root / name, followlinks=True):
        above = {folder.resolve() for folder in (Path(parent), *Path(parent).parents)}
        folders[:] = [
            folder
            for folder in folders
            if folder not in NEVER | {"__pycache__"} and Path(parent, folder).resolve() not in above
        ]
        for path in (Path(parent, file) for file in files):
            if path.is_file() and not (apart_from and path.resolve().is_relative_to(apart_from)):
                mode = 0o755 if path.stat().st_mode & 0o100 else 0o644
                entries[path.relative_to(root).as_posix()] = Entry(blobs.put_file(path), mode)
    return entries
