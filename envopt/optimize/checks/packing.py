"""What a file holds behind compression or a wide encoding, so that the checks can read it."""

import gzip
import io
import zipfile
import zlib
from contextlib import suppress

from envopt.core.text import decode, find_encoding

MOST_BYTES = 50_000_000
MOST_DEPTH = 3

_OFFICE_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}


def unpacked(data: bytes) -> bytes:
    """A file that cannot be unpacked is given as it is."""
    for _ in range(MOST_DEPTH):
        with suppress(Exception):  # Each format has errors of its own, and Python may be built without one.
            data = _opened(data)
    return _narrow(data)


def _opened(data: bytes) -> bytes:
    if data.startswith(b"\x1f\x8b"):
        with suppress(EOFError, gzip.BadGzipFile):  # zlib stops after one member, but reads a cut-off one.
            return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES)
    if data.startswith((b"\x1f\x8b", b"\x78\x01", b"\x78\x9c", b"\x78\xda")):
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, MOST_BYTES)
    if data.startswith(b"BZh"):
        import bz2

        return bz2.BZ2File(io.BytesIO(data)).read(MOST_BYTES)
    if data.startswith(b"\xfd7zXZ"):
        import lzma

        return lzma.LZMAFile(io.BytesIO(data)).read(MOST_BYTES)
    if data.startswith(b"PK\x03\x04"):
        return _members(data)
    return data


def _members(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # A workbook keeps all its words on one line, where a faithful copy would look like picked answers.
        if _OFFICE_PARTS.intersection(archive.namelist()):
            return data
        parts, left = [], MOST_BYTES
        for member in archive.infolist():
            with archive.open(member) as file:
                content = file.read(left)
            left -= len(content)
            parts += [member.filename.encode(), _narrow(content)]
        return b"\n".join(parts)


def _narrow(data: bytes) -> bytes:
    return decode(data).encode() if find_encoding(data).startswith(("utf-16", "utf-32")) else data
