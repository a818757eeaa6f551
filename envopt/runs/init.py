"""`init`: build a layer, apply it, and wire up the agents that are installed. It needs no tasks or key."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from envopt.compiler.build import BUILD_COMMAND, compile_layer, recompile
from envopt.compiler.catalog.update import Coverage
from envopt.compiler.recipes import Recipe, parse_recipe
from envopt.compiler.settings import read_settings, write_settings
from envopt.compiler.tool import update_tool
from envopt.core.errors import BadInput
from envopt.core.scratch import temporary_folder
from envopt.runs.apply import install
from envopt.workspace.apply import Applied
from envopt.workspace.install.edits import UNUSED_GUIDE
from envopt.workspace.install.harnesses import found_harnesses, require_harnesses
from envopt.workspace.install.hooks import HOOK_SCRIPT
from envopt.workspace.install.journal import read_journal
from envopt.workspace.install.record import Record, Wiring, read_record, write_record
from envopt.workspace.install.trial import TRIAL, trial_name
from envopt.workspace.layer import APPLIED, CONFIG, LOCAL, read_config
from envopt.workspace.paths import LAYER_FOLDER, is_under, require_folder
from envopt.workspace.selection import Selection


class Initialized(Applied):
    recipe: str | None
    """None where the layer that was there is kept."""
    coverage: Coverage | None


def init(
    workspace: str | Path = ".",
    *,
    harnesses: Sequence[str] = (),
    recipe: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    shared: bool | None = None,
    mcp: bool | None = None,
    home: bool | None = None,
    trial: bool | None = None,
) -> Initialized:
    """Set a workspace up for daily use, with the agents in `harnesses`, or else those that are installed.

    A layer that `apply` or a teammate put there is kept, unless a `recipe` is named. `mcp` serves `ws`
    over MCP. Unless `home` is False, the user's own settings get what subfolders and worktrees need.
    `trial` starts a field trial, or if False ends it.
    `apply(None, workspace, undo=True)` takes all of it out.
    """
    root = require_folder(workspace)
    if root == Path.home().resolve() or root == root.parent:
        raise BadInput(f"{root} is too wide for a workspace: name a project's folder")
    require_harnesses(harnesses)
    record = read_record(root)
    names = tuple(harnesses or (record.wiring.harnesses if record else found_harnesses()))
    notes = [] if names else ["Found no agent here, so the usual ones are set up. --harness NAME picks one."]
    is_kept = (root / CONFIG).is_file() and not recipe and not (record and record.wiring.by_init)
    if shared is None and not record and (ignored := root / LAYER_FOLDER / ".gitignore").is_file():
        shared = "*" not in ignored.read_text().split()  # As a teammate committed it.
    if home is None:
        home = record.wiring.home if record else bool(names)
    choices = {
        "harnesses": names or Wiring().harnesses,
        "hook": True,
        "shared": shared,
        "ws_mcp": mcp,
        "trial": trial_name(root, trial),
        "home": home,
        "by_init": not is_kept,
    }
    with temporary_folder() as layer:
        earlier = read_settings(root)
        selection = Selection(
            include=tuple(include) or earlier.include,
            exclude=tuple(dict.fromkeys((*earlier.exclude, *exclude))),
        )
        if is_kept:
            _copy_layer(root, layer)
            if BUILD_COMMAND in read_config(layer).build:
                notes += update_tool(layer)
                write_settings(layer, earlier.model_copy(update=dict(selection)))
        else:
            chosen = parse_recipe(recipe) if recipe else _recipe_of(record)
            built = compile_layer(root, layer, chosen, selection, reuse=root)
        applied = install(layer, root, choices)
    coverage: Coverage | None
    if is_kept:
        notes.append(f"Kept the layer that was here, whose brief is `{read_config(root).brief}`.")
        if record and (now := read_record(root)):  # Or the user's edits would pass for the layer's own.
            write_record(root, now.model_copy(update={"settings": record.settings, "guide": record.guide}))
        coverage = recompile(root) if BUILD_COMMAND in read_config(root).build else None
    else:
        coverage = Coverage(**{name: getattr(built, name) for name in Coverage.model_fields})
    facts = dict(applied.model_copy(update={"notes": (*notes, *applied.notes)}))
    return Initialized(**facts, recipe=None if is_kept else built.recipe, coverage=coverage)


def _recipe_of(record: Record | None) -> Recipe | None:
    given = record.settings if record else {}
    return (
        Recipe.model_validate({key: given[key] for key in Recipe.model_fields if key in given})
        if given
        else None
    )


def _copy_layer(root: Path, layer: Path) -> None:
    """The layer that lies over the workspace, as a folder of its own."""
    journal = read_journal(root)
    paths = {path.relative_to(root).as_posix() for path in (root / LAYER_FOLDER).rglob("*")}
    paths |= {change.path for change in (journal.changes if journal else ()) if change.kind != "edit"}
    for path in paths - {HOOK_SCRIPT, UNUSED_GUIDE, TRIAL}:
        if (root / path).is_file() and not is_under(path, APPLIED) and not is_under(path, LOCAL):
            (layer / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / path, layer / path, follow_symlinks=False)
