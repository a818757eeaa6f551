"""The prompt hook's entry in a harness's JSON settings."""

import json
import re
from pathlib import Path

from envopt.core.text import decode
from envopt.workspace.install.mcp import dump_settings, editing
from envopt.workspace.paths import LAYER_FOLDER

HOOK_SCRIPT = f"{LAYER_FOLDER}/hook.py"


def script_from(start: str, root: Path, shared: bool) -> str:
    """How a shell in `start`, at or below the workspace, names the script, wherever the workspace moves."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    if top is None:
        return f'"{start}/{HOOK_SCRIPT}"'
    git = f'git -C "{start}" rev-parse'
    if (root / ".git").is_dir() and not shared:  # A new worktree has no script of its own.
        return f'"$({git} --path-format=absolute --git-common-dir)/../{HOOK_SCRIPT}"'
    below = re.sub(r'([$`"\\])', r"\\\1", (root / HOOK_SCRIPT).relative_to(top).as_posix())
    return f'"$({git} --show-toplevel)/{below}"'


def with_hook(data: bytes, event: str, call: str) -> bytes:
    """`call` is the script with its arguments. ValueError if the file cannot be rewritten without loss."""
    # Python exits 2 when the script is missing, and to a harness that means "block this prompt".
    group = {"hooks": [{"type": "command", "command": f"python3 {call} || true"}]}
    with editing(data, "hooks") as settings:
        groups = settings.setdefault("hooks", {}).setdefault(event, [])
        if group in groups:
            return data
        groups.append(group)
    return dump_settings(settings, data)


def without_hook(data: bytes, script: str = HOOK_SCRIPT) -> bytes:
    """The same bytes where no hook of the file runs `script`, or it cannot be parsed."""
    try:
        settings = json.loads(decode(data))
        events = settings["hooks"]
        ours = [event for event in events if json.dumps(script)[1:-1] in json.dumps(events[event])]
        for event in ours:
            for group in events[event]:
                group["hooks"] = [hook for hook in group["hooks"] if script not in hook.get("command", "")]
            events[event] = [group for group in events[event] if group["hooks"]]
            if not events[event]:
                del events[event]
    except (ValueError, LookupError, TypeError, AttributeError):
        return data
    if not events:
        del settings["hooks"]
    return dump_settings(settings, data) if ours else data
