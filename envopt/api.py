"""The public functions. Each command is a thin call of one; each is imported when first used."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from envopt.core.errors import BadInput
from envopt.core.values import Value
from envopt.store.run import Listener, Run

if TYPE_CHECKING:
    from envopt.agents.desk_client import external_answer as external_answer
    from envopt.agents.desk_client import external_exec as external_exec
    from envopt.agents.desk_client import external_next as external_next
    from envopt.agents.doctor import doctor as doctor
    from envopt.analysis.profile import profile as profile
    from envopt.compiler.build import build as build
    from envopt.compiler.build import refresh as refresh
    from envopt.optimize.audit import audit as audit
    from envopt.optimize.demo import demo as demo
    from envopt.optimize.evaluate import evaluate as evaluate
    from envopt.optimize.git_tasks import import_fixes as import_fixes
    from envopt.optimize.logged_tasks import import_tasks as import_tasks
    from envopt.optimize.start import forecast_optimize as forecast_optimize
    from envopt.optimize.start import optimize as optimize
    from envopt.optimize.synth import synth_tasks as synth_tasks
    from envopt.optimize.transfer import transfer as transfer
    from envopt.report.watch import watch as watch
    from envopt.report.write import report as report
    from envopt.research.grade import grade as grade
    from envopt.research.scaffold import init_problem as init_problem
    from envopt.research.start import research as research
    from envopt.tasks.files import check_tasks as check_tasks
    from envopt.traverse.serve import serve as serve
    from envopt.traverse.start import traverse as traverse
    from envopt.workspace.apply import Applied

_HOMES = {
    "audit": "optimize.audit",
    "build": "compiler.build",
    "check_tasks": "tasks.files",
    "demo": "optimize.demo",
    "doctor": "agents.doctor",
    "evaluate": "optimize.evaluate",
    "external_answer": "agents.desk_client",
    "external_exec": "agents.desk_client",
    "external_next": "agents.desk_client",
    "forecast_optimize": "optimize.start",
    "grade": "research.grade",
    "import_fixes": "optimize.git_tasks",
    "import_tasks": "optimize.logged_tasks",
    "init_problem": "research.scaffold",
    "optimize": "optimize.start",
    "profile": "analysis.profile",
    "refresh": "compiler.build",
    "report": "report.write",
    "research": "research.start",
    "serve": "traverse.serve",
    "synth_tasks": "optimize.synth",
    "transfer": "optimize.transfer",
    "traverse": "traverse.start",
    "watch": "report.watch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return resolve_name(f"envopt.{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, "apply", "pipeline_of", "resume"])


def apply(layer: str | Path | None, workspace: str | Path, **options: Any) -> "Applied":
    """Install a layer, or a run's, for daily use. `options` are those of `workspace.apply.apply`."""
    from envopt.workspace.apply import apply as install

    applied = install(layer, workspace, **options)
    if applied.measured_with_brief is not None and options.get("to") is None:
        from envopt.compiler.build import accept_left_out

        accept_left_out(applied.workspace)
    return applied


def pipeline_of(run: str | Path) -> str:
    """The name of the function that started a run."""
    with Run.open(Path(run)) as opened:
        return opened.pipeline


def resume(
    run: str | Path, *, progress: Listener | None = None, reviewer: Any = None, **changes: Any
) -> Value:
    """Carry on with a run, and return what its pipeline returns. `changes` are options, like `budget`."""
    changes = {name: value for name, value in changes.items() if value is not None}
    with Run.open(Path(run), write=True) as opened:
        if opened.pipeline not in _HOMES:
            raise BadInput(f"a run of {opened.pipeline} cannot be resumed: start it again")
        if opened.pipeline != "research" and (extra := changes.keys() - {"budget", "jobs", "cluster"}):
            raise BadInput(
                f"--{min(extra).replace('_', '-')} cannot be changed in a run of {opened.pipeline}"
            )
        if opened.pipeline == "optimize":
            changes["reviewer"] = reviewer
        result: Value = resolve_name(f"envopt.{_HOMES[opened.pipeline]}:resume")(
            opened, progress=progress, **changes
        )
        return result
