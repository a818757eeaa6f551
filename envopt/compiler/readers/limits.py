"""What the readers refuse, checked before the work is done. docs/limits.md states the same figures."""

import os
import re
import stat
import zipfile
from pathlib import Path

from envopt.compiler.content import Unreadable
from envopt.core.grid import ZIP_MAGIC
from envopt.core.tables import OLE_MAGIC

MB = 1_000_000
MAX_FILE_BYTES = 200 * MB
DELIMITED = (".csv", ".tsv", ".tab", ".psv")
STREAMED_BYTES = 20 * MB
"""Delimited text that is larger is read a chunk at a time."""
MAX_STREAMED_BYTES = 10_000 * MB
MAX_EXPANDED_BYTES = 500 * MB
MAX_EXPANSION = 200
"""Times its size, for an archive that expands to more than `SMALL_BYTES`."""
SMALL_BYTES = 20 * MB
MAX_MEMBERS = 20_000
MAX_NESTING = 3
"""Archives and attachments inside one another."""
MAX_CELLS = 20_000_000
"""Of one database or Parquet file."""
MAX_PAGES = 3_000

_DATALESS = 0x40000000  # macOS: the content is with a cloud provider, and opening the file would fetch it.
_CLOUD_SUFFIXES = (
    ".icloud",
    ".gdoc",
    ".gsheet",
    ".gslides",
    ".gdraw",
    ".gform",
    ".cloudf",
    ".nextcloud",
    ".paper",
)
_HEAD_BYTES = 4096
_KEY_BYTES = 1 << 16
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY")


def check_file(path: Path) -> bytes:
    """Refuse a file that is too large, secret or not really here. Returns its first bytes."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("not a regular file")
    if path.suffix.lower() in _CLOUD_SUFFIXES or getattr(status, "st_flags", 0) & _DATALESS:
        raise Unreadable("a cloud placeholder; download or export the file itself")
    if problem := size_problem(status.st_size, most_bytes(path)):
        raise Unreadable(problem)
    if path.name.startswith("~$"):
        raise Unreadable("an Office lock file")
    with path.open("rb") as file:
        start = file.read(_KEY_BYTES)
    if not start.startswith(ZIP_MAGIC) and _PRIVATE_KEY.search(start.replace(b"\0", b"")):  # UTF-16 too.
        raise Unreadable("it holds a private key")
    head = start[:_HEAD_BYTES]
    if head.startswith(b"version https://git-lfs"):
        raise Unreadable("a Git LFS placeholder; run `git lfs pull`")
    if head and not head.strip(b"\0"):
        raise Unreadable("only zero bytes: a cloud placeholder, or an unfinished download")
    return head


def most_bytes(path: Path) -> int:
    return MAX_STREAMED_BYTES if path.suffix.lower() in DELIMITED else MAX_FILE_BYTES


def size_problem(size: int, limit: int) -> str:
    return f"too large: {size // MB:,} MB, and the limit is {limit // MB:,} MB" if size > limit else ""


def check_zip(path: Path) -> None:
    """Refuse a zip, or an Office file, by what its index says that it expands to."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile as error:
        raise Unreadable("damaged: cut short, or not a whole zip container") from error
    if len(members) > MAX_MEMBERS:
        raise Unreadable(f"too many members: {len(members):,}, and the limit is {MAX_MEMBERS:,}")
    check_expansion(sum(member.file_size for member in members), path.stat().st_size)


def allowed_expansion(packed: int) -> int:
    return min(MAX_EXPANDED_BYTES, max(SMALL_BYTES, MAX_EXPANSION * packed))


def check_expansion(expanded: int, packed: int) -> None:
    if expanded > allowed_expansion(packed):
        raise Unreadable(f"too large: expands to more than its limit of {allowed_expansion(packed) // MB} MB")


def check_office(path: Path) -> None:
    """Word and PowerPoint wrap a file that has a password in their older container."""
    with path.open("rb") as file:
        if file.read(len(OLE_MAGIC)) == OLE_MAGIC:
            raise Unreadable("encrypted, or in the format before 2007; save a copy without a password")
