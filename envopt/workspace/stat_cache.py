"""Stores a workspace's files as blobs without reading those that an earlier snapshot has read.

The cache holds hashes only. Content comes from the store of that earlier snapshot, as hard links, so
each run folder stands alone and deleting runs frees all their space.
"""

import marshal
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from envopt.core.files import cache_folder, digest, write_atomically
from envopt.store.blobs import Blobs

SMALL_BYTES = 1 << 20
ATTEMPTS = 3

Key = tuple[int, int, int, int, int]

_key: Callable[[os.stat_result], Key] = attrgetter(
    "st_dev", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns"
)
"""The change time catches an edit that keeps the size and puts the old mtime back."""


class StatCache:
    def __init__(self, root: Path, blobs: Blobs) -> None:
        self._blobs = blobs
        self._store = str(blobs.folder.resolve())
        self._file = cache_folder() / "snapshots" / digest(os.fsencode(root))
        try:
            self._earlier_store, known = marshal.loads(self._file.read_bytes())
            self._known: dict[Key, str] = dict(known)
        except (OSError, ValueError, TypeError, EOFError):
            self._earlier_store, self._known = self._store, {}
        self._seen: dict[Key, str] = {}
        self._has_read = False

    def recall(self, statuses: list[os.stat_result]) -> list[str | None]:
        """The blob of each file that need not be read. Those blobs are now in the store."""
        keys = list(map(_key, statuses))
        blobs = list(map(self._known.get, keys))
        shards: dict[str, set[str]] = {}
        for blob in filter(None, blobs):
            shards.setdefault(blob[:2], set()).add(blob[2:])
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            lost = {blob for missing in pool.map(self._fetch, shards, shards.values()) for blob in missing}
        if lost:
            blobs = [None if blob in lost else blob for blob in blobs]
        self._seen = {key: blob for key, blob in zip(keys, blobs, strict=True) if blob}
        return blobs

    def read(self, path: str, status: os.stat_result) -> str:
        """Store a regular file. One that is being written is read again, to get it whole."""
        self._has_read = True
        for _ in range(ATTEMPTS):
            settled = _is_settled(status)
            if status.st_size <= SMALL_BYTES:
                with open(path, "rb", buffering=0) as file:
                    blob = self._blobs.put(file.read())
            else:
                blob = self._blobs.put_file(Path(path))
            status, before = os.lstat(path), status
            if _key(status) == _key(before):
                if settled:
                    self._seen[_key(status)] = blob
                break
        return blob

    def save(self) -> None:
        if self._has_read or self._store != self._earlier_store:
            with suppress(OSError):  # Without a cache the next snapshot is only slower.
                write_atomically(self._file, marshal.dumps((self._store, self._seen)), 0o600)

    def _fetch(self, shard: str, names: set[str]) -> list[str]:
        """Link into one folder of the store what it lacks. Returns the blobs that could not be had."""
        source, target = f"{self._earlier_store}/{shard}/", f"{self._store}/{shard}/"
        os.makedirs(target, exist_ok=True)
        lost = []
        for name in names.difference(os.listdir(target)):
            try:
                os.link(source + name, target + name)
            except OSError:
                lost.append(shard + name)
        return lost


def _is_settled(status: os.stat_result) -> bool:
    """A second write within one tick of the file system's clock would leave the same times."""
    tick_ns = 50_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return status.st_ino != 0 and time.time_ns() - status.st_ctime_ns > tick_ns
