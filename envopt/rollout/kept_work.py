"""An agent's work that got no verdict, kept in the run's folder so that the agent is not paid again."""

import json
from dataclasses import dataclass
from pathlib import Path

from envopt.core.files import remove_tree, write_atomically
from envopt.core.values import Json
from envopt.sandbox.base import Tree
from envopt.store.run import Run


@dataclass(frozen=True)
class KeptWork:
    found: Json
    """The rollout's fields, as the agent left them."""
    faults: list[str]
    changes: tuple[Tree, ...]


def keep_work(run: Run, rollout: str, work: KeptWork) -> None:
    """The trees are moved. The record is written last, so that half-kept work counts as none."""
    folder = _folder(run, rollout)
    remove_tree(folder)
    folder.mkdir(parents=True)
    for number, tree in enumerate(work.changes):
        tree.path.rename(folder / str(number))
    found = work.found | {"usage": work.found["usage"].model_dump()}
    record = {"found": found, "faults": work.faults, "deleted": [tree.deleted for tree in work.changes]}
    write_atomically(folder / "work.json", json.dumps(record).encode())


def find_work(run: Run, rollout: str) -> KeptWork | None:
    folder = _folder(run, rollout)
    if not (folder / "work.json").exists():
        return None
    record = json.loads((folder / "work.json").read_bytes())
    trees = (Tree(folder / str(number), tuple(paths)) for number, paths in enumerate(record["deleted"]))
    return KeptWork(record["found"], record["faults"], tuple(trees))


def drop_work(run: Run, rollout: str) -> None:
    (_folder(run, rollout) / "work.json").unlink()
    remove_tree(_folder(run, rollout))


def _folder(run: Run, rollout: str) -> Path:
    return run.path / "unjudged" / rollout
