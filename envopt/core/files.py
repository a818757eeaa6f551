"""Hashing, and file operations that survive a crash."""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
"""Without O_BINARY, Windows would put a carriage return before every newline."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_json(value: object) -> str:
    """The same for equal values, whatever the order of their keys."""
    return digest(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def write_atomically(path: str | Path, data: bytes | str, mode: int = 0o644) -> None:
    """A reader sees the old file or the new one, never a part."""
    # Without pathlib, which would take most of the time of a snapshot that calls this for every file.
    folder = os.path.dirname(path) or "."
    partial = f"{folder}/.{os.urandom(16).hex()}.partial"
    try:
        descriptor = os.open(partial, _NEW_FILE, mode)
    except FileNotFoundError:
        os.makedirs(folder, exist_ok=True)
        descriptor = os.open(partial, _NEW_FILE, mode)
    try:
        try:
            left = memoryview(data.encode() if isinstance(data, str) else data)
            while left:
                left = left[os.write(descriptor, left) :]
        finally:
            os.close(descriptor)
        os.replace(partial, path)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(partial)
        raise


def remove_tree(path: Path) -> None:
    """Remove a folder if it is there, even where an agent or an overlay left parts of it unreadable."""
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    path.chmod(0o700)
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)


def remove_path(path: Path) -> None:
    """Remove whatever is there. A link is not followed."""
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    elif os.path.lexists(path):
        path.unlink()


def cache_folder() -> Path:
    """Where envopt keeps what it can make again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "envopt"
