"""What a file holds behind compression or a wide encoding, so that the checks can read it."""

from envopt.core.archives import unpack
from envopt.core.text import decode, find_encoding

MOST_BYTES = 50_000_000
MOST_DEPTH = 3

_OFFICE_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}


def unpacked(data: bytes) -> bytes:
    """A file that cannot be unpacked is given as it is."""
    for _ in range(MOST_DEPTH):
        found = unpack(data, MOST_BYTES)
        # A workbook keeps all its words on one line, where a faithful copy would look like picked answers.
        if not found or not any(found.members.values()) or _OFFICE_PARTS.intersection(found.members):
            break
        parts = (
            part
            for name, each in found.members.items()
            for part in (name.encode(errors="replace"), _narrow(each))
        )
        data = found.members[""] if list(found.members) == [""] else b"\n".join(parts)
    return _narrow(data)


def _narrow(data: bytes) -> bytes:
    return decode(data).encode() if find_encoding(data).startswith(("utf-16", "utf-32")) else data
