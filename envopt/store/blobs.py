"""Content stored once, under its hash."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from envopt.core.errors import EnvoptError
from envopt.core.files import digest, digest_file, write_atomically
from envopt.store.deltas import apply_delta, base_of, write_delta


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, blob: str) -> Path:
        """A blob that is stored as a delta is unpacked first."""
        path = self.filename(blob)
        if not os.access(path, os.F_OK) and os.access(self._delta(blob), os.F_OK):
            self._unpack(blob)
        return Path(path)

    def filename(self, blob: str) -> str:
        """The path of the unpacked blob, as a string, which is faster in loops over many files."""
        return f"{self.folder}/{blob[:2]}/{blob[2:]}"

    def __contains__(self, blob: str) -> bool:
        return os.access(self.filename(blob), os.F_OK) or os.access(self._delta(blob), os.F_OK)

    def get(self, blob: str) -> bytes:
        return self.path(blob).read_bytes()

    def put(self, data: bytes) -> str:
        blob = digest(data)
        if blob not in self:
            write_atomically(self.filename(blob), data)
        return blob

    def put_file(self, source: Path) -> str:
        """Hash the copy, not the source, so that an edit made meanwhile cannot mislabel the blob."""
        with self._partial() as partial:
            shutil.copyfile(source, partial)
            blob = digest_file(partial)
            if blob not in self:
                self.path(blob).parent.mkdir(exist_ok=True)
                partial.replace(self.filename(blob))
        return blob

    def pack(self, blob: str, base: str) -> None:
        """Store a blob as its difference from `base`. Nothing may be reading it."""
        with self._partial() as partial:
            # The base is unpacked first, so two deltas never depend on each other.
            write_delta(self.path(blob), self.path(base), base, partial)
            partial.replace(self._delta(blob))
        os.unlink(self.filename(blob))

    def _unpack(self, blob: str) -> None:
        delta = Path(self._delta(blob))
        with self._partial() as partial:
            apply_delta(delta, self.path(base_of(delta)), partial)
            if digest_file(partial) != blob:
                raise EnvoptError(f"{delta} is damaged")
            partial.replace(self.filename(blob))

    def _delta(self, blob: str) -> str:
        return f"{self.filename(blob)}.delta"

    @contextmanager
    def _partial(self) -> Iterator[Path]:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.folder / f".{uuid.uuid4().hex}.partial"
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)
