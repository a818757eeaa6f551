"""The workspace as a task wants it, and the layer that goes over it."""

from asyncio import to_thread
from pathlib import Path

from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime
from envopt.core.errors import Outage
from envopt.rollout.description import RolloutDescription
from envopt.rollout.layer import Layer
from envopt.rollout.layout import TaskLayout
from envopt.rollout.patch_layer import patch_layer
from envopt.rollout.patching import disguise_edits, find_edits, own_trees
from envopt.rollout.project import history, is_project, make_importable
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Tree
from envopt.workspace.manifest import materialize

SETUP_SECONDS = 1800


async def prepare(
    runtime: Runtime, description: RolloutDescription, layout: TaskLayout, scratch: Path
) -> tuple[tuple[Tree, ...], Layer]:
    """The workspace as the task wants it, and the layer with the task's changes made in its copies too."""
    trees = await _set_up(runtime, description, layout, scratch)
    layer = Layer.load(runtime.run.blobs, description.layer)
    if len(trees) > 1 and ((edits := await to_thread(find_edits, trees)) or description.task.patch):
        trees = await to_thread(disguise_edits, trees, list(edits), scratch / "disguised")
        if layer.trees:
            layer = Layer.read(await to_thread(patch_layer, layer.trees[0].path, edits, scratch / "layer"))
    is_code = description.task.patch or is_project(trees)
    if is_code and not description.task.harbor and not harness_of(description.agent).model_free:
        trees += await to_thread(history, trees + layer.trees, scratch / "history")
    return trees, layer


async def _set_up(
    runtime: Runtime, description: RolloutDescription, layout: TaskLayout, scratch: Path
) -> tuple[Tree, ...]:
    task, snapshot = description.task, materialize(runtime.run.blobs, description.snapshot)
    trees: tuple[Tree, ...] = (Tree(snapshot),)
    if task.files or task.patch:
        trees += await to_thread(own_trees, task, snapshot, scratch)
    if task.setup:
        async with open_sandbox(runtime.describe(trees=trees, **layout.fields())) as sandbox:
            if not task.harbor:
                make_importable(sandbox)
            result = await sandbox.exec(task.setup, timeout=SETUP_SECONDS)
            if result.exit_code:
                raise Outage(f"the task's setup {result.describe_failure()}")
            trees += (await sandbox.changes(scratch / "setup"),)
    return trees
