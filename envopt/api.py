"""The public functions. Each command is a thin call of one; each is imported when first used."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from envopt.agents.desk_client import external_answer, external_exec, external_next
    from envopt.analysis.profile import profile
    from envopt.compiler.build import build, refresh
    from envopt.optimize.audit import audit
    from envopt.optimize.evaluate import evaluate
    from envopt.optimize.start import optimize
    from envopt.optimize.synth import synth_tasks
    from envopt.optimize.transfer import transfer
    from envopt.report.watch import watch
    from envopt.report.write import report
    from envopt.research.grade import grade
    from envopt.research.scaffold import init_problem
    from envopt.research.start import research
    from envopt.tasks.files import check_tasks
    from envopt.traverse.start import traverse
    from envopt.workspace.apply import apply

_HOMES = {
    "apply": "workspace.apply",
    "audit": "optimize.audit",
    "build": "compiler.build",
    "check_tasks": "tasks.files",
    "evaluate": "optimize.evaluate",
    "external_answer": "agents.desk_client",
    "external_exec": "agents.desk_client",
    "external_next": "agents.desk_client",
    "grade": "research.grade",
    "init_problem": "research.scaffold",
    "optimize": "optimize.start",
    "profile": "analysis.profile",
    "refresh": "compiler.build",
    "report": "report.write",
    "research": "research.start",
    "synth_tasks": "optimize.synth",
    "transfer": "optimize.transfer",
    "traverse": "traverse.start",
    "watch": "report.watch",
}
__all__ = [
    "apply",
    "audit",
    "build",
    "check_tasks",
    "evaluate",
    "external_answer",
    "external_exec",
    "external_next",
    "grade",
    "init_problem",
    "optimize",
    "profile",
    "refresh",
    "report",
    "research",
    "synth_tasks",
    "transfer",
    "traverse",
    "watch",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return resolve_name(f"envopt.{_HOMES[name]}:{name}")
