"""Putting `ws` into a layer, without losing a version that was measured or edited."""

import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from envopt.compiler.programs.ws.records import FORMAT
from envopt.compiler.stemmers import write_stemmers
from envopt.core.errors import BadInput
from envopt.core.files import digest, remove_tree, write_atomically
from envopt.workspace.install.journal import record_replacement

TOOL = ".envopt/ws"
LIBRARY = ".envopt/wslib"
PROGRAMS = Path(__file__).with_name("programs")

_LAUNCHER = '''\
#!/usr/bin/env python3
"""Search and query this workspace: see `ws --help`. Reads catalog format {format}."""
# wslib as it was written: {digest}

import os
import sys

sys.dont_write_bytecode = True
from wslib.main import main

sys.exit(main(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), sys.argv[1:]))
'''


def write_tool(layer: Path) -> None:
    remove_tree(layer / LIBRARY)
    for module in sorted((PROGRAMS / "ws").rglob("*.py")):
        write_atomically(layer / LIBRARY / module.relative_to(PROGRAMS / "ws"), module.read_bytes())
    write_stemmers((layer / TOOL).parent)
    write_atomically(layer / TOOL, _launcher(layer), 0o755)


def tool_format(layer: Path) -> int | None:
    """The catalog format that the layer's `ws` reads, or None if it has none. BadInput if it is too new."""
    if not (layer / TOOL).is_file() or not (layer / LIBRARY).is_dir():
        return None
    stated = re.search(rb"Reads catalog format (\d{1,4})\.", (layer / TOOL).read_bytes())
    found = int(stated[1]) if stated else 1
    if found > FORMAT:
        raise BadInput(f"{layer / TOOL} reads format {found} and this envopt writes {FORMAT}: upgrade envopt")
    return found


def update_tool(layer: Path, *, renew: bool = False) -> list[str]:
    """Make sure that the layer's `ws` can read the current format, and return notes for the user.

    One that can is kept. With `renew`, it is kept only if it was edited. One that cannot is moved aside.
    """
    found = tool_format(layer)
    if found is None or (renew and (layer / TOOL).read_bytes() == _launcher(layer).encode()):
        write_tool(layer)
        return []
    if found == FORMAT:
        return [f"Kept {TOOL}, which was edited."] if renew else []
    folder = set_aside(layer, [TOOL, LIBRARY])
    write_tool(layer)
    record_replacement(layer, [TOOL, LIBRARY], folder)
    return [
        f"Replaced {TOOL}, which cannot read catalog format {FORMAT}. The old one, with any edits, is in "
        f"{folder}/. Briefs and costs may differ from what was measured: `envopt evaluate` measures again."
    ]


def set_aside(layer: Path, paths: Iterable[str]) -> str:
    """Move files and folders to a new folder of the layer, and return its path."""
    names = (f".envopt/previous-{number}" for number in count(1))
    folder = next(name for name in names if not (layer / name).exists())
    (layer / folder).mkdir()
    for path in paths:
        (layer / path).rename(layer / folder / Path(path).name)
    return folder


def _launcher(layer: Path) -> str:
    modules = sorted((layer / LIBRARY).rglob("*.py"))
    return _LAUNCHER.format(format=FORMAT, digest=digest(b"".join(map(Path.read_bytes, modules)))[:12])
