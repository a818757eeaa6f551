"""How often a test split has been used."""

import secrets
from collections.abc import Sequence

from envopt.core.files import cache_folder, digest_json
from envopt.store.run import Run
from envopt.tasks.task import Task


def count_test_use(run: Run, test: Sequence[Task]) -> int:
    """Each look at a test split wears it out, so looks are counted across this user's runs."""
    if not (name := run.get("run", "name")):
        run.put("run", "name", name := secrets.token_hex(8))
    folder = cache_folder() / "test-uses" / digest_json(sorted(task.prompt for task in test))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}-{len(run.all('step'))}").touch()
        return len(list(folder.iterdir()))
    except OSError:
        return 1
