"""The first run of a newcomer."""

from pathlib import Path

from envopt.core.choices import Backend
from envopt.core.examples import examples_folder
from envopt.optimize.results import OptimizeResult
from envopt.optimize.start import optimize
from envopt.runs.report import report
from envopt.sandbox.diagnosis import diagnose_bubblewrap
from envopt.store.run import Listener


def demo(*, out: str | Path | None = None, progress: Listener | None = None) -> OptimizeResult:
    """Optimize the bundled company drive and report on it, with no key and no model."""
    company = examples_folder() / "company"
    # No model picks the commands, so without bubblewrap a private copy is enough.
    sandbox: Backend = "bubblewrap" if diagnose_bubblewrap().works else "copy"
    result = optimize(
        company / "workspace", company / "tasks.jsonl", out=out, progress=progress, sandbox=sandbox, steps=1
    )
    report(result.run)
    return result
