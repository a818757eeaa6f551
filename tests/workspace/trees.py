import os
from pathlib import Path

from envopt.workspace.layer import LayerConfig, write_config


def write(root: Path, files: dict) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def make_layer(root: Path, files: dict, **config) -> Path:
    write_config(write(root, files), LayerConfig(**config))
    return root


def contents(root: Path) -> dict:
    return {name: state[0] for name, state in exact_state(root).items() if state[0] is not None}


def exact_state(root: Path) -> dict:
    """Each path's bytes or link, mode and, for a file, mtime."""
    state = {}
    for path in root.rglob("*"):
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        status = path.lstat()
        state[str(path.relative_to(root))] = content, status.st_mode, content and status.st_mtime_ns
    return state
