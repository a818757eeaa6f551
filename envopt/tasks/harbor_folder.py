"""A folder of Harbor tasks, read as our own tasks."""

import os
import shlex
import tomllib
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.scratch import temporary_folder
from envopt.core.text import read_text
from envopt.tasks.attachments import read_content
from envopt.tasks.dockerfile import stage
from envopt.tasks.harbor import TEST_COMMAND, HarborTask, find_harbor_tasks, read_harbor_task
from envopt.tasks.records import Record
from envopt.tasks.task import Files, Harbor

SYSTEM_FOLDERS = ("bin", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "usr", "tests")
METADATA = ("split", "group", "evidence")
"""The keys of `[metadata]` that mean what a task's fields of those names do."""


def harbor_records(folder: Path) -> list[Record]:
    found = find_harbor_tasks(folder)
    return [_record(read_harbor_task(one), one.relative_to(folder).as_posix()) for one in found]


def _record(task: HarborTask, name: str) -> Record:
    name = task.name if name == "." else name
    if task.recipe.needs_engine:
        raise BadInput(
            f"the task {name} has `{task.recipe.needs_engine}`, which only a build of its image can do"
        )
    with temporary_folder() as root:
        stage(task.recipe, task.folder / "environment", root)
        files, commands = _read_tree(root, name)
    prefix = task.workdir.strip("/") + "/"
    outside = {path: content for path, content in files.items() if not path.startswith(prefix)}
    if system := [path for path in outside if path.partition("/")[0] in SYSTEM_FOLDERS]:
        raise BadInput(f"the task {name} copies to /{system[0]}, where a sandbox cannot write")
    harbor = Harbor(
        workdir=task.workdir,
        env=task.env,
        outside=outside,
        tests=_read_tree(task.folder / "tests", name)[0],
        verifier_env=task.verifier_env,
        verifier_seconds=task.verifier_seconds,
    )
    metadata = tomllib.loads(read_text(task.folder / "task.toml")).get("metadata")
    fields = {key: metadata[key] for key in METADATA if isinstance(metadata, dict) and key in metadata}
    inside = {path.removeprefix(prefix): files[path] for path in files if path not in outside}
    setup = [f"(\n{command}\n)" for command in (*commands, *task.recipe.commands)]
    fields |= {
        "id": name,
        "prompt": task.instruction,
        "check": TEST_COMMAND,
        "files": {
            path: {"text": one} if isinstance(one, str) else one.model_dump() for path, one in inside.items()
        },
        "setup": " &&\n".join(setup),
        "timeout": task.agent_seconds,
        "harbor": harbor.model_dump(),
    }
    return Record(f"task {name}", fields)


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
