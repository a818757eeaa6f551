"""A folder of Harbor tasks, read as our own tasks."""

import os
import shlex
import tomllib
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.scratch import temporary_folder
from envopt.core.text import read_text
from envopt.core.values import Json
from envopt.sandbox.base import SandboxSettings
from envopt.sandbox.docker.images import ImageSource, content_tag
from envopt.tasks.attachments import read_content
from envopt.tasks.dockerfile import stage
from envopt.tasks.harbor import SOLVE_COMMAND, TEST_COMMAND, HarborTask, find_harbor_tasks, read_harbor_task
from envopt.tasks.harbor_image import SYSTEM_FOLDERS, needs_image, runs_in_image
from envopt.tasks.records import Record
from envopt.tasks.task import Files, Harbor

METADATA = ("split", "group", "evidence")
"""The keys of `[metadata]` that mean what a task's fields of those names do."""


def harbor_records(folder: Path, settings: SandboxSettings | None) -> list[Record]:
    """Without `settings`, the tasks are only read, so they may be ones that cannot run here."""
    records = []
    for found in find_harbor_tasks(folder):
        task = read_harbor_task(found)
        in_image = runs_in_image(task, settings) if settings else bool(needs_image(task))
        name = task.name if found == folder else found.relative_to(folder).as_posix()
        records.append(_record(task, name, in_image))
    return records


def in_own_image(task: HarborTask) -> Harbor:
    context = task.folder / "environment"
    built = (context / "Dockerfile").is_file()
    image = ImageSource(
        name=task.image,
        context=str(context) if built else None,
        tag=content_tag(context) if built else None,
        build_seconds=task.build_seconds,
    )
    users: Json = {"user": task.user, "verifier_user": task.verifier_user}
    return Harbor(workdir=task.named_workdir or "", env=task.own_env, image=image, **users, **_hidden(task))


def uploads(task: HarborTask) -> Path | None:
    """With no Dockerfile, environment/ goes into the image's workdir."""
    context = task.folder / "environment"
    return context if context.is_dir() and not (context / "Dockerfile").is_file() else None


def _record(task: HarborTask, name: str, in_image: bool) -> Record:
    if in_image:
        harbor, setup = in_own_image(task), ""
        inside = _read_tree(folder, name)[0] if (folder := uploads(task)) else {}
    else:
        harbor, inside, setup = _followed(task)
    metadata = tomllib.loads(read_text(task.folder / "task.toml")).get("metadata")
    fields = {key: metadata[key] for key in METADATA if isinstance(metadata, dict) and key in metadata}
    fields |= {
        "id": name,
        "prompt": task.instruction,
        "check": TEST_COMMAND,
        "solution": SOLVE_COMMAND if harbor.solution else None,
        "files": {
            path: {"text": one} if isinstance(one, str) else one.model_dump() for path, one in inside.items()
        },
        "setup": setup,
        "timeout": task.agent_seconds,
        "harbor": harbor.model_dump(),
    }
    return Record(f"task {name}", fields)


def _followed(task: HarborTask) -> tuple[Harbor, Files, str]:
    """For a plain sandbox: with the Dockerfile's files in the workdir, and its commands."""
    with temporary_folder() as root:
        stage(task.recipe, task.folder / "environment", root)
        files, commands = _read_tree(root, task.name)
    prefix = task.workdir.strip("/") + "/"
    outside = {path: content for path, content in files.items() if not path.startswith(prefix)}
    if system := [path for path in outside if path.partition("/")[0] in SYSTEM_FOLDERS]:
        raise BadInput(
            f"the task {task.name} copies to /{system[0]}, which needs its own image: give --sandbox docker"
        )
    inside = {path.removeprefix(prefix): files[path] for path in files if path not in outside}
    setup = " &&\n".join(f"(\n{command}\n)" for command in (*commands, *task.recipe.commands))
    return Harbor(workdir=task.workdir, env=task.env, outside=outside, **_hidden(task)), inside, setup


def _hidden(task: HarborTask) -> Json:
    return {
        "tests": _read_tree(task.folder / "tests", task.name)[0],
        "solution": _read_tree(task.folder / "solution", task.name)[0] if task.has_solution else {},
        "verifier_env": task.verifier_env,
        "verifier_seconds": task.verifier_seconds,
    }


def _read_tree(root: Path, name: str) -> tuple[Files, list[str]]:
    """Its files, and commands that make its links and empty folders. No link is followed on the host."""
    files: Files = {}
    commands = []
    for path in sorted(root.rglob("*")):
        inner = path.relative_to(root).as_posix()
        there = shlex.quote(f"/{inner}")
        if path.is_symlink():
            commands.append(
                f'mkdir -p "$(dirname {there})" && ln -sfn -- {shlex.quote(os.readlink(path))} {there}'
            )
        elif path.is_file():
            try:
                files[inner] = read_content(path)
            except ValueError as error:
                raise BadInput(f"the task {name}: {error}") from error
        elif path.is_dir() and not any(path.iterdir()):
            commands.append(f"mkdir -p {there}")
    return files, commands
