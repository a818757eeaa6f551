"""A file as the pages in which it differs from another. This suits databases, which change in place."""

import gzip
import shutil
import struct
from itertools import count
from pathlib import Path

PAGE_BYTES = 4096

_HEADER = struct.Struct(">64sQ")
"""The base's hash, and the file's size."""
_NUMBER = struct.Struct(">Q")


def write_delta(file: Path, base: Path, base_blob: str, to: Path) -> None:
    with file.open("rb") as new, base.open("rb") as old, gzip.open(to, "wb", compresslevel=1) as delta:
        delta.write(_HEADER.pack(base_blob.encode(), file.stat().st_size))
        for number in count():
            if not (page := new.read(PAGE_BYTES)):
                return
            if page != old.read(PAGE_BYTES):
                delta.write(_NUMBER.pack(number) + page)


def base_of(delta: Path) -> str:
    with gzip.open(delta) as file:
        return str(_HEADER.unpack(file.read(_HEADER.size))[0].decode())


def apply_delta(delta: Path, base: Path, to: Path) -> None:
    shutil.copyfile(base, to)
    with gzip.open(delta) as pages, to.open("r+b") as file:
        file.truncate(_HEADER.unpack(pages.read(_HEADER.size))[1])
        while number := pages.read(_NUMBER.size):
            file.seek(_NUMBER.unpack(number)[0] * PAGE_BYTES)
            file.write(pages.read(PAGE_BYTES))
