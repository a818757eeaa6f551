"""The container engine: reaching it, its image, and what a killed envopt left in it."""

import functools
import io
import logging
import os
import socket
import tarfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from envopt.core.errors import BadInput, Outage
from envopt.core.files import digest_json
from envopt.core.scratch import is_alive, own_folder

DOCKERFILE = Path(__file__).with_name("Dockerfile")

_preparing = threading.Lock()


@dataclass(frozen=True)
class Image:
    name: str
    path: str | None
    """Its PATH."""
    passwd: bytes


def container_user() -> int:
    """The user's own id, so that mounted files can be used, but never the host's root.

    A rootless engine gives its owner the id 0, and no other id can write the owner's files.
    """
    return 0 if os.getuid() and _is_rootless(connect()) else os.getuid() or 1000


@functools.cache
def _is_rootless(api: Any) -> bool:
    with engine_errors():
        return "name=rootless" in (api.info().get("SecurityOptions") or ())


def labels() -> dict[str, str]:
    """An engine can serve many users and machines, and each clears only its own leftovers."""
    return {
        "envopt.origin": f"{socket.gethostname()}:{own_folder().parent}",
        "envopt.owner": own_folder().name,
    }


@contextmanager
def engine_errors() -> Iterator[None]:
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        raise Outage(
            f"The container engine failed: {getattr(error, 'explanation', None) or error}"
        ) from error


def connect() -> Any:
    """The SDK's low-level client, for the engine that DOCKER_HOST or Docker's current context names."""
    with _preparing:
        return _connect(os.environ.get("DOCKER_HOST"), os.getpid())


def engine_problem() -> str | None:
    try:
        connect()
    except Outage as error:
        return str(error)
    return None


def prepare_image(api: Any, name: str | None) -> Image:
    with _preparing, engine_errors():
        return _prepare_image(api, name)


def remove_container(api: Any, container: str) -> None:
    """Returns once it has gone, even if the engine was already removing it."""
    from docker.errors import APIError

    try:
        api.remove_container(container, force=True, v=True)
    except APIError:
        with suppress(APIError):
            api.wait(container, timeout=60, condition="removed")


def remove_leftovers(api: Any) -> None:
    from docker.errors import APIError

    ours = {"label": f"envopt.origin={labels()['envopt.origin']}"}
    for container in api.containers(all=True, filters=ours):
        if not is_alive(container["Labels"]["envopt.owner"]):
            remove_container(api, container["Id"])
    for volume in api.volumes(filters=ours)["Volumes"] or ():
        if not is_alive(volume["Labels"]["envopt.owner"]):
            with suppress(APIError):
                api.remove_volume(volume["Name"])


@functools.cache
def _connect(host: str | None, pid: int) -> Any:
    """Once for each engine and process."""
    import docker

    with engine_errors():
        api = docker.from_env(timeout=15, max_pool_size=64).api
        if api.version().get("Os", "linux") != "linux":
            raise Outage("The container engine does not run Linux containers")
        api.timeout = 600
        remove_leftovers(api)
    return api


@functools.cache
def _prepare_image(api: Any, name: str | None) -> Image:
    from docker.errors import NotFound

    name = name or _build_default_image(api)
    try:
        variables = (api.inspect_image(name).get("Config") or {}).get("Env") or ()
    except NotFound:
        raise BadInput(f"The engine has no image {name}. Fetch it with: docker pull {name}") from None
    container = api.create_container(name, ["true"], labels=labels(), use_config_proxy=False)["Id"]
    passwd = b""
    try:
        with suppress(NotFound):
            chunks, _ = api.get_archive(container, "/etc/passwd")
            with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
                file = archive.extractfile("passwd")
                passwd = file.read() if file else b""
    finally:
        remove_container(api, container)
    return Image(name, dict(variable.split("=", 1) for variable in variables).get("PATH"), passwd)


def _build_default_image(api: Any) -> str:
    """Named for its content, so a new envopt gets a new image."""
    requirements = [line for line in metadata.requires("envopt-agents") or () if ";" not in line]
    recipe = DOCKERFILE.read_text()
    name = f"localhost/envopt-sandbox:{digest_json([recipe, requirements])[:12]}"
    if not api.images(name=name):
        logging.getLogger(__name__).warning("Building the image %s, once. This downloads about 2 GB.", name)
        arguments = {"REQUIREMENTS": " ".join(requirements)}
        recipe_file = io.BytesIO(recipe.encode())
        for line in api.build(fileobj=recipe_file, tag=name, buildargs=arguments, forcerm=True, decode=True):
            if "error" in line:
                raise BadInput(f"Could not build {DOCKERFILE}: {line['error'].strip()}. Name another image.")
    return name
