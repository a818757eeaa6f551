"""`status`: what is installed for which agent, whether it is fresh and used, and what to fix."""

import json
import os
import shutil
import statistics
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from envopt.analysis.trial import FieldTrial
from envopt.compiler.build import BUILD_COMMAND, refresh
from envopt.compiler.catalog.sources import Changes
from envopt.core.display import counted, shorten
from envopt.core.locks import is_locked
from envopt.core.values import Json, Value
from envopt.runs.trial import field_trial
from envopt.workspace.install.harnesses import HARNESSES, home_folder
from envopt.workspace.install.hooks import HOOK_SCRIPT
from envopt.workspace.install.markers import block_text
from envopt.workspace.install.mcp import MCP_SETTINGS, SERVER, WS_SERVER
from envopt.workspace.install.permissions import GEMINI_POLICY, TOOL, claude_rules
from envopt.workspace.install.record import COPY_OF, Record, read_record
from envopt.workspace.layer import LOCAL, read_config, workspace_holding
from envopt.workspace.paths import LAYER_FOLDER, require_folder


class AgentStatus(Value):
    harness: str
    guide: str | None
    """These are the files that carry each part, or None where it is not installed."""
    hook: str | None
    permissions: str | None
    mcp: str | None
    last_fired: datetime | None


class Use(Value):
    """Since the layer was first applied here."""

    conversations: int = 0
    prompts: int = 0
    briefs: int = 0
    hook_ms: float | None = None
    """The median time in the hook, less the start of Python."""
    ws_calls: int = 0
    """Those that an agent's sandbox kept from writing in the workspace are not counted."""
    ws_verbs: dict[str, int] | None = None


class Status(Value):
    workspace: str
    installed: bool
    fresh: bool | None = None
    """None where the layer has no catalog."""
    changes: Changes | None = None
    updating: bool = False
    agents: tuple[AgentStatus, ...] = ()
    last_fired: datetime | None = None
    use: Use = Use()
    trial: FieldTrial | None = None
    fixes: tuple[str, ...] = ()


def status(
    workspace: str | Path = ".", *, export: str | Path | None = None, pool: Sequence[str | Path] = ()
) -> Status:
    """Of the workspace that holds this folder, with the result of its field trial.

    `export` is a file for the trial's figures. `pool` names teammates' such files, or folders of them.
    """
    folder = require_folder(workspace)
    root = workspace_holding(folder)
    if root is None:
        fix, pooled = "Run `envopt init` to install a layer.", field_trial(None, (), pool, export)
        return Status(workspace=str(folder), installed=False, trial=pooled, fixes=(fix,))
    if copy_of := _text(root / COPY_OF).strip():
        root = require_folder(copy_of)
    record, firings = read_record(root), read_firings(root)
    agents = [_agent(root, name, firings) for name in (record.wiring.harnesses if record else HARNESSES)]
    agents = [agent for agent in agents if record or agent.guide or agent.hook]
    checked = refresh(root, check=True) if BUILD_COMMAND in read_config(root).build else None
    is_stale, updating = bool(checked and checked.stale), is_locked(root / LOCAL)
    fixes = _general_fixes(root, record, firings) + [
        fix for agent in agents for fix in _agent_fixes(root, agent, record)
    ]
    if is_stale and not updating:
        failure = _text(root / LOCAL / "update.log").strip().rpartition("\n")[2]
        cause = f" The last update failed: {shorten(failure, 200)}" if failure else ""
        fixes.append(f"The catalog is stale: run `envopt refresh`, or let the next prompt update it.{cause}")
    verbs = Counter(line.partition(" ")[2] for line in _text(root / LOCAL / "ws.log").splitlines())
    return Status(
        workspace=str(root),
        installed=True,
        fresh=not is_stale if checked else None,
        changes=checked.changes if checked else None,
        updating=updating,
        agents=tuple(agents),
        last_fired=_last(firings),
        use=Use(
            conversations=len({(one.get("harness"), one.get("conversation")) for one in firings}),
            prompts=len(firings),
            briefs=sum(bool(one.get("brief")) for one in firings),
            hook_ms=statistics.median(one.get("ms", 0) for one in firings) if firings else None,
            ws_calls=verbs.total(),
            ws_verbs=dict(verbs.most_common()),
        ),
        trial=field_trial(root, firings, pool, export),
        fixes=tuple(fixes),
    )


def read_firings(root: Path) -> list[Json]:
    """The hook's log. A line that a crash cut short is passed over."""
    firings = []
    for line in _text(root / LOCAL / "hook.jsonl").splitlines():
        with suppress(ValueError, TypeError, LookupError):
            entry = json.loads(line)
            firings.append(entry | {"time": float(entry["time"])})
    return firings


def _agent(root: Path, name: str, firings: list[Json]) -> AgentStatus:
    harness = HARNESSES[name]
    settings = (harness.hook.shared_file, harness.hook.own_file) if harness.hook else ()
    guides = [path for path in harness.instructions if (root / path).is_file()]

    def holding(paths: tuple[str, ...], *marks: str) -> str | None:
        return next((path for path in paths if any(mark in _text(root / path) for mark in marks)), None)

    policy = holding((GEMINI_POLICY,), TOOL) if holding(settings, GEMINI_POLICY) else None
    return AgentStatus(
        harness=name,
        guide=next((path for path in guides if block_text((root / path).read_bytes())), None),
        hook=holding(settings, HOOK_SCRIPT) if (root / HOOK_SCRIPT).is_file() else None,
        permissions=policy or holding(settings, *claude_rules([TOOL])),
        mcp=holding((MCP_SETTINGS[name].file,), SERVER, WS_SERVER),
        last_fired=_last([one for one in firings if one.get("harness") == name]),
    )


def _general_fixes(root: Path, record: Record | None, firings: list[Json]) -> list[str]:
    fixes = []
    if not record:
        fixes.append("This checkout is not wired up yet: run `envopt init`. It keeps the layer.")
    elif record.root not in ("", str(root)):
        fixes.append(f"The workspace was at {record.root}: run `envopt init` to wire it up here.")
    elif not os.path.isfile(record.python):
        fixes.append(f"{record.python} is gone, which kept the catalog up to date: run `envopt init`.")
    if (root / TOOL).is_file() and not (root / LAYER_FOLDER / "wslib/upkeep.py").is_file():
        fixes.append(
            "This `ws` is too old to update itself: `envopt init --recipe RECIPE` builds a new layer."
        )
    if not shutil.which("python3"):
        fixes.append("The hook and `ws` need `python3` on the PATH.")
    if failed := sum("error" in one for one in firings[-10:]):
        command = f"echo PROMPT | {read_config(root).brief}"
        fixes.append(f"The brief failed for {counted(failed, 'recent prompt')}: `{command}` shows why.")
    return fixes


def _agent_fixes(root: Path, agent: AgentStatus, record: Record | None) -> list[str]:
    name, harness = agent.harness, HARNESSES[agent.harness]
    if record and not agent.guide and not record.blocks.keys().isdisjoint(harness.instructions):
        return [f"{name} has lost its guide: run `envopt init`."]
    if not harness.hook or not read_config(root).brief or (agent.last_fired and agent.hook):
        return []
    if not agent.hook:
        return [f"{name} gets no brief, since it has no hook: run `envopt init`."]
    if name == "codex" and str(root / ".codex") not in _text(home_folder(name) / "config.toml"):
        return [f"Codex has not trusted the hook. {harness.step}"]
    return [f"The hook has not fired for {name} yet. {harness.step}"]


def _last(firings: list[Json]) -> datetime | None:
    return datetime.fromtimestamp(round(firings[-1]["time"]), UTC) if firings else None


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""
