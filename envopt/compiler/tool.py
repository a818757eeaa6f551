"""Putting `ws` into a layer."""

from pathlib import Path

from envopt.core.files import digest, remove_tree, write_atomically

TOOL = ".envopt/ws"
LIBRARY = ".envopt/wslib"

_HERE = Path(__file__).parent
_FORMAT_FILES = ("programs/ws/words.py", "programs/ws/records.py", "catalog/schema.py", "code/index.py")
_LAUNCHER = '''\
#!/usr/bin/env python3
"""Search and query this workspace: see `ws --help`. Reads catalog format {format}."""

import os
import sys

sys.dont_write_bytecode = True
from wslib.main import main

sys.exit(main(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), sys.argv[1:]))
'''


def write_tool(layer: Path) -> None:
    remove_tree(layer / LIBRARY)
    for module in sorted((_HERE / "programs/ws").rglob("*.py")):
        write_atomically(layer / LIBRARY / module.relative_to(_HERE / "programs/ws"), module.read_bytes())
    write_atomically(layer / TOOL, _LAUNCHER.format(format=_format()), 0o755)


def tool_fits(layer: Path) -> bool:
    """Whether the layer's tool can read what this envopt builds. If so, it is kept: it may hold edits."""
    launcher = layer / TOOL
    return launcher.is_file() and (layer / LIBRARY).is_dir() and _format().encode() in launcher.read_bytes()


def _format() -> str:
    return digest(b"".join((_HERE / path).read_bytes() for path in _FORMAT_FILES))[:12]
