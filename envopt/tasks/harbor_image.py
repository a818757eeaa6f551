"""Which Harbor tasks run in their own image, and how one is opened, solved and tested there."""

import re
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from envopt.core.errors import BadInput
from envopt.core.scratch import temporary_folder
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Description, Sandbox, SandboxSettings
from envopt.sandbox.diagnosis import diagnose_docker
from envopt.sandbox.docker.images import obtain_image
from envopt.sandbox.docker.whole_system import WholeSystem
from envopt.tasks.harbor import LONGEST_REWARD, REWARD_FILES, REWARDS, SOLUTION, TESTS, HarborTask
from envopt.tasks.harbor_tests import Tested, run_tests
from envopt.tasks.task import Files, Harbor, write_files

SYSTEM_FOLDERS = ("bin", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "usr", "tests")
"""These are a plain sandbox's own, and read-only."""

_INSTALLS = re.compile(
    r"^[^#\n]*?\b((?:apt-get|apt|apk|dnf|yum|pip3?|conda|npm|gem|uv)(?: +-\S+)* +(?:install|add)|uvx)\b",
    re.MULTILINE,
)
_SYSTEM_PATH = re.compile(r"^[^#\n]*(?<![\w./])/(?:usr|etc|var)/", re.MULTILINE)


def impossible_without_image(task: HarborTask) -> str:
    """What the task has that no plain sandbox can follow, if anything."""
    places = [("WORKDIR", task.workdir), *(("COPY to", copy.target) for copy in task.recipe.copies)]
    system = (f"{what} {path}" for what, path in places if path.strip("/").split("/")[0] in SYSTEM_FOLDERS)
    return task.recipe.needs_engine or next(system, "")


def needs_image(task: HarborTask) -> str:
    """What the task has that a plain sandbox can follow only if its system happens to suit."""
    scripts = "\n".join(
        [*task.recipe.commands, _script(task, "tests/test.sh"), _script(task, "solution/solve.sh")]
    )
    installs = _INSTALLS.search(scripts)
    named = f"docker_image = {task.image}" if task.image else ""
    return impossible_without_image(task) or (installs[1] if installs else named)


def runs_in_image(task: HarborTask, settings: SandboxSettings, asked: bool = False) -> bool:
    """A sandbox or an image that the user names is obeyed. Raises BadInput if the task cannot run here."""
    has_image = bool(task.image) or (task.folder / "environment/Dockerfile").is_file()
    if asked and not has_image:
        raise BadInput(f"the task {task.name} has neither a docker_image nor a Dockerfile")
    if not asked and (settings.image or settings.backend not in ("auto", "docker") or not has_image):
        if reason := impossible_without_image(task):
            fix = "leave out --sandbox and --image" if has_image else "give it a Dockerfile"
            raise BadInput(f"the task {task.name} has `{reason}`, which needs its own image: {fix}")
        return False
    asked, reason = asked or settings.backend == "docker", needs_image(task)
    if not (asked or reason):
        return bool(_SYSTEM_PATH.search(_script(task, "solution/solve.sh"))) and diagnose_docker().works
    if not (engine := diagnose_docker()).works:
        why = f"has `{reason}`, so it " if reason else ""
        instead = (
            "" if impossible_without_image(task) else " --sandbox bubblewrap tries it on your own system."
        )
        raise BadInput(
            f"the task {task.name} {why}runs in its own image, which needs a container engine: "
            f"{engine.detail}. {engine.fix}{instead}"
        )
    return True


@asynccontextmanager
async def open_in_image(harbor: Harbor, description: Description) -> AsyncIterator[Sandbox]:
    assert harbor.image
    own = {"backend": "docker", "image": await obtain_image(harbor.image)}
    settings = description.settings.model_copy(update=own)
    description = replace(
        description, settings=settings, whole_system=True, user=harbor.user, workdir=harbor.workdir
    )
    async with open_sandbox(description) as sandbox:
        yield sandbox


async def give_solution(sandbox: Sandbox, harbor: Harbor) -> None:
    await _give(sandbox, SOLUTION, harbor.solution)


async def grade_in_image(sandbox: Sandbox, harbor: Harbor, keep_running: bool) -> Tested:
    """The tests run where the agent worked, since what it did may lie anywhere."""
    assert isinstance(sandbox, WholeSystem)
    if not keep_running:  # Or one of them could write the reward, or use the tests' network.
        await sandbox.end_processes()
    await sandbox.become(harbor.verifier_user)
    await _give(sandbox, TESTS, harbor.tests)
    await _give(sandbox, REWARDS, {})
    with temporary_folder() as rewards:

        async def fetch() -> None:
            for name in REWARD_FILES:
                path = shlex.quote(f"{REWARDS}/{name}")
                read = await sandbox.exec(f"test -f {path} && head -c {LONGEST_REWARD} {path}", timeout=60)
                if not read.exit_code:
                    (rewards / name).write_bytes(read.stdout.encode(errors="replace"))

        return await run_tests(sandbox, harbor.verifier_seconds, harbor.verifier_env, rewards, fetch=fetch)


async def _give(sandbox: Sandbox, target: str, files: Files) -> None:
    assert isinstance(sandbox, WholeSystem)
    with temporary_folder() as folder:
        write_files(files, folder)
        await sandbox.replace_folder(target, folder)


def _script(task: HarborTask, name: str) -> str:
    path = task.folder / name
    return path.read_bytes()[:200_000].decode(errors="replace") if path.is_file() else ""
