"""Files out of the task's sandbox, and into it from the agent's. None is opened on the host."""

import asyncio
import io
import posixpath
import shlex
import tarfile
from pathlib import PurePosixPath

from envopt.sandbox.base import Sandbox
from envopt.traverse.contract import InvalidAction

MOST_BYTES = 16 * 2**20
SECONDS = 60


async def get_file(sandbox: Sandbox, path: str) -> bytes:
    if not path.startswith("/"):
        raise InvalidAction('"path" must be absolute')
    quoted = shlex.quote(path)
    return await _output(sandbox, f"test -f {quoted} && cat {quoted}", f"{path} is not a readable file")


async def send_path(agent: Sandbox, task: Sandbox, source: str, target: str) -> None:
    if source.startswith("/") or ".." in PurePosixPath(source).parts:
        raise InvalidAction('"path_local" must be relative to your workspace, without `..`')
    parent, name = posixpath.split(posixpath.normpath(target))
    if not target.startswith("/") or not name:
        raise InvalidAction('"path_sandbox" must be the absolute path that the file or folder will have')
    source = posixpath.normpath(source)
    pack = f"tar -c --hard-dereference -- {shlex.quote(source)}"
    packed = await _output(agent, pack, f"{source} cannot be read in your workspace")
    unpack = "mkdir -p {0} && tar -x --no-same-owner --no-overwrite-dir -C {0}".format(shlex.quote(parent))
    result = await task.exec(unpack, timeout=SECONDS, stdin=_renamed(packed, source, name))
    if result.exit_code:
        raise InvalidAction(f"cannot write {target}: {result.stderr[-300:].strip()}")


def _renamed(packed: bytes, source: str, name: str) -> bytes:
    renamed = io.BytesIO()
    try:
        with (
            tarfile.open(fileobj=io.BytesIO(packed), mode="r:") as old,
            tarfile.open(fileobj=renamed, mode="w") as new,
        ):
            for member in old:
                if not (member.isfile() or member.isdir()) or member.issparse():
                    raise InvalidAction(f"{member.name} is a link or a special file, which cannot be sent")
                content = old.extractfile(member)
                below = PurePosixPath(member.name).relative_to(source)
                member.name, member.pax_headers = str(name / below), {}
                new.addfile(member, content)
    except (tarfile.TarError, ValueError) as error:
        raise InvalidAction(f"{source} cannot be sent: {error}") from error
    return renamed.getvalue()


async def _output(sandbox: Sandbox, command: str, failure: str) -> bytes:
    process = await sandbox.spawn(f"exec 2>/dev/null; {command}")
    try:
        async with asyncio.timeout(SECONDS):
            await process.stdout.readexactly(MOST_BYTES + 1)
        raise InvalidAction(f"that is more than {MOST_BYTES:,} bytes")
    except asyncio.IncompleteReadError as ended:
        if await process.wait():
            raise InvalidAction(failure) from None
        return ended.partial
    except TimeoutError:
        raise InvalidAction(failure) from None
    finally:
        process.stdin.close()
        process.kill()
