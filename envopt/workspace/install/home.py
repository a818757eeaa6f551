"""A workspace's entries in the user's own settings, for agents that are started in a subfolder or worktree.

There, a harness reads none of the workspace's settings. Each entry names this workspace by its full path.
"""

import json
import os
import shlex
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from envopt.core.files import digest, write_atomically
from envopt.core.text import decode
from envopt.workspace.install.harnesses import HARNESSES, home_folder
from envopt.workspace.install.hooks import HOOK_SCRIPT, with_hook, without_hook
from envopt.workspace.install.permissions import (
    TOOL,
    full_tool,
    gemini_policy,
    with_claude_rules,
    without_rules,
)


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.script = shlex.quote((root / HOOK_SCRIPT).as_posix())
        self.changed: list[str] = []
        self.notes: list[str] = []

    def set_up(self, harnesses: Iterable[str]) -> None:
        """Give these harnesses their entries, and take those of the others out. A failure is a note."""
        wanted = set(harnesses)
        if (self.root / ".git").is_dir():  # Claude Code finds a repository's own settings from anywhere.
            wanted.discard("claude-code")
        for name, harness in HARNESSES.items():
            if harness.hook:
                file = home_folder(name) / harness.hook.home_file
                try:
                    if name == "gemini":
                        self._set_policy(name in wanted and (self.root / TOOL).is_file())
                    if name in wanted:
                        self._add(name, file, harness.hook.event)
                    elif file.is_file():
                        self._remove(file)
                except (OSError, ValueError) as error:
                    self.notes.append(
                        f"{file} was left alone, so start {name} in the workspace's root: {error}."
                    )

    def _add(self, name: str, file: Path, event: str) -> None:
        data = file.read_bytes() if file.exists() else b""
        new = with_hook(data, event, f"{self.script} {name} home")
        if name == "claude-code" and (self.root / TOOL).is_file():
            new = with_claude_rules(new, [full_tool(self.root)])
        if HOOK_SCRIPT.encode() not in data:
            write_atomically(_original(file), data, 0o600)
            if data:
                _copy_times(file, _original(file))
        if new != data:
            _write(file, new)
        self.changed.append(str(file))

    def _remove(self, file: Path) -> None:
        """The last workspace to leave gives the file its own bytes back, unless it was edited since."""
        data, original = file.read_bytes(), _original(file)
        if (
            new := without_rules(without_hook(data, f"python3 {self.script} "), full_tool(self.root))
        ) == data:
            return
        is_last = HOOK_SCRIPT.encode() not in new
        if is_last and original.is_file() and _parsed(new) == _parsed(original.read_bytes()):
            new = original.read_bytes()
        if new or file.is_symlink():
            _write(file, new)
            if original.is_file() and new == original.read_bytes():
                _copy_times(original, file)
        else:
            file.unlink()
        if is_last:
            original.unlink(missing_ok=True)
            with suppress(OSError):
                file.parent.rmdir()
        self.changed.append(str(file))

    def _set_policy(self, is_wanted: bool) -> None:
        file = home_folder("gemini") / "policies" / f"envopt-{digest(os.fsencode(self.root))[:12]}.toml"
        if is_wanted:
            write_atomically(file, gemini_policy(full_tool(self.root)))
        elif file.is_file():
            file.unlink()
            with suppress(OSError):
                file.parent.rmdir()
        else:
            return
        self.changed.append(str(file))


def _original(file: Path) -> Path:
    """Beside the file, since it may hold keys. Empty where there was no file."""
    return file.with_name(f"{file.name}.before-envopt")


def _copy_times(source: Path, target: Path) -> None:
    os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))


def _parsed(data: bytes) -> object:
    """Less the empty parts, which go when our entries do."""
    return json.loads(
        decode(data).strip() or "{}",
        object_hook=lambda part: {key: value for key, value in part.items() if value not in ({}, [])},
    )


def _write(file: Path, data: bytes) -> None:
    """Through a link, as into a folder of dotfiles, and with the mode that the file has."""
    write_atomically(file.resolve(), data, stat.S_IMODE(file.stat().st_mode) if file.exists() else 0o600)
