"""Stores a workspace's files as blobs without reading those that an earlier snapshot has read.

The cache holds hashes only. Content comes from the store of that earlier snapshot, as hard links, so
each run folder stands alone and deleting runs frees all their space.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from envopt.core.files import cache_folder, digest, write_atomically
from envopt.store.blobs import Blobs

SMALL_BYTES = 1 << 20
ATTEMPTS = 3


class StatCache:
    def __init__(self, root: Path, blobs: Blobs) -> None:
        self._blobs = blobs
        self._store = str(blobs.folder.resolve())
        self._file = cache_folder() / "snapshots" / f"{digest(os.fsencode(root))}.json"
        try:
            self._earlier_store, known = json.loads(self._file.read_bytes())
            self._known: dict[str, str] = dict(known)
        except (OSError, ValueError, TypeError):
            self._earlier_store, self._known = self._store, {}
        self._seen: dict[str, str] = {}
        self._shards: dict[str, set[str]] = {}

    def store(self, path: str, status: os.stat_result) -> str:
        """The blob of a regular file. One that is being written is read again, to get it whole."""
        key = _key(status)
        blob = self._known.get(key)
        if blob and self._fetch(blob):
            self._seen[key] = blob
            return blob
        for _ in range(ATTEMPTS):
            settled = _is_settled(status)
            if status.st_size <= SMALL_BYTES:
                with open(path, "rb") as file:
                    blob = self._blobs.put(file.read())
            else:
                blob = self._blobs.put_file(Path(path))
            status, before = os.lstat(path), status
            if _key(status) == _key(before):
                if settled:
                    self._seen[_key(status)] = blob
                break
        assert blob
        return blob

    def save(self) -> None:
        if self._seen != self._known or self._store != self._earlier_store:
            with suppress(OSError):  # Without a cache the next snapshot is only slower.
                write_atomically(self._file, json.dumps([self._store, self._seen]), 0o600)

    def _fetch(self, blob: str) -> bool:
        """Whether the blob is in the store, or could be linked into it."""
        shard, name = blob[:2], blob[2:]
        if shard not in self._shards:
            os.makedirs(f"{self._store}/{shard}", exist_ok=True)
            self._shards[shard] = set(os.listdir(f"{self._store}/{shard}"))
        if name not in self._shards[shard]:
            try:
                os.link(f"{self._earlier_store}/{shard}/{name}", f"{self._store}/{shard}/{name}")
            except OSError:
                return False
            self._shards[shard].add(name)
        return True


def _key(status: os.stat_result) -> str:
    """The change time catches an edit that keeps the size and puts the old mtime back."""
    return f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _is_settled(status: os.stat_result) -> bool:
    """A second write within one tick of the file system's clock would leave the same times."""
    tick_ns = 50_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return status.st_ino != 0 and time.time_ns() - status.st_ctime_ns > tick_ns
