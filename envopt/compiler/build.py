"""Compile a workspace into a layer, with no model, and keep that layer up to date."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from envopt.compiler.catalog.sources import Changes, Sources, scan
from envopt.compiler.catalog.update import Coverage, pending_changes, untouched, update_catalog
from envopt.compiler.code.layer import FEW_FILES, update_code, with_only_data_read
from envopt.compiler.guide import WITHOUT_BRIEF, guide_for
from envopt.compiler.mirror import mirror_is_stale, update_mirror
from envopt.compiler.programs.ws.catalog import FILE as CATALOG
from envopt.compiler.programs.ws.code.index import FILE as CODE_INDEX
from envopt.compiler.programs.ws.records import FORMAT, MIRROR
from envopt.compiler.programs.ws.upkeep import UNFINISHED
from envopt.compiler.recipes import Contents, Recipe, default_recipe, parse_recipe, recipes_to_race
from envopt.compiler.settings import Settings, read_settings, write_settings
from envopt.compiler.tool import TOOL, set_aside, tool_format, update_tool
from envopt.core.display import shorten
from envopt.core.errors import BadInput, EnvoptError
from envopt.core.files import remove_tree, write_atomically
from envopt.core.values import Json, Value
from envopt.workspace.git import at_ref
from envopt.workspace.layer import (
    APPLIED,
    CONFIG,
    LOCAL,
    LayerConfig,
    read_config,
    workspace_holding,
    write_config,
)
from envopt.workspace.paths import DECLARATION, require_folder
from envopt.workspace.selection import Selection, outside_of, require_scopes

BUILD_COMMAND = '"${ENVOPT_PYTHON:-python3}" -P -m envopt.compiler'
"""-P, so that no file of the workspace is imported in place of a library."""


class Built(Coverage):
    layer: str
    tools: int = 0
    """Of the workspace's services."""
    recipe: str = "full"
    parts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What an earlier layer in the same folder kept or lost."""


class Refreshed(Value):
    stale: bool
    """Whether the catalog is out of date now. Only a check leaves it so."""
    changes: Changes
    commands: tuple[str, ...] = ()
    """The layer's other build commands that were run."""
    coverage: Coverage | None = None
    notes: tuple[str, ...] = ()
    """What was replaced, where an upgrade of envopt made that necessary."""


def build(
    workspace: str | Path,
    out: str | Path,
    *,
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    scope: Sequence[str] = (),
    ref: str | None = None,
    recipe: str | Recipe | None = None,
) -> Built:
    """Write the compiled layer of `workspace` to `out`: a new or empty folder, or an earlier layer.

    `recipe` is a name, or parts joined by +. The default is the earlier layer's, or else suits the files.
    """
    chosen = parse_recipe(recipe) if isinstance(recipe, str) else recipe
    root, layer = require_folder(workspace), Path(out).resolve()
    if root.is_relative_to(layer) or (layer / APPLIED).exists():
        raise BadInput(f"--out {out} holds a workspace: choose a new folder, then `envopt apply` it")
    is_layer = (layer / CONFIG).is_file()
    if layer.exists() and not is_layer and not (layer.is_dir() and {*os.listdir(layer)} <= {".envopt"}):
        raise BadInput(f"--out {out} holds something other than a layer: choose a new or empty folder")
    selection = Selection(include=tuple(include), exclude=(*outside_of(scope), *exclude))
    with at_ref(root, ref) as files:
        require_scopes(files, scope)
        built = compile_layer(files, layer, chosen, selection)
        return built.model_copy(update={"tools": _compile_services(files, layer, built)})


def suitable_recipes(tree: Path, selection: Selection) -> list[Recipe]:
    """The few recipes worth racing in a workspace: the default first, and the advice alone last."""
    return recipes_to_race(Contents.of(scan(tree, selection)))


def compile_layer(
    tree: Path, out: Path, recipe: Recipe | None, selection: Selection, reuse: Path | None = None
) -> Built:
    """The same files give the same bytes. A layer that is there keeps its guide and its other commands.

    `reuse` is another layer of the same workspace. Its catalog is copied, so that no file is read twice.
    """
    sources = scan(tree, selection, skipped=out)
    if selection.include and not sources.files:
        raise BadInput(
            f"--include {', '.join(selection.include)} matches nothing in {tree} that is not ignored"
        )
    contents = Contents.of(sources)
    earlier = read_settings(out) if "brief_tokens" in read_config(out).settings else None
    recipe = recipe or earlier or default_recipe(contents)
    notes = (
        _drop_recipe(out, earlier)
        if earlier and (earlier.parts, earlier.detailed) != (recipe.parts, recipe.detailed)
        else []
    )
    settings = Settings.model_validate(
        dict(recipe) | {"include": selection.include, "exclude": selection.exclude}
    )
    coverage = Coverage(files=0, read=0, coverage=1.0, tables=0, documents=0, unreadable=())
    if recipe.has_tools:
        notes += update_tool(out, renew=True)
        for path in (CATALOG, CODE_INDEX):
            if reuse and (reuse / path).is_file():
                shutil.copy(reuse / path, out / path)
        coverage = _update(out, sources, recipe, afresh=not reuse)
        write_config(out, _with_compiler(read_config(out), recipe))
    if not (guide := out / read_config(out).guide).exists():
        write_atomically(guide, guide_for(recipe, contents, [file.source for file in coverage.unreadable]))
    write_settings(out, settings)
    return Built(layer=str(out), recipe=recipe.name, parts=recipe.parts, notes=tuple(notes), **dict(coverage))


def refresh(workspace: str | Path, check: bool = False) -> Refreshed:
    """Rebuild what changed in a workspace that has a layer applied. With `check`, only say what has."""
    root = require_folder(workspace)
    if not (root / CONFIG).is_file():
        if above := workspace_holding(root):
            raise BadInput(f"{workspace} has no layer, but {above} has: refresh that folder")
        raise BadInput(f"{workspace} has no layer: run `envopt build`, then `envopt apply LAYER {workspace}`")
    commands = read_config(root).build
    if BUILD_COMMAND not in commands:
        if check:
            raise BadInput("--check compares a catalog with its sources, and this layer builds no catalog")
        return Refreshed(stale=False, changes=Changes(), commands=_run(commands, root))
    settings = read_settings(root)
    sources = scan(root, _selection(settings))
    changes = pending_changes(_catalogued(sources, settings), root / CATALOG)
    if check:
        stale = tool_format(root) != FORMAT or changes.any
        return Refreshed(
            stale=stale or ("mirror" in settings.parts and mirror_is_stale(root)), changes=changes
        )
    notes = update_tool(root)
    at = commands.index(BUILD_COMMAND)
    before = _run(commands[:at], root)
    coverage = recompile(root) if before else _update(root, sources, settings)
    if after := _run(commands[at + 1 :], root):
        coverage = recompile(root)  # Or `ws` would report what those commands wrote as new.
    _compile_services(root, root, coverage)
    return Refreshed(
        stale=False, changes=changes, commands=before + after, coverage=coverage, notes=tuple(notes)
    )


def accept_left_out(workspace: str | Path) -> None:
    """Stop `ws` from calling new the secrets, links and ignored files that a run's snapshot left out.

    It runs none of the layer's commands. A catalog that is stale is dated back, so that `ws` trusts no file.
    """
    root = require_folder(workspace)
    if BUILD_COMMAND in read_config(root).build and (root / CATALOG).is_file():
        settings = read_settings(root)
        sources = _catalogued(scan(root, _selection(settings)), settings)
        is_stale = pending_changes(sources, root / CATALOG).any
        if not is_stale:
            update_catalog(sources, root / CATALOG)
        os.utime(root / CATALOG, (0, 0) if is_stale else None)


def recompile(root: Path) -> Coverage:
    """Bring the compiler's own files up to date, in a workspace under its layer."""
    settings = read_settings(root)
    return _update(root, scan(root, _selection(settings)), settings)


def keep_up(root: Path, changed: Iterable[str]) -> None:
    """As `recompile`, for just what was touched since the last update, or is in `changed`."""
    if BUILD_COMMAND not in read_config(root).build or tool_format(root) != FORMAT:
        raise EnvoptError("this layer's catalog is not one that `ws` can update: run `envopt refresh`")
    started, settings = _now(root), read_settings(root)
    known = {} if (root / UNFINISHED).exists() else untouched(root, root / CATALOG, changed)
    (root / UNFINISHED).touch()
    sources = scan(root, _selection(settings), known=known)
    _update(root, sources, settings, unchanged=known.keys() & sources.files.keys())
    os.utime(root / CATALOG, ns=(started, started))  # What was edited meanwhile is still newer.
    (root / UNFINISHED).unlink()


def _now(root: Path) -> int:
    """By the clock of the workspace's file system."""
    os.utime(root / LOCAL)
    return (root / LOCAL).stat().st_mtime_ns


def _compile_services(root: Path, layer: Path, coverage: Coverage) -> int:
    if not (root / DECLARATION).is_file() or not read_settings(layer).has_tools:
        return 0
    from envopt.compiler.services.build import compile_services

    return compile_services(root, layer, has_files=bool(coverage.files))


def _update(
    layer: Path, sources: Sources, recipe: Recipe, afresh: bool = False, unchanged: Iterable[str] = ()
) -> Coverage:
    coverage = update_catalog(_catalogued(sources, recipe), layer / CATALOG, afresh)
    secrets = {*coverage.secrets, *update_code(sources, layer)}
    if "mirror" in recipe.parts:
        update_mirror(layer, unchanged)
    return coverage.model_copy(update={"secrets": tuple(sorted(secrets))})


def _catalogued(sources: Sources, recipe: Recipe) -> Sources:
    is_large = len(sources.files) > FEW_FILES and {"catalog", "mirror"}.isdisjoint(recipe.parts)
    is_for_code = is_large and Contents.of(sources).is_mostly_code
    return with_only_data_read(sources) if is_for_code else sources


def _drop_recipe(layer: Path, recipe: Recipe) -> list[str]:
    """Make room for another recipe. What a person may have edited is moved aside, and the rest removed."""
    remove_tree(layer / MIRROR)
    for path in (CATALOG, CODE_INDEX):
        (layer / path).unlink(missing_ok=True)
    own = [f".envopt/{name}" for name in os.listdir(layer / ".envopt") if not name.startswith("previous-")]
    folder = set_aside(layer, own)
    return [f"This layer had the recipe {recipe.name}. Its guide, tools and settings are in {folder}/."]


def _with_compiler(config: LayerConfig, recipe: Recipe) -> LayerConfig:
    derived = [f"/{CATALOG}", f"/{CODE_INDEX}"] + [f"/{MIRROR}/"] * ("mirror" in recipe.parts)
    own: Json = {
        "build": tuple(dict.fromkeys((*config.build, BUILD_COMMAND))),
        "derived": tuple(dict.fromkeys((*config.derived, *derived))),
    }
    if "brief" in recipe.parts:
        own["brief"] = config.brief or f"{TOOL} brief"
        if "catalog" in recipe.parts:
            own["without_brief"] = config.without_brief or WITHOUT_BRIEF
    return config.model_copy(update=own)


def _selection(settings: Settings) -> Selection:
    return Selection(include=settings.include, exclude=settings.exclude)


def _run(commands: tuple[str, ...], root: Path) -> tuple[str, ...]:
    """Their inputs are unknown, so they always run."""
    for command in commands:
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=root,
            env=os.environ | {"ENVOPT_PYTHON": sys.executable},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            said = shorten((done.stderr or done.stdout)[-600:], 600)
            raise EnvoptError(f"the layer's build command `{command}` ended with {done.returncode}: {said}")
    return commands
