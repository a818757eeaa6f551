"""Moving files into and out of containers.

The workdir never is a host folder: Docker Desktop shares those slowly, and cannot lay an overlay on
them. The lowest tree is sent to a volume once, and each sandbox gets an overlay volume on top of it.
"""

import atexit
import io
import os
import shutil
import stat
import tarfile
import tempfile
import threading
import uuid
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from envopt.core.errors import Outage
from envopt.core.files import digest_json
from envopt.core.scratch import own_folder
from envopt.sandbox.docker.engine import container_user, engine_errors, labels, remove_container
from envopt.sandbox.trees import DEEPEST, LARGEST_HOLE, Listing, is_within

KEPT_TREES = 4
"""How many volumes of trees that no sandbox is using are kept for the next."""

LIST_FILES = r"""
find . -xdev ! -type l ! -readable -exec chmod u+rX {} \; 2>/dev/null
find . -xdev -mindepth 1 -printf '%y %s %b %T@ %C@ %P\0' 2>/dev/null
echo -n end
"""
SEND_FILES = "tar -c --hard-dereference --ignore-failed-read --no-recursion --null -T -"

_lock = threading.Lock()
_tree_volumes: dict[tuple[Any, str], dict[str, str]] = {}
_users: Counter[tuple[Any, str]] = Counter()


def create_volume(api: Any, options: Mapping[str, str] | None = None) -> dict[str, str]:
    name = f"envopt-{uuid.uuid4().hex[:16]}"
    volume: dict[str, str] = api.create_volume(name, "local", options, labels())
    return volume


def remove_volume(api: Any, volume: Mapping[str, str]) -> None:
    """What cannot be removed now is tried again at the next start."""
    with suppress(Outage), engine_errors():
        api.remove_volume(volume["Name"])


@contextmanager
def tree_volume(api: Any, image: str, listing: Listing) -> Iterator[dict[str, str]]:
    """A volume that holds these files, shared by the sandboxes of this process."""
    state = [(path, s.st_ino, s.st_mode, s.st_size, s.st_mtime_ns) for path, (_, s) in listing.items()]
    key = api, digest_json(state)
    with _lock:
        _tree_volumes[key] = volume = _tree_volumes.pop(key, None) or _fill_volume(api, image, listing)
        _users[key] += 1
    try:
        yield volume
    finally:
        with _lock:
            _users.subtract([key])
            _drop_idle_volumes(KEPT_TREES)


def send(api: Any, container: str, folder: str, listing: Listing, files: Mapping[str, bytes | None]) -> None:
    """Put host files, and other files (None for a folder), under a folder of the container."""
    with tempfile.TemporaryFile(dir=own_folder()) as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for path, content in files.items():
                mode = stat.S_IFDIR | 0o755 if content is None else stat.S_IFREG | 0o644
                archive.addfile(_member(path, mode, len(content or b"")), io.BytesIO(content or b""))
            for path, (root, status) in listing.items():
                _add(archive, path, root / path, status)
        file.seek(0)
        api.put_archive(container, folder, file)


def pack(listing: Listing, owner: tuple[int, int]) -> bytes:
    """Host files, as an archive for `tar`."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, (root, status) in listing.items():
            _add(archive, path, root / path, status, owner)
    return packed.getvalue()


def compare(
    found: bytes, before: Listing, since: float, skipped: Collection[str]
) -> tuple[set[str], set[str]]:
    """The written and the deleted paths, from what LIST_FILES printed."""
    written, seen = set(), set()
    for line in found.split(b"\0")[:-1]:
        kind, size, blocks, modified, changed, path = os.fsdecode(line).split(" ", 5)
        if kind not in "dfl" or path.count("/") > DEEPEST or is_within(path, skipped):
            continue
        seen.add(path)
        if int(size) - 512 * int(blocks) >= LARGEST_HOLE:
            continue
        old = before[path][1] if path in before else None
        if old is None or (kind == "d") != stat.S_ISDIR(old.st_mode):
            written.add(path)
        elif kind != "d":
            # A file in a renamed folder keeps its change time.
            moved = kind == "f" and (int(size), int(float(modified))) != (old.st_size, int(old.st_mtime))
            if moved or float(changed) > since:
                written.add(path)
    return written, {path for path in before.keys() - seen if not is_within(path, skipped)}


def receive(file: IO[bytes], into: Path) -> None:
    """Unpack an untrusted archive that was made inside a sandbox."""
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            path = PurePosixPath(member.name)
            escapes = path.is_absolute() or ".." in path.parts or len(os.fsencode(path)) > 2048
            if escapes or any((into / parent).is_symlink() for parent in path.parents[:-1]):
                continue
            place = into / path
            if os.path.lexists(place):
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            if member.isdir():
                place.mkdir()
            elif member.issym():
                place.symlink_to(member.linkname)
            elif member.isreg() and (content := archive.extractfile(member)):
                with place.open("xb") as copy:
                    shutil.copyfileobj(content, copy)
                place.chmod(0o755 if member.mode & 0o100 else 0o644)


def _fill_volume(api: Any, image: str, listing: Listing) -> dict[str, str]:
    volume = create_volume(api)
    host = api.create_host_config(binds=[f"{volume['Name']}:/envopt-tree"], network_mode="none")
    container = api.create_container(
        image, ["true"], labels=labels(), host_config=host, use_config_proxy=False
    )
    try:
        send(api, container["Id"], "/envopt-tree", listing, {})
    finally:
        remove_container(api, container["Id"])
    atexit.unregister(_drop_idle_volumes)
    atexit.register(_drop_idle_volumes, 0)
    return volume


def _drop_idle_volumes(keep: int) -> None:
    idle = [key for key in reversed(_tree_volumes) if not _users[key]]
    for key in idle[keep:]:
        del _users[key]
        remove_volume(key[0], _tree_volumes.pop(key))


def _member(path: str, mode: int, size: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path)
    member.uid = member.gid = container_user()
    member.mode = mode & 0o777 | 0o600
    if stat.S_ISDIR(mode):
        member.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(mode):
        member.type = tarfile.SYMTYPE
    else:
        member.size = size
    return member


def _add(
    archive: tarfile.TarFile,
    path: str,
    source: Path,
    status: os.stat_result,
    owner: tuple[int, int] | None = None,
) -> None:
    """Files that are hard links to one blob must arrive as separate files."""
    member = _member(path, status.st_mode, status.st_size)
    member.uid, member.gid = owner or (member.uid, member.gid)
    member.mtime = int(status.st_mtime)
    if member.issym():
        member.linkname = os.readlink(source)
    if not member.isreg():
        archive.addfile(member)
    elif stat.S_ISREG(status.st_mode):
        with source.open("rb") as content:
            archive.addfile(member, content)
