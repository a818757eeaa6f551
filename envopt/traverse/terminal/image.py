"""A Harbor task's own container image, for tasks that need more than a plain sandbox has."""

import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.files import digest_json
from envopt.sandbox.docker.engine import connect, engine_errors, labels, prepare_image, remove_container
from envopt.tasks.dockerfile import Recipe
from envopt.tasks.harbor import HarborTask


def in_own_image(task: HarborTask, root: Path) -> HarborTask:
    """The task as its image has set it up, with the workdir's files copied out under `root`. Blocks."""
    from docker.errors import NotFound

    api = connect()
    with engine_errors():
        name = prepare_image(api, task.image or _build(task)).name
        own_workdir = (api.inspect_image(name).get("Config") or {}).get("WorkingDir") or "/"
        workdir = own_workdir if own_workdir != "/" and task.workdir == task.recipe.workdir else task.workdir
        container = api.create_container(name, ["true"], labels=labels(), use_config_proxy=False)["Id"]
        try:
            with suppress(NotFound), tempfile.TemporaryFile() as file:
                file.writelines(api.get_archive(container, workdir)[0])
                file.seek(0)
                with tarfile.open(fileobj=file) as archive:
                    archive.extractall((root / workdir.lstrip("/")).parent, filter="tar")
        finally:
            remove_container(api, container)
    built = (task.folder / "environment/Dockerfile").is_file()
    env = {key: value for key, value in task.env.items() if task.recipe.env.get(key) != value}
    recipe = Recipe(copies=() if built else task.recipe.copies)
    return task.model_copy(update={"image": name, "workdir": workdir, "env": env, "recipe": recipe})


def _build(task: HarborTask) -> str:
    """Every time: the engine's cache makes it quick when nothing has changed."""
    context = task.folder / "environment"
    if not (context / "Dockerfile").is_file():
        raise BadInput(f"the task {task.name} has neither a docker_image nor a Dockerfile")
    name = f"localhost/envopt-task:{digest_json(str(context))[:12]}"
    for line in connect().build(path=str(context), tag=name, forcerm=True, decode=True):
        if "error" in line:
            raise BadInput(f"the image of the task {task.name} could not be built: {line['error'].strip()}")
    return name
