"""Compile a workspace into a layer, with no model, and keep that layer up to date."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from envopt.compiler.catalog.sources import Changes, Sources, scan
from envopt.compiler.catalog.update import Coverage, pending_changes, update_catalog
from envopt.compiler.code.layer import guide_for, update_code
from envopt.compiler.guide import WITHOUT_BRIEF
from envopt.compiler.programs.ws.catalog import FILE as CATALOG
from envopt.compiler.programs.ws.code.index import FILE as CODE_INDEX
from envopt.compiler.programs.ws.records import FORMAT
from envopt.compiler.settings import Settings, read_settings, write_settings
from envopt.compiler.tool import TOOL, tool_format, update_tool
from envopt.core.display import shorten
from envopt.core.errors import BadInput, EnvoptError
from envopt.core.files import write_atomically
from envopt.core.values import Value
from envopt.workspace.git import at_ref
from envopt.workspace.layer import APPLIED, CONFIG, LayerConfig, read_config, write_config
from envopt.workspace.paths import DECLARATION, require_folder
from envopt.workspace.selection import Selection, outside_of, require_scopes

BUILD_COMMAND = '"${ENVOPT_PYTHON:-python3}" -P -m envopt.compiler'
"""-P, so that no file of the workspace is imported in place of a library."""


class Built(Coverage):
    layer: str
    tools: int = 0
    """Of the workspace's services."""
    notes: tuple[str, ...] = ()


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
) -> Built:
    """Write the compiled layer of `workspace` to `out`: a new or empty folder, or an earlier layer."""
    root, layer = require_folder(workspace), Path(out).resolve()
    if root.is_relative_to(layer) or (layer / APPLIED).exists():
        raise BadInput(f"--out {out} holds a workspace: choose a new folder, then `envopt apply` it")
    is_layer = (layer / CONFIG).is_file()
    if layer.exists() and not is_layer and not (layer.is_dir() and {*os.listdir(layer)} <= {".envopt"}):
        raise BadInput(f"--out {out} holds something other than a layer: choose a new or empty folder")
    chosen = {"include": tuple(include), "exclude": (*outside_of(scope), *exclude)}
    with at_ref(root, ref) as files:
        require_scopes(files, scope)
        coverage = compile_layer(files, layer, read_settings(layer).model_copy(update=chosen))
        tools = _compile_services(files, layer, coverage)
    return Built(layer=str(layer), tools=tools, **dict(coverage))


def compile_layer(tree: Path, out: Path, settings: Settings) -> Coverage:
    """The same files give the same bytes. A layer that is there keeps its guide and its other commands."""
    sources = scan(tree, _selection(settings), skipped=out)
    if settings.include and not sources.files:
        raise BadInput(
            f"--include {', '.join(settings.include)} matches nothing in {tree} that is not ignored"
        )
    coverage = update_catalog(sources, out / CATALOG, afresh=True)
    update_code(sources, out)
    update_tool(out, renew=True)
    config = _with_compiler(read_config(out))
    if not (out / config.guide).exists():
        write_atomically(out / config.guide, guide_for(sources))
    write_config(out, config)
    write_settings(out, settings)
    return coverage


def refresh(workspace: str | Path, check: bool = False) -> Refreshed:
    """Rebuild what changed in a workspace that has a layer applied. With `check`, only say what has."""
    root = require_folder(workspace)
    if not (root / CONFIG).is_file():
        if above := next((folder for folder in root.parents if (folder / CONFIG).is_file()), None):
            raise BadInput(f"{workspace} has no layer, but {above} has: refresh that folder")
        raise BadInput(f"{workspace} has no layer: run `envopt build`, then `envopt apply LAYER {workspace}`")
    commands = read_config(root).build
    if BUILD_COMMAND not in commands:
        if check:
            raise BadInput("--check compares a catalog with its sources, and this layer builds no catalog")
        return Refreshed(stale=False, changes=Changes(), commands=_run(commands, root))
    sources = scan(root, _selection(read_settings(root)))
    changes = pending_changes(sources, root / CATALOG)
    if check:
        return Refreshed(stale=changes.any or tool_format(root) != FORMAT, changes=changes)
    notes = update_tool(root)
    at = commands.index(BUILD_COMMAND)
    before = _run(commands[:at], root)
    coverage = recompile(root) if before else _update(root, sources)
    if after := _run(commands[at + 1 :], root):
        coverage = recompile(root)  # Or `ws` would report what those commands wrote as new.
    _compile_services(root, root, coverage)
    return Refreshed(
        stale=False, changes=changes, commands=before + after, coverage=coverage, notes=tuple(notes)
    )


def accept_left_out(workspace: str | Path) -> None:
    """Stop `ws` from calling new the secrets, links and ignored files that a run's snapshot left out.

    It runs none of the layer's commands, and leaves a catalog that is stale as it is.
    """
    root = require_folder(workspace)
    if BUILD_COMMAND in read_config(root).build and (root / CATALOG).is_file():
        sources = scan(root, _selection(read_settings(root)))
        if not pending_changes(sources, root / CATALOG).any:
            update_catalog(sources, root / CATALOG)


def recompile(root: Path) -> Coverage:
    """Bring the compiler's own files up to date, in a workspace under its layer."""
    return _update(root, scan(root, _selection(read_settings(root))))


def _compile_services(root: Path, layer: Path, coverage: Coverage) -> int:
    if not (root / DECLARATION).is_file():
        return 0
    from envopt.compiler.services.build import compile_services

    return compile_services(root, layer, has_files=bool(coverage.files))


def _update(root: Path, sources: Sources) -> Coverage:
    coverage = update_catalog(sources, root / CATALOG)
    update_code(sources, root)
    return coverage


def _with_compiler(config: LayerConfig) -> LayerConfig:
    own = {
        "build": tuple(dict.fromkeys((*config.build, BUILD_COMMAND))),
        "brief": config.brief or f"{TOOL} brief",
        "without_brief": config.without_brief or WITHOUT_BRIEF,
        "derived": tuple(dict.fromkeys((*config.derived, f"/{CATALOG}", f"/{CODE_INDEX}"))),
    }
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
