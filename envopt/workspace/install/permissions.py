"""Rules that let an agent run the verbs of `ws` that only read. Codex's sandbox needs none."""

import json
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from envopt.core.text import decode
from envopt.workspace.install.mcp import dump_settings, editing
from envopt.workspace.paths import LAYER_FOLDER

TOOL = f"{LAYER_FOLDER}/ws"
READING_VERBS = ("find", "sql", "tables", "read", "lineage", "locate", "symbols")
"""Not `test`, which runs the workspace's code."""
GEMINI_POLICY = ".gemini/envopt-policy.toml"
_GEMINI_PATHS = ["~/.gemini/policies", GEMINI_POLICY]
"""To name any path is to replace the user's own folder, so that is named too."""
_RULE = re.compile(rf"Bash\((.*/)?{re.escape(TOOL)}'? ({'|'.join(READING_VERBS)}):\*\)")


def full_tool(root: Path) -> str:
    """As the hook tells it to an agent that was started in a subfolder."""
    return shlex.quote((root / TOOL).as_posix())


def claude_rules(tools: Iterable[str]) -> list[str]:
    return [f"Bash({tool} {verb}:*)" for tool in tools for verb in READING_VERBS]


def with_claude_rules(data: bytes, tools: Iterable[str]) -> bytes:
    """ValueError if the file cannot be rewritten without loss."""
    with editing(data, "permissions") as settings:
        allowed = settings.setdefault("permissions", {}).setdefault("allow", [])
        allowed.extend([rule for rule in claude_rules(tools) if rule not in allowed])
    return dump_settings(settings, data)


def gemini_policy(tool: str) -> str:
    """Not `tools.allowed`, which would forbid every other command. Any rule of the user's outranks it."""
    prefixes = json.dumps([f"{tool} {verb}" for verb in READING_VERBS], ensure_ascii=False)
    rule = f'[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = {prefixes}\n'
    return rule + 'decision = "allow"\npriority = 1\n'


def with_gemini_policy(data: bytes) -> bytes:
    """ValueError if the file cannot be rewritten without loss."""
    with editing(without_rules(data), "policyPaths") as settings:
        settings.setdefault("policyPaths", []).extend(_GEMINI_PATHS)
    return dump_settings(settings, data)


def without_rules(data: bytes, tool: str | None = None) -> bytes:
    """Of one `tool`, or of any. The same bytes where the file has none of ours, or cannot be parsed."""
    try:
        settings, before = json.loads(decode(data)), json.loads(decode(data))
        allowed = settings.get("permissions", {}).get("allow", [])
        if ours := claude_rules([tool]) if tool else [rule for rule in allowed if _RULE.fullmatch(rule)]:
            allowed[:] = [rule for rule in allowed if rule not in ours]
            if not allowed and settings != before:
                del settings["permissions"]["allow"]
                if not settings["permissions"]:
                    del settings["permissions"]
        if not tool and GEMINI_POLICY in (paths := settings.get("policyPaths", [])):
            at = paths.index(GEMINI_POLICY)
            del paths[at - (paths[at - 1 : at + 1] == _GEMINI_PATHS) : at + 1]
            if not paths:
                del settings["policyPaths"]
    except (ValueError, LookupError, TypeError, AttributeError):
        return data
    return data if settings == before else dump_settings(settings, data)
