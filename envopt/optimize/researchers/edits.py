"""From a researcher's file changes to a candidate layer, and from a layer to what the user gets."""

import difflib
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.files import remove_tree, write_atomically
from envopt.core.text import decode
from envopt.optimize.measure.evaluator import Evaluator
from envopt.rollout.layer import Layer, LayerFault
from envopt.rollout.services import open_service_host
from envopt.sandbox.base import Sandbox
from envopt.store.blobs import Blobs
from envopt.workspace.install.harnesses import INSTRUCTION_FILES
from envopt.workspace.layer import CONFIG, LayerConfig, export_layer, revise_layer, stored_config
from envopt.workspace.manifest import Entry, Manifest, read_manifest, write_manifest

PATCH = "instructions.patch"
CACHES = (".hypothesis", ".mypy_cache", ".pytest_cache", ".ruff_cache")


async def take_changes(
    evaluator: Evaluator, layer: str | None, sandbox: Sandbox, *, trim: bool
) -> str | None:
    """The layer with the sandbox's changes. BadInput if they do not make a working layer."""
    blobs = evaluator.runtime.run.blobs
    revised = await _revise(evaluator, layer, sandbox)
    if not trim:
        revised = _move_instructions_to_guide(blobs, revised, evaluator.snapshot)
    if layer is None and read_manifest(blobs, revised) == read_manifest(blobs, empty_layer(blobs)):
        return None
    return revised if revised == layer else await rebuild(evaluator, revised)


async def rebuild(evaluator: Evaluator, layer: str) -> str:
    """Run the layer's build commands on this snapshot, and return the layer with their output."""
    blobs = evaluator.runtime.run.blobs
    loaded = Layer.load(blobs, layer)
    if not loaded.config.build:
        return layer
    async with (
        open_service_host(evaluator.runtime, evaluator.bare()) as host,
        host.layer_sandbox(evaluator.bare() + loaded.trees) as sandbox,
    ):
        try:
            await loaded.build(sandbox)
        except LayerFault as fault:
            raise BadInput(str(fault)) from fault
        return await _revise(evaluator, layer, sandbox)


async def refreshed(evaluator: Evaluator) -> str | None:
    """The layer that the run was given, brought up to date with its snapshot once."""
    run = evaluator.runtime.run
    if (given := run.get("run", "layer")) and not run.get("run", "refreshed"):
        try:
            run.put("run", "refreshed", await rebuild(evaluator, given))
        except BadInput as error:
            evaluator.runtime.emit("note", text=f"The layer is used as it is, because {error}")
            run.put("run", "refreshed", given)
    layer: str | None = run.get("run", "refreshed")
    return layer


def empty_layer(blobs: Blobs) -> str:
    return write_manifest(blobs, {CONFIG: Entry(blobs.put(LayerConfig().to_bytes()))})


def export(blobs: Blobs, layer: str | None, snapshot: str, run: Path) -> Path | None:
    """Write RUN/layer, and beside it any changes to the user's own instructions, as a patch."""
    entries, own = read_manifest(blobs, layer or empty_layer(blobs)), read_manifest(blobs, snapshot)
    patch: list[bytes] = []
    for name in (name for name in INSTRUCTION_FILES if name in entries and name in own):
        before, after = (
            blobs.get(files[name].blob or blobs.put(b"")).splitlines(True) for files in (own, entries)
        )
        for line in difflib.diff_bytes(
            difflib.unified_diff, before, after, f"a/{name}".encode(), f"b/{name}".encode()
        ):
            patch.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
        del entries[name]
    export_layer(blobs, write_manifest(blobs, entries), run / "layer")
    if not patch:
        return None
    write_atomically(run / PATCH, b"".join(patch))
    return run / PATCH


async def _revise(evaluator: Evaluator, layer: str | None, sandbox: Sandbox) -> str:
    run = evaluator.runtime.run
    with run.scratch() as scratch:
        changes = await sandbox.changes(scratch / "changes")
        for cache in [path for name in CACHES for path in changes.path.rglob(name)]:
            if not cache.is_symlink() and cache.is_dir():
                remove_tree(cache)
        return revise_layer(run.blobs, layer, changes.path, changes.deleted, evaluator.snapshot)


def _move_instructions_to_guide(blobs: Blobs, layer: str, snapshot: str) -> str:
    """The guide extends the user's instructions and never replaces them, so only added lines are taken."""
    entries, own = read_manifest(blobs, layer), read_manifest(blobs, snapshot)
    config = stored_config(blobs, entries)
    if config.guide in INSTRUCTION_FILES:
        config = config.model_copy(update={"guide": LayerConfig().guide})
    guide = _text(blobs, entries, config.guide)
    for name in (name for name in INSTRUCTION_FILES if name in entries):
        known = {*_text(blobs, own, name).splitlines(), *guide.splitlines()} - {""}
        added = "\n".join(line for line in _text(blobs, entries, name).splitlines() if line not in known)
        guide = f"{guide.rstrip()}\n\n{added.strip()}".strip() + "\n"
        entries[config.guide] = Entry(blobs.put(guide.encode()))
        del entries[name]
    deletions = tuple(path for path in config.deletions if path not in INSTRUCTION_FILES)
    entries[CONFIG] = Entry(blobs.put(config.model_copy(update={"deletions": deletions}).to_bytes()))
    return write_manifest(blobs, entries)


def _text(blobs: Blobs, entries: Manifest, name: str) -> str:
    blob = entries.get(name, Entry()).blob
    return decode(blobs.get(blob)) if blob else ""
