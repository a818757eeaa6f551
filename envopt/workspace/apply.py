"""Installs a layer in a workspace for daily use, and takes it out again."""

import compileall
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from py_compile import PycInvalidationMode

from envopt.core.errors import BadInput
from envopt.core.files import digest, remove_tree
from envopt.core.locks import locked
from envopt.core.scratch import temporary_folder
from envopt.core.values import Json, Value
from envopt.store.blobs import Blobs
from envopt.store.run import Run
from envopt.workspace.install.delivery import (
    add_guide,
    add_hooks,
    add_ignore_rules,
    add_mcp_servers,
    add_permissions,
)
from envopt.workspace.install.edits import Edits
from envopt.workspace.install.harnesses import HARNESSES, require_harnesses
from envopt.workspace.install.home import Home
from envopt.workspace.install.markers import block_text
from envopt.workspace.install.plan import Plan
from envopt.workspace.install.record import (
    COPY_OF,
    RECORD,
    Record,
    Wiring,
    read_record,
    worktree_copies,
    write_record,
)
from envopt.workspace.install.rollback import all_or_nothing
from envopt.workspace.install.trial import add_trial
from envopt.workspace.install.undo import Undo
from envopt.workspace.layer import (
    APPLIED,
    CONFIG,
    LOCAL,
    find_layer,
    read_config,
    store_layer,
    stored_config,
    workspace_holding,
)
from envopt.workspace.manifest import copy_entry, read_manifest
from envopt.workspace.paths import DECLARATION, LAYER_FOLDER, is_under, require_folder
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
    permissions: tuple[str, ...] = ()
    """The settings files that allow the verbs of `ws` that read."""
    home: tuple[str, ...] = ()
    """The files in the user's home that carry this workspace's entries, or lost them in an undo."""
    harnesses: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    """What only the user can do."""
    mcp: tuple[str, ...] = ()
    """The settings files that start `ws`, or the services under the layer's wrappers."""
    wrappers: tuple[tuple[str, str], ...] = ()
    """Each tool's name or pattern, and the command that then runs for it."""
    shared: bool = False
    measured_with_brief: bool | None = None
    """Of the run that the layer came from; None where there is no run to ask."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Origin:
    """How the layer was measured, as far as a run tells."""

    selection: Selection
    hidden: tuple[Path, ...]
    with_brief: bool | None
    run: Path | None = None


def apply(
    layer: str | Path,
    workspace: str | Path,
    choices: Json,
    finish: Callable[[Path], None],
    to: str | Path | None = None,
) -> Applied:
    """Install a layer, or a run's final layer, in place of any applied before. It runs none of its commands.

    `choices` are fields of `Wiring`; the others stay as they were. `finish` is the last step. If any step
    fails, the workspace is left as it was found.
    """
    root = require_folder(workspace)
    if choices.get("mcp") and not (root / DECLARATION).is_file():
        raise BadInput(f"--mcp wraps a workspace's services, and {workspace} has no {DECLARATION}")
    require_harnesses(choices.get("harnesses", ()))
    folder = find_layer(layer)
    if folder == root or (folder / APPLIED).exists():
        raise BadInput(
            f"{layer} is a workspace, not a layer; `envopt refresh` builds a shared layer in place"
        )
    origin, before = _origin(folder), None if to else read_record(root)
    with temporary_folder() as scratch:
        blobs = Blobs(scratch)
        stored = store_layer(blobs, folder)
        if to is None and (root / COPY_OF).is_file():
            remove_tree(root / LAYER_FOLDER)  # The worktree gets a layer of its own.
        place = _locked(root) if to is None else _copy(root, Path(to), blobs, origin)
        with place as target, all_or_nothing(target) as earlier:
            applied = _install(earlier, blobs, stored, choices, _kept_out(root, origin), to is not None)
            applied = applied.model_copy(update={"measured_with_brief": origin.with_brief})
            if to is None:
                finish(root)
                _precompile(root, applied.added)
                home = _set_up_outside(root, before, applied.harnesses if applied.hooks else ())
                applied = applied.model_copy(
                    update={"home": tuple(home.changed), "notes": (*applied.notes, *home.notes)}
                )
    notes = applied.notes
    if origin.with_brief and not applied.hooks:
        notes += ("The run measured this layer with its brief. Without --hook, expect a smaller saving.",)
    return applied.model_copy(update={"workspace": str(Path(to or root).resolve()), "notes": notes})


def _set_up_outside(root: Path, before: Record | None, harnesses: Sequence[str]) -> Home:
    """Bring the user's own settings into line. Worktrees lose their copies, which the hook makes anew."""
    for tree in worktree_copies(root):
        remove_tree(tree / LAYER_FOLDER)
    home, now = Home(root), read_record(root)
    if before and before.wiring.home and before.root != str(root) and not Path(before.root, RECORD).exists():
        Home(Path(before.root)).set_up(())  # The workspace has moved.
    if now and now.wiring.home:
        home.set_up(harnesses)
    elif before and before.wiring.home:
        home.set_up(())
    return home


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


def _install(
    earlier: Undo, blobs: Blobs, layer: str, choices: Json, kept_out: list[str], is_copy: bool
) -> Applied:
    root, files = earlier.root, read_manifest(blobs, layer)
    config = stored_config(blobs, files)
    record = read_record(root)
    options = Wiring.model_validate((dict(record.wiring) if record else {}) | choices)
    edits = Edits(root, record)
    earlier.replay_journal()
    plan = Plan(root, blobs, files, config)
    own_guide = digest(plan.read(config.guide))
    edits.keep_settings(plan, kept_out)
    edits.keep_guide(plan)
    plan.notes += [
        f"{path} was edited, and is now replaced. `apply --undo` gives your version back."
        for path in earlier.edited
        if path != edits.guide_path and (path in files or is_under(path, LAYER_FOLDER))
    ]
    hooks = add_hooks(plan, options) if options.hook and config.brief else {}
    if options.hook and not config.brief:
        plan.notes.append("This layer has no brief, so there is no hook to install.")
    permissions = add_permissions(plan, options) if not is_copy else []
    servers = add_mcp_servers(plan, options)
    if config.tools and not options.mcp:
        plan.notes.append("This layer wraps tools. Its wrappers and tool commands work only with --mcp.")
    if is_trial := bool(options.trial and not is_copy):
        add_trial(plan, options, hooks, edits)
    guides = [] if is_trial else add_guide(plan, options.harnesses, list(hooks))
    blocks = {path: block_text(plan.read(path)) for path in guides}
    edits.keep_blocks(plan, guides)
    add_ignore_rules(plan, options.shared)
    changes = [change for change in plan.carry_out().changes if change.kind != "edit"]
    write_record(
        root, Record(wiring=options, root=str(root), settings=config.settings, guide=own_guide, blocks=blocks)
    )
    return Applied(
        workspace=str(root),
        layer=layer,
        added=tuple(change.path for change in changes if not change.before),
        replaced=tuple(change.path for change in changes if change.before and change.after),
        deleted=tuple(change.path for change in changes if not change.after),
        guides=tuple(guides),
        hooks=tuple(hooks.values()),
        permissions=tuple(permissions),
        mcp=tuple(servers),
        steps=tuple(
            step
            for name in options.harnesses
            if (step := HARNESSES[name].step) and (name in hooks or not HARNESSES[name].hook)
        )
        + ("Approve envopt's MCP server when your agent asks.",) * bool(servers),
        harnesses=options.harnesses,
        wrappers=tuple(config.tools.items()) if servers and options.mcp else (),
        shared=options.shared,
        notes=(*earlier.notes, *plan.notes),
    )


def take_out(workspace: str | Path) -> Applied:
    """Undo `apply`. What the user edited since stays."""
    with _locked(require_folder(workspace)) as root:
        if (root / COPY_OF).is_file():
            raise BadInput(f"{root} is a worktree with a copy of a layer: undo in the main checkout")
        try:
            before = read_record(root)
        except BadInput:
            before = None
        (root / RECORD).unlink(missing_ok=True)
        home = _set_up_outside(root, before, ())
        remove_tree(root / LOCAL)
        undo = Undo(root)
        if not undo.replay_journal():
            undo.strip_edits()
            if not before and (undo.restored or undo.removed):  # The record went with the layer's folder.
                home.set_up(())
            if (root / CONFIG).exists():
                undo.notes.append(f"{LAYER_FOLDER}/ was not applied in this folder, so it stays.")
            elif above := workspace_holding(root):
                undo.notes.append(f"There is a layer in {above}: name that folder to take it out.")
    return Applied(
        workspace=str(root),
        restored=tuple(undo.restored),
        deleted=tuple(undo.removed),
        home=tuple(home.changed),
        notes=(
            *(f"{path} was edited after the layer was applied, so it stays." for path in undo.edited),
            *undo.notes,
            *home.notes,
        ),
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
        remove_tree(partial / LOCAL)
        partial.rename(to)
    finally:
        remove_tree(partial)


@contextmanager
def _locked(root: Path) -> Iterator[Path]:
    for folder in (root / LAYER_FOLDER, root / APPLIED, root / LOCAL):
        if folder.is_symlink() or folder.is_file():
            raise BadInput(f"{folder} must be a plain folder, or not exist")
    if not os.access(root, os.W_OK):
        raise BadInput(f"cannot write to the workspace {root}; --to makes a copy with the layer")
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(root, wait=False))
        except BlockingIOError:
            raise BadInput(f"another envopt process is changing {root}") from None
        if (root / LOCAL).is_dir():
            stack.enter_context(locked(root / LOCAL))  # An update that `ws` started ends first.
        yield root
