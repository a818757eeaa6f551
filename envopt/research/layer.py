"""A layer over a problem: built again on the files that agents may see, and then laid over those."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from envopt.core.errors import BadInput
from envopt.research.grader import Grader
from envopt.research.problem import HIDDEN, Problem
from envopt.rollout.layer import Layer, LayerFault
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Tree
from envopt.store.blobs import Blobs
from envopt.store.run import Run
from envopt.workspace.layer import CONFIG, revise_layer, store_layer, stored_config
from envopt.workspace.manifest import materialize, read_manifest, write_manifest


async def fit_layer(run: Run, folder: Path, grader: Grader) -> str:
    """The layer's hash. One that was built on the whole problem folder has indexed the hidden labels."""
    blobs = run.blobs
    layer = _without_derived(blobs, store_layer(blobs, folder), grader.problem)
    loaded = Layer.load(blobs, layer)
    trees = (Tree(materialize(blobs, grader.problem.public)), *loaded.trees)
    async with open_sandbox(replace(grader.description(), trees=trees)) as sandbox:
        try:
            await loaded.build(sandbox)
        except LayerFault as fault:
            raise BadInput(f"{folder} cannot be built on this problem: {fault}") from fault
        with run.scratch() as scratch:
            changes = await sandbox.changes(scratch / "changes")
            return revise_layer(blobs, layer, changes.path, changes.deleted)


def under_layer(blobs: Blobs, problem: Problem, layer: str) -> Problem:
    """The evaluator's own files stay as they were."""
    entries = read_manifest(blobs, layer)
    gone = {*stored_config(blobs, entries).deletions, *entries}
    folders = {str(folder) for path in entries for folder in PurePosixPath(path).parents}
    kept = {
        path: entry
        for path, entry in read_manifest(blobs, problem.public).items()
        if path not in folders and gone.isdisjoint([path, *map(str, PurePosixPath(path).parents)])
    }
    return problem.model_copy(update={"public": write_manifest(blobs, kept | entries)})


def _without_derived(blobs: Blobs, layer: str, problem: Problem) -> str:
    entries = read_manifest(blobs, layer)
    derived = stored_config(blobs, entries).derived_among(entries)
    entries = {path: entry for path, entry in entries.items() if path not in derived}
    public = {entry.blob for entry in read_manifest(blobs, problem.public).values()}
    hidden = {entry.blob for entry in read_manifest(blobs, problem.whole).values()} - public
    for path, entry in entries.items():
        data = blobs.get(entry.blob) if entry.blob and path != CONFIG else b""
        if HIDDEN in path or HIDDEN.encode() in data or (data and entry.blob in hidden):
            raise BadInput(
                f"the layer's {path} names or copies something in {HIDDEN}, which no agent may see: "
                f"make the layer again with --exclude {HIDDEN}"
            )
    return write_manifest(blobs, entries)
