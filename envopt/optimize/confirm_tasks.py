"""`tasks check --run`: each task's check, tried with no work done and with its solution."""

from pathlib import Path
from typing import Unpack

from envopt.core.errors import BadInput
from envopt.core.flags import takes
from envopt.core.keywords import RolloutKeywords
from envopt.core.scratch import temporary_folder
from envopt.optimize.pipeline import Inputs, find_faults, take_workspace
from envopt.rollout.confirm import Fault
from envopt.rollout.options import RolloutOptions
from envopt.sandbox.backends import choose_backend
from envopt.store.run import Listener, Run
from envopt.tasks.files import TaskFile, check_tasks
from envopt.tasks.write import require_new, write_tasks


class ConfirmedTasks(TaskFile):
    faults: tuple[Fault, ...]
    """The tasks whose check passes with no work done, or fails with their solution."""


@takes(RolloutOptions)
def confirm_tasks(
    file: str | Path,
    workspace: str | Path = ".",
    *,
    keep: str | Path | None = None,
    progress: Listener | None = None,
    **options: Unpack[RolloutKeywords],
) -> ConfirmedTasks:
    """Run the tasks' checks, with no model. `keep` is a new file for the tasks that have no fault."""
    chosen = RolloutOptions.parse(**options | {"target": "external"})
    kept_file, read = require_new(keep, "--keep") if keep else None, check_tasks(file)
    if choose_backend(chosen.sandbox_settings()) == "copy" and not chosen.allow_unisolated:
        raise BadInput(
            "--run runs the tasks' commands, which needs an isolating sandbox: "
            "`envopt doctor` says how to get one, or give --allow-unisolated"
        )
    inputs = Inputs.read(workspace, file, None, chosen)
    chosen = RolloutOptions.parse(**inputs.options)
    with temporary_folder() as scratch, Run.create(scratch / "run", "check", {}) as run:
        run.put("run", "snapshot", take_workspace(run, Path(inputs.workspace), chosen))
        faults = find_faults(run, chosen, inputs.tasks, progress)
    if kept_file:
        write_tasks(kept_file, [task for task in inputs.tasks if all(task.id != one.task for one in faults)])
    warnings = read.warnings
    if unsolved := [task.id for task in read.tasks if task.check and not task.solution]:
        untried = f"{len(unsolved)} of {len(read.tasks)} tasks have no solution to try their check with"
        warnings += (f"{untried} (first: {unsolved[0]})",)
    return ConfirmedTasks(tasks=read.tasks, warnings=warnings, faults=tuple(faults))
