"""A layer: files to lay over a workspace, with `.envopt/layer.json` to say what else to do."""

import json
import os
import shlex
import stat
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationError

from envopt.core.errors import BadInput, explain
from envopt.core.files import remove_tree, write_atomically
from envopt.core.text import decode
from envopt.core.values import Json, Value
from envopt.store.blobs import Blobs
from envopt.store.run import Run
from envopt.workspace.manifest import Entry, Manifest, copy_entry, read_manifest, write_manifest
from envopt.workspace.paths import (
    LAYER_FOLDER,
    inner_link,
    inner_path,
    is_harness_file,
    is_under,
    require_folder,
)
from envopt.workspace.patterns import Patterns
from envopt.workspace.selection import report_left_out

FORMAT = 1
CONFIG = f"{LAYER_FOLDER}/layer.json"
GUIDE = f"{LAYER_FOLDER}/guide.md"
APPLIED = f"{LAYER_FOLDER}/applied"
"""What `apply` keeps in a workspace to undo itself. It is never part of a layer."""
LOCAL = f"{LAYER_FOLDER}/local"
"""This checkout's own records. They outlast a second `apply`, and are never part of a layer either."""

PLAIN_GUIDES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
"""In a folder with no layer.json, the first of these is the guide."""

InnerPath = Annotated[str, AfterValidator(inner_path)]


class LayerConfig(Value):
    """Commands run under bash in the workspace, with the layer over it."""

    format: int = FORMAT
    guide: InnerPath = GUIDE
    deletions: tuple[InnerPath, ...] = ()
    """Files and folders of the workspace that the layer removes, before its own are laid."""
    settings: Json = Field(default_factory=dict)
    build: tuple[str, ...] = ()
    """Commands that make the derived files again."""
    brief: str | None = None
    """A command that reads a task's prompt and prints its brief."""
    without_brief: str | None = None
    """A line for the guide where no brief is delivered."""
    tools: dict[str, str] = Field(default_factory=dict)
    """The command of each tool wrapper, by name."""
    derived: tuple[str, ...] = ()
    """The files that `build` makes, as .gitignore patterns from the workspace's root."""

    def derived_among(self, paths: Iterable[str]) -> set[str]:
        patterns = Patterns(self.derived)
        return {path for path in paths if path != CONFIG and patterns.covers(path)}

    def to_bytes(self) -> bytes:
        return json.dumps(self.model_dump(), indent=2).encode() + b"\n"


def read_config(folder: str | Path) -> LayerConfig:
    """The defaults where the folder has no layer.json."""
    path = Path(folder, CONFIG)
    return _parse_config(path.read_bytes(), str(path)) if path.is_file() else LayerConfig()


def write_config(folder: str | Path, config: LayerConfig) -> None:
    write_atomically(Path(folder, CONFIG), config.to_bytes())


def stored_config(blobs: Blobs, entries: Manifest) -> LayerConfig:
    blob = entries.get(CONFIG, Entry()).blob
    return _parse_config(blobs.get(blob), CONFIG) if blob else LayerConfig()


def workspace_holding(folder: Path) -> Path | None:
    """The nearest folder with a layer: this one, or one above it."""
    return next((above for above in (folder, *folder.parents) if (above / CONFIG).is_file()), None)


def find_layer(path: str | Path, or_plain: bool = False) -> Path:
    """The layer folder at `path`, or the final layer of the run there. `or_plain` allows a plain folder."""
    folder = require_folder(path, "layer")
    for candidate in (folder, folder / "layer"):
        if (candidate / CONFIG).is_file():
            read_config(candidate)
            return candidate
    if not (folder / "run.db").is_file():
        if or_plain and _plain_guides(folder):
            return folder
        lacking = f"{CONFIG} or {PLAIN_GUIDES[0]}" if or_plain else CONFIG
        raise BadInput(f"{path} is neither a layer (it has no {lacking}) nor a run")
    with Run.open(folder) as run:
        if run.pipeline != "optimize":
            raise BadInput(f"{path} is a run of {run.pipeline}, which makes no layer: name a run of optimize")
    raise BadInput(f"the run {path} has no layer yet: `envopt resume {shlex.quote(str(path))}` finishes it")


def store_layer(blobs: Blobs, folder: str | Path) -> str:
    """The layer's hash. What a layer may not hold is left out with a warning."""
    root = require_folder(folder, "layer")
    config, entries = read_config(root), _read_files(blobs, root)
    if CONFIG not in entries and (guides := _plain_guides(root)):
        # As a guide it reaches every harness, and extends the workspace's own instructions.
        entries = {path: entry for path, entry in entries.items() if path not in guides}
        entries[GUIDE] = Entry(blobs.put_file(root / guides[0]))
    return _store(blobs, entries, config, config.deletions)


def _plain_guides(folder: Path) -> list[str]:
    inside = (name for name in PLAIN_GUIDES if (folder / name).resolve().is_relative_to(folder.resolve()))
    return [name for name in inside if (folder / name).is_file()]


def export_layer(blobs: Blobs, layer: str, to: Path) -> None:
    """Write the layer as a folder of its own, in place of any layer that is there."""
    if to.exists() and not (to / CONFIG).is_file() and (not to.is_dir() or any(to.iterdir())):
        raise BadInput(f"{to} holds something other than a layer: choose a new or empty folder")
    if (to / APPLIED).exists():
        raise BadInput(f"{to} is a workspace with a layer applied: choose a new or empty folder")
    to = to.resolve()
    partial, old = (to.with_name(f".{to.name}.{ending}") for ending in ("partial", "old"))
    for leftover in (partial, old):
        remove_tree(leftover)
    for path, entry in read_manifest(blobs, layer).items():
        copy_entry(blobs, entry, partial / path)
    if to.exists():
        to.rename(old)
    partial.rename(to)
    remove_tree(old)


def revise_layer(
    blobs: Blobs, layer: str | None, written: Path, deleted: Iterable[str], snapshot: str | None = None
) -> str:
    """The layer after someone worked on the workspace under it, as a sandbox's `changes` tell.

    Changes to harness files are dropped; a broken layer.json is BadInput. With the `snapshot`, only
    paths that the workspace really has become deletions.
    """
    removed = [inner_path(path) for path in deleted]
    files = _read_files(blobs, written.resolve())
    folders = {str(folder) for path in files for folder in PurePosixPath(path).parents}
    gone = {*removed, *files}
    earlier = read_manifest(blobs, layer) if layer else {}
    kept = {
        path: entry
        for path, entry in earlier.items()
        if path not in folders and path not in gone and gone.isdisjoint(map(str, PurePosixPath(path).parents))
    }
    entries = kept | files
    config = stored_config(blobs, entries)
    deletions = {path for path in removed if not is_under(path, LAYER_FOLDER)}
    if snapshot and deletions:
        paths = read_manifest(blobs, snapshot)
        deletions &= {*paths, *(str(folder) for path in paths for folder in PurePosixPath(path).parents)}
    return _store(blobs, entries, config, sorted({*config.deletions, *deletions} - entries.keys()))


def _store(blobs: Blobs, entries: Manifest, config: LayerConfig, deletions: Iterable[str]) -> str:
    allowed = []
    for path in deletions:
        if is_harness_file(path) or is_under(path, LAYER_FOLDER):
            report_left_out(f"the deletion of {path}", "a layer cannot change the harness or delete itself")
        else:
            allowed.append(path)
    config = config.model_copy(update={"deletions": tuple(allowed)})
    return write_manifest(blobs, entries | {CONFIG: Entry(blobs.put(config.to_bytes()))})


def _read_files(blobs: Blobs, root: Path) -> Manifest:
    entries: Manifest = {}
    for parent, folders, names in os.walk(root):
        prefix = Path(parent).relative_to(root)
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        folders[:] = [
            name
            for name in folders
            if name not in (".git", "__pycache__", ".pytest_cache")
            and (prefix / name).as_posix() not in (APPLIED, LOCAL)
        ]
        for path in ((prefix / name).as_posix() for name in names + links):
            if entry := _read_file(blobs, root, path):
                entries[path] = entry
    return entries


def _read_file(blobs: Blobs, root: Path, path: str) -> Entry | None:
    mode = (root / path).lstat().st_mode
    if is_harness_file(path):
        report_left_out(path, "a layer cannot change the harness")
    elif stat.S_ISREG(mode):
        kept_mode = (0o755 if mode & stat.S_IXUSR else 0o644) & (0o777 if mode & 0o044 else 0o700)
        return Entry(blobs.put_file(root / path), kept_mode)
    elif not stat.S_ISLNK(mode) or path in (LAYER_FOLDER, APPLIED, LOCAL, CONFIG):
        report_left_out(path, "not a regular file")
    elif link := inner_link(root, path):
        return Entry(link=link)
    else:
        report_left_out(path, "it links outside the workspace")
    return None


def _parse_config(data: bytes, name: str) -> LayerConfig:
    try:
        document = json.loads(decode(data))
        version = document.get("format") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise BadInput(f"{name} has format {version} and this envopt reads {FORMAT}: upgrade envopt")
        return LayerConfig.model_validate(document)
    except ValidationError as error:
        raise BadInput(f"{name}: {explain(error)}") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not valid JSON: {error}") from error
