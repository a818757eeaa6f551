"""The public functions. Each command is a thin call of one; each is imported when first used."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from envopt.agents.doctor import doctor as doctor
    from envopt.agents.turn_client import external_answer as external_answer
    from envopt.agents.turn_client import external_exec as external_exec
    from envopt.agents.turn_client import external_next as external_next
    from envopt.analysis.profile import profile as profile
    from envopt.compiler.build import build as build
    from envopt.compiler.build import refresh as refresh
    from envopt.optimize.audit import audit as audit
    from envopt.optimize.evaluate import evaluate as evaluate
    from envopt.optimize.git_tasks import import_fixes as import_fixes
    from envopt.optimize.logged_tasks import import_tasks as import_tasks
    from envopt.optimize.start import forecast_optimize as forecast_optimize
    from envopt.optimize.start import optimize as optimize
    from envopt.optimize.synth import synth_tasks as synth_tasks
    from envopt.optimize.transfer import transfer as transfer
    from envopt.research.grade import grade as grade
    from envopt.research.scaffold import init_problem as init_problem
    from envopt.research.start import research as research
    from envopt.runs.demo import demo as demo
    from envopt.runs.pipelines import pipeline_of as pipeline_of
    from envopt.runs.pipelines import resume as resume
    from envopt.runs.report import report as report
    from envopt.runs.watch import watch as watch
    from envopt.tasks.files import check_tasks as check_tasks
    from envopt.traverse.serve import serve as serve
    from envopt.traverse.start import traverse as traverse
    from envopt.workspace.apply import Applied

_HOMES = {
    "audit": "optimize.audit",
    "build": "compiler.build",
    "check_tasks": "tasks.files",
    "demo": "runs.demo",
    "doctor": "agents.doctor",
    "evaluate": "optimize.evaluate",
    "external_answer": "agents.turn_client",
    "external_exec": "agents.turn_client",
    "external_next": "agents.turn_client",
    "forecast_optimize": "optimize.start",
    "grade": "research.grade",
    "import_fixes": "optimize.git_tasks",
    "import_tasks": "optimize.logged_tasks",
    "init_problem": "research.scaffold",
    "optimize": "optimize.start",
    "profile": "analysis.profile",
    "refresh": "compiler.build",
    "report": "runs.report",
    "research": "research.start",
    "serve": "traverse.serve",
    "synth_tasks": "optimize.synth",
    "transfer": "optimize.transfer",
    "traverse": "traverse.start",
    "watch": "runs.watch",
    "resume": "runs.pipelines",
    "pipeline_of": "runs.pipelines",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return resolve_name(f"envopt.{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, "apply"])


def apply(layer: str | Path | None, workspace: str | Path, **options: Any) -> "Applied":
    """Install a layer, or a run's, for daily use. `options` are those of `workspace.apply.apply`."""
    from envopt.workspace.apply import apply as install

    applied = install(layer, workspace, **options)
    if applied.measured_with_brief is not None and options.get("to") is None:
        from envopt.compiler.build import accept_left_out

        accept_left_out(applied.workspace)
    return applied
