"""Getting a task's own image: from the engine, from its registry, or by building it."""

import asyncio
import os
import stat
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from envopt.core.display import shorten
from envopt.core.errors import BadInput
from envopt.core.files import digest_file, digest_json
from envopt.core.values import Value
from envopt.sandbox.docker.engine import connect, engine_errors
from envopt.sandbox.trees import walk

_in_progress: dict["ImageSource", Future[str]] = {}


class ImageSource(Value):
    """It has a `name`, a `context`, or both."""

    name: str | None = None
    context: str | None = None
    """The folder of its Dockerfile, which is built if the name cannot be had."""
    tag: str | None = None
    """For that build. It names the folder's content."""
    build_seconds: float = 600


def content_tag(context: Path) -> str:
    def content(path: Path, mode: int) -> str:
        return digest_file(path) if stat.S_ISREG(mode) else os.readlink(path) if stat.S_ISLNK(mode) else ""

    files = sorted((name, s.st_mode, content(context / name, s.st_mode)) for name, s in walk(context))
    return f"localhost/envopt-task:{digest_json(files)[:16]}"


async def obtain_image(source: ImageSource) -> str:
    """Its name in the engine. Callers share one build, which does not hold up Ctrl-C. Raises BadInput."""
    new: Future[str] = Future()
    new.set_running_or_notify_cancel()
    future = _in_progress.setdefault(source, new)
    if future is new:
        future.add_done_callback(lambda _: _in_progress.pop(source))
        threading.Thread(target=_settle, args=(future, lambda: _obtain(source)), daemon=True).start()
    return await asyncio.wrap_future(future)


def _settle(future: Future[str], work: Callable[[], str]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)


def _obtain(source: ImageSource) -> str:
    api = connect()
    with engine_errors():
        for name in filter(None, (source.name, source.tag)):
            if _is_there(api, name):
                return name
        if source.name:
            if not (problem := _pull(api, source.name)):
                return source.name
            if not source.context:
                raise BadInput(f"its image {source.name} could not be pulled: {problem}")
        return _build(api, source)


def _is_there(api: Any, name: str) -> bool:
    from docker.errors import APIError

    try:
        return bool(api.inspect_image(name))
    except APIError:
        return False


def _pull(api: Any, name: str) -> str | None:
    """What went wrong."""
    from docker.errors import DockerException

    try:
        return next(
            (line["error"] for line in api.pull(name, stream=True, decode=True) if "error" in line), None
        )
    except DockerException as error:
        return str(getattr(error, "explanation", None) or error)


def _build(api: Any, source: ImageSource) -> str:
    from docker.errors import APIError

    context, seconds = Path(source.context or ""), source.build_seconds
    if not (source.context and context.is_dir() and (tag := content_tag(context)) == source.tag):
        raise BadInput(f"its image is not in the engine, and {context} is no longer what it was built from")
    output, deadline = "", time.monotonic() + seconds
    try:
        for line in api.build(path=str(context), tag=tag, forcerm=True, decode=True, timeout=seconds):
            output = (output + line.get("stream", ""))[-400:]
            late = time.monotonic() > deadline and f"it took more than {seconds:g} seconds"
            if problem := line.get("error") or late:
                raise BadInput(
                    f"its image could not be built: {problem.strip()}, after: {shorten(output, 400)}"
                )
    except APIError as error:
        raise BadInput(f"its image could not be built: {error.explanation}") from error
    return tag
