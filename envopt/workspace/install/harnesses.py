"""Where each harness looks for instructions, prompt hooks and permissions, and what only its user can do."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.workspace.install.hooks import without_hook
from envopt.workspace.install.markers import without_block
from envopt.workspace.install.mcp import MCP_SETTINGS, without_server
from envopt.workspace.install.permissions import GEMINI_POLICY, without_rules


@dataclass(frozen=True)
class Hook:
    own_file: str
    shared_file: str
    home_file: str
    """In the harness's home folder."""
    event: str
    start: str
    """How a shell that the harness starts names the folder where the harness was started."""


@dataclass(frozen=True)
class Harness:
    program: str
    home: str
    """Its folder in the user's home."""
    instructions: tuple[str, ...]
    """The first of these that exists takes the guide; the last is made where none does."""
    step: str = ""
    """What only the user can do."""
    hook: Hook | None = None


HARNESSES = {
    "codex": Harness(
        "codex",
        ".codex",
        ("AGENTS.override.md", "AGENTS.md"),
        "Start Codex here and trust the folder. Then type /hooks and trust each hook that runs "
        ".envopt/hook.py: until then Codex skips it.",
        Hook(".codex/hooks.json", ".codex/hooks.json", "hooks.json", "UserPromptSubmit", "."),
    ),
    "opencode": Harness("opencode", ".config/opencode", ("AGENTS.md",)),
    "claude-code": Harness(
        "claude",
        ".claude",
        ("CLAUDE.md",),
        "Start Claude Code here, and trust the folder if it asks.",
        Hook(
            ".claude/settings.local.json",
            ".claude/settings.json",
            "settings.json",
            "UserPromptSubmit",
            "${CLAUDE_PROJECT_DIR:-.}",
        ),
    ),
    "gemini": Harness(
        "gemini",
        ".gemini",
        ("GEMINI.md",),
        "Start Gemini CLI here, and trust the folder if it asks.",
        Hook(
            ".gemini/settings.json",
            ".gemini/settings.json",
            "settings.json",
            "BeforeAgent",
            "${GEMINI_PROJECT_DIR:-.}",
        ),
    ),
    "cursor": Harness(
        "cursor-agent",
        ".cursor",
        ("AGENTS.md",),
        "Cursor gets the guide and no brief. Approve `.envopt/ws` when it asks.",
    ),
    "copilot": Harness(
        "copilot",
        ".copilot",
        (".github/copilot-instructions.md",),
        "GitHub Copilot gets the guide and no brief. Approve `.envopt/ws` when it asks.",
    ),
}
_HOOKS = [harness.hook for harness in HARNESSES.values() if harness.hook]
_HOOK_FILES = {path for hook in _HOOKS for path in (hook.own_file, hook.shared_file)}
_GUIDE_FILES = {path for harness in HARNESSES.values() for path in harness.instructions}
INSTRUCTION_FILES = sorted(path for path in _GUIDE_FILES if "/" not in path)
"""Those that a harness loads in a rollout."""

EDITED_FILES = sorted(
    {".gitignore", GEMINI_POLICY, *_HOOK_FILES, *_GUIDE_FILES, *(one.file for one in MCP_SETTINGS.values())}
)
"""The user's files that `apply` may add a block, a hook, a permission or an MCP server to."""


def require_harnesses(names: Iterable[str]) -> None:
    if unknown := set(names) - HARNESSES.keys():
        raise BadInput(f"{', '.join(sorted(unknown))} is not among the harnesses: {', '.join(HARNESSES)}")


def home_folder(name: str) -> Path:
    """Where a harness keeps its user's own settings."""
    variable = {"claude-code": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}.get(name)
    if variable and os.environ.get(variable):
        return Path(os.environ[variable])
    home = os.environ.get("GEMINI_CLI_HOME") if name == "gemini" else None
    return Path(home or Path.home(), HARNESSES[name].home)


def found_harnesses() -> list[str]:
    """Those whose program is on the PATH, or whose folder is in the user's home."""
    return [
        name for name, one in HARNESSES.items() if shutil.which(one.program) or home_folder(name).is_dir()
    ]


def without_edits(data: bytes) -> bytes:
    """One of `EDITED_FILES`, less what we added. Empty where nothing else is in it."""
    own = without_server(without_rules(without_hook(without_block(data))))
    return b"" if own != data and own.strip() in (b"", b"{}") else own
