"""Content stored once, under its hash."""

import os
import shutil
import uuid
from pathlib import Path

from envopt.core.files import digest, digest_file, write_atomically


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, blob: str) -> Path:
        return Path(self.filename(blob))

    def filename(self, blob: str) -> str:
        """The path as text, for loops over every file of a tree."""
        return f"{self.folder}/{blob[:2]}/{blob[2:]}"

    def __contains__(self, blob: str) -> bool:
        return os.access(self.filename(blob), os.F_OK)

    def get(self, blob: str) -> bytes:
        return self.path(blob).read_bytes()

    def put(self, data: bytes) -> str:
        blob = digest(data)
        if blob not in self:
            write_atomically(self.filename(blob), data)
        return blob

    def put_file(self, source: Path) -> str:
        """Hash the copy, not the source, so that an edit made meanwhile cannot mislabel the blob."""
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.folder / f".{uuid.uuid4().hex}.partial"
        try:
            shutil.copyfile(source, partial)
            blob = digest_file(partial)
            if blob not in self:
                self.path(blob).parent.mkdir(exist_ok=True)
                partial.replace(self.path(blob))
        finally:
            partial.unlink(missing_ok=True)
        return blob
