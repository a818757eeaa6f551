"""What `apply` adds to a layer's files: the guide's block, prompt hooks, an MCP server, ignore rules."""

import re
import sys
from collections.abc import Sequence
from importlib.resources import files

from envopt.core.text import decode
from envopt.workspace.install.harnesses import HARNESSES, HOOK_SCRIPT, with_hook
from envopt.workspace.install.markers import with_block, without_block
from envopt.workspace.install.mcp import MCP_SETTINGS, with_server
from envopt.workspace.install.plan import Plan
from envopt.workspace.paths import LAYER_FOLDER


def add_hooks(plan: Plan, harnesses: Sequence[str], shared: bool) -> dict[str, str]:
    """The settings file of each harness that got a hook."""
    hooked = {}
    for name in harnesses:
        hook = HARNESSES[name].hook
        if hook and (path := plan.editable(hook.shared_file if shared else hook.own_file)):
            try:
                plan.write(path, with_hook(plan.read(path), hook, name), "edit")
                hooked[name] = path
            except ValueError as error:
                plan.notes.append(f"{name} got no hook, since {path} is not plain JSON settings: {error}.")
    if hooked:
        plan.write(HOOK_SCRIPT, (files("envopt") / "compiler/programs/hook.py").read_bytes(), "file")
    return hooked


def add_mcp_server(plan: Plan, harnesses: Sequence[str], shared: bool) -> list[str]:
    """The settings files that got it. A shared one cannot name this machine's Python."""
    written = []
    for name in harnesses:
        settings = MCP_SETTINGS[name]
        if path := plan.editable(settings.file):
            try:
                python = "python3" if shared else sys.executable
                plan.write(path, with_server(plan.read(path), settings, python), "edit")
                written.append(path)
            except ValueError as error:
                plan.notes.append(f"{name} got no MCP server, since {path} cannot take one: {error}.")
    return written


def add_guide(plan: Plan, harnesses: Sequence[str], hooked: Sequence[str]) -> list[str]:
    """The instruction files that got a block. Each harness loads the guide once."""
    guide = decode(plan.read(plan.config.guide)).strip()
    readers: dict[str, list[str]] = {}
    for name in filter(harnesses.__contains__, HARNESSES):
        choices = HARNESSES[name].instructions
        choice = next((choice for choice in choices if plan.read(choice)), choices[-1])
        if path := plan.editable(choice):
            readers.setdefault(path, []).append(name)
    has_own_agents_file = bool(without_block(plan.read("AGENTS.md")).strip())
    written: list[str] = []
    for path, names in readers.items():
        data = plan.read(path)
        text = _guide_text(guide, plan.config.without_brief, [name in hooked for name in names])
        if not text or (
            "AGENTS.md" in written and re.search(rb"(?m)^@(\./)?AGENTS\.md\s*$", without_block(data))
        ):
            continue
        if path == "CLAUDE.md" and has_own_agents_file and not without_block(data):
            # Claude Code reads AGENTS.md only while there is no CLAUDE.md, so a new one must import it.
            text = "@AGENTS.md" if "AGENTS.md" in written else f"@AGENTS.md\n\n{text}"
        plan.write(path, with_block(data, text), "edit")
        written.append(path)
    return written


def add_ignore_rules(plan: Plan, shared: bool) -> None:
    """A catalog copies private data, so Git never sees it. Of a shared layer it sees the rest."""
    prefix = f"{LAYER_FOLDER}/"
    patterns = plan.config.derived
    inside = [
        pattern.removeprefix("/") for pattern in patterns if pattern.removeprefix("/").startswith(prefix)
    ]
    outside = [pattern for pattern in patterns if pattern.removeprefix("/") not in inside]
    rules = ["/applied/", "/local/", "__pycache__/", *(f"/{rule.removeprefix(prefix)}" for rule in inside)]
    plan.write(f"{prefix}.gitignore", "\n".join([*rules, ""] if shared else ["*", ""]).encode(), "file")
    if outside and (shared or (plan.root / ".git").exists()) and (path := plan.editable(".gitignore")):
        plan.write(path, with_block(plan.read(path), "\n".join(outside), comment="# "), "edit")


def _guide_text(guide: str, without_brief: str | None, have_hooks: list[bool]) -> str:
    if not without_brief or all(have_hooks):
        return guide
    return f"{guide}\n{'If no brief came with the task: ' if any(have_hooks) else ''}{without_brief}".strip()
