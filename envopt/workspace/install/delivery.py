"""What `apply` adds to a layer's files: the guide's block, hooks, permissions, MCP servers, ignore rules."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files

from envopt.core.text import decode
from envopt.workspace.install.harnesses import HARNESSES
from envopt.workspace.install.hooks import HOOK_SCRIPT, script_from, with_hook, without_hook
from envopt.workspace.install.markers import with_block, without_block
from envopt.workspace.install.mcp import ARGUMENTS, MCP_SETTINGS, SERVER, WS_SERVER, with_servers
from envopt.workspace.install.permissions import (
    GEMINI_POLICY,
    TOOL,
    full_tool,
    gemini_policy,
    with_claude_rules,
    with_gemini_policy,
)
from envopt.workspace.install.plan import Plan
from envopt.workspace.install.record import Wiring
from envopt.workspace.paths import LAYER_FOLDER


def add_hooks(plan: Plan, wiring: Wiring) -> dict[str, str]:
    """The settings file of each harness that got a hook."""
    hooked = {}
    for name in wiring.harnesses:
        if hook := HARNESSES[name].hook:
            call = f"{script_from(hook.start, plan.root, wiring.shared)} {name}"

            def change(data: bytes, event: str = hook.event, call: str = call) -> bytes:
                return with_hook(without_hook(data), event, call)

            if path := _edit(
                plan, hook.shared_file if wiring.shared else hook.own_file, change, f"{name} got no hook"
            ):
                hooked[name] = path
                if wiring.shared and hook.own_file != hook.shared_file and (plan.root / ".git").exists():
                    _edit(plan, hook.own_file, change, f"{name} got no hook for subfolders")
    if hooked:
        plan.write(HOOK_SCRIPT, (files("envopt") / "compiler/programs/hook.py").read_bytes(), "file")
    return hooked


def add_permissions(plan: Plan, wiring: Wiring) -> list[str]:
    """The files that allow the verbs of `ws` that read. A shared one names no path of this machine."""
    written = []
    if not plan.read(TOOL) or (plan.config.tools and TOOL.encode() not in plan.read(plan.config.guide)):
        return []
    if "claude-code" in wiring.harnesses:
        hook = HARNESSES["claude-code"].hook
        assert hook
        shared = {hook.shared_file: [TOOL]} if wiring.shared else {}
        for file, tools in (shared | {hook.own_file: [TOOL, full_tool(plan.root)]}).items():
            written.append(
                _edit(plan, file, partial(with_claude_rules, tools=tools), "claude-code may not run `ws`")
            )
    if "gemini" in wiring.harnesses:
        loss = "gemini may not run `ws`"
        if _edit(plan, ".gemini/settings.json", with_gemini_policy, loss):
            written.append(
                _edit(plan, GEMINI_POLICY, partial(with_block, text=gemini_policy(TOOL), comment="# "), loss)
            )
    return list(filter(None, written))


def add_mcp_servers(plan: Plan, wiring: Wiring) -> list[str]:
    """The settings files that got them. A shared one names no path of this machine."""
    commands = {}
    if wiring.mcp:
        commands[SERVER] = ["python3" if wiring.shared else sys.executable, *ARGUMENTS]
    if wiring.ws_mcp and plan.read(f"{LAYER_FOLDER}/wslib/mcp.py"):
        commands[WS_SERVER] = (
            ["python3", TOOL, "mcp"] if wiring.shared else [sys.executable, str(plan.root / TOOL), "mcp"]
        )
    elif wiring.ws_mcp:
        plan.notes.append("This layer has no `ws` that speaks MCP: `envopt build` makes one.")
    written = []
    for name in wiring.harnesses if commands else ():
        change = partial(with_servers, settings=MCP_SETTINGS[name], commands=commands)
        written.append(_edit(plan, MCP_SETTINGS[name].file, change, f"{name} got no MCP server"))
    return list(filter(None, written))


def _edit(plan: Plan, file: str, change: Callable[[bytes], bytes], loss: str) -> str | None:
    """The path that was edited. None, with a note of the `loss`, where it had to be left alone."""
    if path := plan.editable(file):
        try:
            plan.write(path, change(plan.read(path)), "edit")
        except ValueError as error:
            plan.notes.append(f"{loss}, since {path} cannot be edited without loss: {error}.")
            return None
    return path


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
        if TOOL in text and not all(name in hooked for name in names):
            text += "\n`.envopt/` is in the workspace's root."  # A hook would say so when it matters.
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
