"""How often a test split has been used."""

import secrets
from collections.abc import Sequence

from envopt.core.files import cache_folder, digest_json
from envopt.store.run import Run
from envopt.tasks.task import Task


def count_test_use(run: Run, test: Sequence[Task]) -> int:
    """Count this user's runs on these test tasks: the best of many results overstates a saving."""
    if not (name := run.get("run", "name")):
        run.put("run", "name", name := secrets.token_hex(8))
    folder = cache_folder() / "test-uses" / digest_json(sorted(task.prompt for task in test))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}-{len(run.all('step'))}").touch()
        return len(list(folder.iterdir()))
    except OSError:
        return 1
