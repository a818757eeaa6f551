"""Tasks from the prompts in a user's own logs. They have no verifier."""

from collections.abc import Sequence
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.files import digest_json
from envopt.tasks.task import Task
from envopt.tasks.write import Written, require_new, write_tasks
from envopt.trajectory.logs.prompts import prompts_in_logs


def import_tasks(logs: Sequence[str | Path], out: str | Path, *, project: str | None = None) -> Written:
    """Write tasks from the prompts in logs. `project` keeps only sessions with it in their folder's path."""
    file = require_new(out)
    prompts = [found.prompt for found in prompts_in_logs(logs) if (project or "") in (found.project or "")]
    if not prompts:
        raise BadInput(
            "these logs hold no prompt that stands by itself" + (f" for {project}" if project else "")
        )
    return write_tasks(file, [Task(id=f"log-{digest_json(prompt)[:8]}", prompt=prompt) for prompt in prompts])
