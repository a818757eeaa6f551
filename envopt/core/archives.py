"""Opens zip and tar archives and compressed files, in memory and by their first bytes."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from dataclasses import dataclass, field

_DAMAGE = (OSError, EOFError, ValueError, NotImplementedError, zlib.error, lzma.LZMAError)
_STREAMS = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ZLIB = (b"\x78\x01", b"\x78\x9c", b"\x78\xda")


@dataclass
class Unpacked:
    room: int
    """The bytes still allowed. Below 0, there was more than the limit, and the rest is missing."""
    members: dict[str, bytes] = field(default_factory=dict)
    """By name; a compressed file's content is named "". A damaged one has what could be read of it."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why a member is not whole. Damage to the archive itself is under ""."""

    def add(self, name: str, file: io.BufferedIOBase) -> None:
        chunks = []
        try:
            while self.room >= 0 and (chunk := file.read1(1 << 20)):
                chunks.append(chunk)
                self.room -= len(chunk)
        finally:
            self.members[name] = b"".join(chunks)


def unpack(data: bytes, most_bytes: int) -> Unpacked | None:
    """None if it is no archive. A compressed tar is opened as one; other inner archives stay packed."""
    found = Unpacked(most_bytes)
    opener = next((opener for magic, opener in _STREAMS.items() if data.startswith(magic)), None)
    try:
        if data[257:262] == b"ustar":
            _tar(data, found)
        elif opener:
            found.add("", opener(io.BytesIO(data)))  # type: ignore[operator]
        elif data.startswith(_ZLIB):
            found.add("", io.BytesIO(zlib.decompressobj().decompress(data, most_bytes + 1)))
        elif zipfile.is_zipfile(io.BytesIO(data)):
            _zip(data, found)
        else:
            return None
    except (*_DAMAGE, tarfile.TarError, zipfile.BadZipFile) as error:
        found.failures[""] = f"damaged ({error})"
    inner = found.members.get("", b"")
    is_whole_tar = inner[257:262] == b"ustar" and found.room >= 0 and not found.failures
    return unpack(inner, most_bytes) if is_whole_tar else found


def _tar(data: bytes, found: Unpacked) -> None:
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            if member.isfile() and isinstance(file := archive.extractfile(member), io.BufferedIOBase):
                found.add(member.name, file)


def _zip(data: bytes, found: Unpacked) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in (each for each in archive.infolist() if not each.is_dir()):
            if member.flag_bits & 1:
                found.failures[member.filename] = "encrypted"
                continue
            try:
                with archive.open(member) as file:
                    found.add(member.filename, file)  # type: ignore[arg-type]
            except (*_DAMAGE, zipfile.BadZipFile) as error:
                found.failures[member.filename] = f"damaged ({error})"
