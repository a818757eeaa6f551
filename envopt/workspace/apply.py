"""Installs a layer in a workspace for daily use, and takes it out again."""

import compileall
import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from py_compile import PycInvalidationMode

from envopt.core.errors import BadInput
from envopt.core.files import remove_tree
from envopt.core.scratch import temporary_folder
from envopt.core.values import Value
from envopt.store.blobs import Blobs
from envopt.store.run import Run
from envopt.workspace.install.delivery import add_guide, add_hooks, add_ignore_rules, add_mcp_server
from envopt.workspace.install.harnesses import HARNESSES
from envopt.workspace.install.plan import Plan
from envopt.workspace.install.undo import Undo
from envopt.workspace.layer import APPLIED, CONFIG, find_layer, read_config, store_layer, stored_config
from envopt.workspace.manifest import copy_entry, read_manifest
from envopt.workspace.paths import DECLARATION, LAYER_FOLDER, require_folder
from envopt.workspace.patterns import literal
from envopt.workspace.selection import Selection, outside_of
from envopt.workspace.snapshot import take_snapshot


class Applied(Value):
    """What changed, by path in the workspace."""

    workspace: str
    layer: str | None = None
    """None after an undo."""
    added: tuple[str, ...] = ()
    replaced: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    restored: tuple[str, ...] = ()
    guides: tuple[str, ...] = ()
    """The instruction files that carry the guide."""
    hooks: tuple[str, ...] = ()
    """The settings files that deliver the brief."""
    mcp: tuple[str, ...] = ()
    """The settings files that start the services under the layer's wrappers."""
    wrappers: tuple[tuple[str, str], ...] = ()
    """Each tool's name or pattern, and the command that then runs for it."""
    measured_with_brief: bool | None = None
    """Of the run that the layer came from; None where there is no run to ask."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Options:
    hook: bool
    mcp: bool
    shared: bool
    harnesses: Sequence[str]


@dataclass(frozen=True)
class _Origin:
    """How the layer was measured, as far as a run tells."""

    selection: Selection
    hidden: tuple[Path, ...]
    with_brief: bool | None
    run: Path | None = None


def apply(
    layer: str | Path | None,
    workspace: str | Path,
    *,
    undo: bool = False,
    to: str | Path | None = None,
    hook: bool = False,
    mcp: bool = False,
    shared: bool = False,
    harnesses: Sequence[str] = (),
) -> Applied:
    """Install a layer, or a run's final layer, in place of any applied before. It runs none of its commands.

    `undo` needs no layer. `to` leaves the workspace alone and makes a copy of it under the layer.
    `hook` delivers the brief with each prompt. `shared` lets Git see the layer, less its derived files.
    `mcp` serves the workspace's services through the layer's wrappers.
    `harnesses` narrows which of `HARNESSES` get the guide, the hook and the services.
    """
    root = require_folder(workspace)
    if undo:
        if to is not None:
            raise BadInput("--undo restores the workspace itself, so it cannot take --to")
        return _undo(root)
    if layer is None:
        raise BadInput("name the layer or the run to apply")
    if unknown := set(harnesses) - HARNESSES.keys():
        raise BadInput(f"{', '.join(sorted(unknown))} is not among the harnesses: {', '.join(HARNESSES)}")
    options = _Options(hook, mcp, shared, [name for name in HARNESSES if name in harnesses or not harnesses])
    if mcp and not (root / DECLARATION).is_file():
        raise BadInput(f"--mcp wraps a workspace's services, and {workspace} has no {DECLARATION}")
    folder = find_layer(layer)
    if folder == root or (folder / APPLIED).exists():
        raise BadInput(
            f"{layer} is a workspace, not a layer; `envopt refresh` builds a shared layer in place"
        )
    origin = _origin(folder)
    with temporary_folder() as scratch:
        blobs = Blobs(scratch)
        stored = store_layer(blobs, folder)
        with _locked(root) if to is None else _copy(root, Path(to), blobs, origin) as target:
            applied = _install(target, blobs, stored, options, _kept_out(root, origin))
    if to is None:
        _precompile(root, applied.added)
    notes = applied.notes
    if origin.with_brief and not applied.hooks:
        notes += ("The run measured this layer with its brief. Without --hook, expect a smaller saving.",)
    facts = {"workspace": str(Path(to or root).resolve()), "measured_with_brief": origin.with_brief}
    return applied.model_copy(update={**facts, "notes": notes})


def _precompile(root: Path, paths: Sequence[str]) -> None:
    """`ws` writes nothing, so it would compile its modules at every call. Undo sweeps the bytecode away."""
    for path in paths:
        if path.startswith(f"{LAYER_FOLDER}/") and path.endswith(".py"):
            compileall.compile_file(root / path, quiet=2, invalidation_mode=PycInvalidationMode.CHECKED_HASH)


def _origin(folder: Path) -> _Origin:
    if not (folder.parent / "run.db").is_file():
        return _Origin(Selection(), (folder,), None)
    with Run.open(folder.parent) as run:
        options, result = run.config.get("options", {}), run.get("run", "result")
    if result and not result["layer_hash"]:
        raise BadInput(f"the run {folder.parent} kept no layer, so there is nothing to apply")
    selection = Selection(
        include=options.get("include", ()),
        exclude=(*outside_of(options.get("scope", ())), *options.get("exclude", ())),
    )
    with_brief = bool(read_config(folder).brief) and options.get("brief")
    return _Origin(selection, tuple(map(Path, options.get("hidden", ()))), with_brief, folder.parent)


def _kept_out(root: Path, origin: _Origin) -> list[str]:
    """Patterns for the run's task file and own folder, where they stand in the workspace."""
    paths = [path.resolve() for path in (*origin.hidden, origin.run)] if origin.run else []
    inside = [path.relative_to(root).as_posix() for path in paths if root in path.parents]
    return ["/" + literal(path) for path in inside if not path.startswith(".")]


def _install(root: Path, blobs: Blobs, layer: str, options: _Options, kept_out: list[str]) -> Applied:
    files = read_manifest(blobs, layer)
    config = stored_config(blobs, files)
    earlier = Undo(root)
    earlier.replay_journal()
    plan = Plan(root, blobs, files, config)
    if kept_out and isinstance(excluded := config.settings.get("exclude"), list):
        # Or `ws` would call them new, and a refresh would put the tasks' answers in the catalog.
        settings = config.settings | {"exclude": list(dict.fromkeys([*excluded, *kept_out]))}
        plan.write(CONFIG, config.model_copy(update={"settings": settings}).to_bytes(), "file")
    hooks = add_hooks(plan, options.harnesses, options.shared) if options.hook and config.brief else {}
    if options.hook and not config.brief:
        plan.notes.append("This layer has no brief, so there is no hook to install.")
    servers = add_mcp_server(plan, options.harnesses, options.shared) if options.mcp else []
    if config.tools and not options.mcp:
        plan.notes.append("This layer wraps tools. Its wrappers and tool commands work only with --mcp.")
    guides = add_guide(plan, options.harnesses, list(hooks))
    add_ignore_rules(plan, options.shared)
    changes = [change for change in plan.carry_out().changes if change.kind != "edit"]
    return Applied(
        workspace=str(root),
        layer=layer,
        added=tuple(change.path for change in changes if not change.before),
        replaced=tuple(change.path for change in changes if change.before and change.after),
        deleted=tuple(change.path for change in changes if not change.after),
        guides=tuple(guides),
        hooks=tuple(hooks.values()),
        mcp=tuple(servers),
        wrappers=tuple(config.tools.items()) if servers else (),
        notes=(*earlier.notes, *plan.notes),
    )


def _undo(root: Path) -> Applied:
    with _locked(root):
        undo = Undo(root)
        if not undo.replay_journal():
            undo.strip_edits()
            if (root / CONFIG).exists():
                undo.notes.append(f"{LAYER_FOLDER}/ was not applied in this folder, so it stays.")
    return Applied(
        workspace=str(root),
        restored=tuple(undo.restored),
        deleted=tuple(undo.removed),
        notes=tuple(undo.notes),
    )


@contextmanager
def _copy(root: Path, to: Path, blobs: Blobs, origin: _Origin) -> Iterator[Path]:
    """The bare workspace in a folder that becomes `to` only once it is complete."""
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise BadInput(f"{to} holds something else: --to must be a new or empty folder")
    if (to := to.resolve()).is_relative_to(root):
        raise BadInput(f"--to {to} is inside the workspace: choose a folder outside it")
    snapshot = take_snapshot(root, blobs, origin.selection, origin.hidden)
    partial = to.with_name(f".{to.name}.partial")
    remove_tree(partial)
    partial.mkdir(parents=True)
    try:
        for path, entry in read_manifest(blobs, snapshot).items():
            copy_entry(blobs, entry, partial / path)
        yield partial
        remove_tree(partial / APPLIED)
        partial.rename(to)
    finally:
        remove_tree(partial)


@contextmanager
def _locked(root: Path) -> Iterator[Path]:
    if (root / LAYER_FOLDER).is_symlink() or (root / LAYER_FOLDER).is_file() or (root / APPLIED).is_symlink():
        raise BadInput(f"{root / LAYER_FOLDER} must be a plain folder, or not exist")
    if not os.access(root, os.W_OK):
        raise BadInput(f"cannot write to the workspace {root}; --to makes a copy with the layer")
    descriptor = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"another envopt process is changing {root}") from None
        yield root
    finally:
        os.close(descriptor)
