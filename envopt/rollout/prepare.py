"""The workspace as a task wants it, with the layer fitted over that."""

from asyncio import to_thread
from pathlib import Path

from envopt.agents.runtime import Runtime
from envopt.core.errors import Outage
from envopt.rollout.description import RolloutDescription
from envopt.rollout.layer import Layer, describe_failure
from envopt.rollout.patching import find_edits, levelled, own_trees
from envopt.rollout.place import Place
from envopt.rollout.refit import refit
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Tree
from envopt.workspace.manifest import materialize

SETUP_SECONDS = 1800


async def prepare(
    runtime: Runtime, description: RolloutDescription, place: Place, scratch: Path
) -> tuple[tuple[Tree, ...], Layer]:
    """The workspace as the task wants it, and a layer that knows nothing of what the task changed."""
    trees = await _set_up(runtime, description, place, scratch)
    layer = Layer.load(runtime.run.blobs, description.layer)
    if len(trees) > 1 and ((edits := await to_thread(find_edits, trees)) or description.task.patch):
        trees = await to_thread(levelled, trees, list(edits), scratch / "levelled")
        if layer.trees:
            layer = Layer.read(await to_thread(refit, layer.trees[0].path, edits, scratch / "layer"))
    return trees, layer


async def _set_up(
    runtime: Runtime, description: RolloutDescription, place: Place, scratch: Path
) -> tuple[Tree, ...]:
    task, snapshot = description.task, materialize(runtime.run.blobs, description.snapshot)
    trees: tuple[Tree, ...] = (Tree(snapshot),)
    if task.files or task.patch:
        trees += await to_thread(own_trees, task, snapshot, scratch)
    if task.setup:
        async with open_sandbox(runtime.describe(trees=trees, **place.fields())) as sandbox:
            result = await sandbox.exec(task.setup, timeout=SETUP_SECONDS)
            if result.exit_code:
                raise Outage(f"the task's setup {describe_failure(result)}")
            trees += (await sandbox.changes(scratch / "setup"),)
    return trees
