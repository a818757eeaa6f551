"""Where each harness looks for a workspace's instructions and prompt hooks."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.text import decode
from envopt.workspace.install.markers import without_block
from envopt.workspace.install.mcp import MCP_SETTINGS, dump_settings, without_server
from envopt.workspace.paths import LAYER_FOLDER

HOOK_SCRIPT = f"{LAYER_FOLDER}/hook.py"


@dataclass(frozen=True)
class Hook:
    own_file: str
    shared_file: str
    event: str
    root: str
    """How a shell that the harness starts names the workspace."""


@dataclass(frozen=True)
class Harness:
    program: str
    home: str
    """Its folder in the user's home."""
    instructions: tuple[str, ...]
    """The first of these that exists takes the guide; the last is made where none does."""
    hook: Hook | None = None


HARNESSES = {
    "codex": Harness(
        "codex",
        ".codex",
        ("AGENTS.override.md", "AGENTS.md"),
        Hook(".codex/hooks.json", ".codex/hooks.json", "UserPromptSubmit", "."),
    ),
    "opencode": Harness("opencode", ".config/opencode", ("AGENTS.md",)),
    "claude-code": Harness(
        "claude",
        ".claude",
        ("CLAUDE.md",),
        Hook(
            ".claude/settings.local.json",
            ".claude/settings.json",
            "UserPromptSubmit",
            "${CLAUDE_PROJECT_DIR:-.}",
        ),
    ),
    "gemini": Harness(
        "gemini",
        ".gemini",
        ("GEMINI.md",),
        Hook(".gemini/settings.json", ".gemini/settings.json", "BeforeAgent", "${GEMINI_PROJECT_DIR:-.}"),
    ),
}
_HOOKS = [harness.hook for harness in HARNESSES.values() if harness.hook]
_HOOK_FILES = {path for hook in _HOOKS for path in (hook.own_file, hook.shared_file)}
INSTRUCTION_FILES = sorted({path for harness in HARNESSES.values() for path in harness.instructions})
_BLOCK_FILES = {".gitignore", *INSTRUCTION_FILES}

EDITED_FILES = sorted(_HOOK_FILES | _BLOCK_FILES | {settings.file for settings in MCP_SETTINGS.values()})
"""The user's files that `apply` may add a block, a hook or an MCP server to."""


def require_harnesses(names: Iterable[str]) -> None:
    if unknown := set(names) - HARNESSES.keys():
        raise BadInput(f"{', '.join(sorted(unknown))} is not among the harnesses: {', '.join(HARNESSES)}")


def found_harnesses() -> list[str]:
    """Those whose program is on the PATH, or whose folder is in the user's home."""
    return [
        name
        for name, harness in HARNESSES.items()
        if shutil.which(harness.program) or (Path.home() / harness.home).is_dir()
    ]


def without_edits(data: bytes) -> bytes:
    """One of `EDITED_FILES`, less what we added. Empty where nothing else is in it."""
    own = without_server(without_hook(without_block(data)))
    return b"" if own != data and own.strip() in (b"", b"{}") else own


def with_hook(data: bytes, hook: Hook, name: str) -> bytes:
    """The settings file with our one hook. ValueError if it cannot be rewritten without loss."""
    settings = json.loads(decode(without_hook(data)).strip() or "{}")
    # Python exits 2 when the script is missing, and to a harness that means "block this prompt".
    command = f'python3 "{hook.root}/{HOOK_SCRIPT}" {name} || true'
    try:
        groups = settings.setdefault("hooks", {}).setdefault(hook.event, [])
        groups.append({"hooks": [{"type": "command", "command": command}]})
    except AttributeError:
        raise ValueError("its hooks are not laid out as the harness documents them") from None
    return dump_settings(settings, data)


def without_hook(data: bytes) -> bytes:
    """The same bytes where the file has no hook of ours, or cannot be parsed."""
    try:
        settings = json.loads(decode(data))
        events = settings["hooks"]
        ours = [event for event in events if HOOK_SCRIPT in json.dumps(events[event])]
        for event in ours:
            for group in events[event]:
                group["hooks"] = [
                    hook for hook in group["hooks"] if HOOK_SCRIPT not in hook.get("command", "")
                ]
            events[event] = [group for group in events[event] if group["hooks"]]
            if not events[event]:
                del events[event]
    except (ValueError, LookupError, TypeError, AttributeError):
        return data
    if not events:
        del settings["hooks"]
    return dump_settings(settings, data) if ours else data
