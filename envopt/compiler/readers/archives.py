"""Zip and tar archives, and single compressed files."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers import slack
from envopt.compiler.readers.limits import allowed_expansion, check_expansion, check_zip
from envopt.compiler.readers.members import read_members
from envopt.compiler.shaping.names import unique_names

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def read(path: Path) -> Content:
    members, notes = _zip_members(path) if path.suffix.lower() == ".zip" else (_stream_members(path), [])
    messages = slack.take_messages(members)
    content = read_members(members)
    if messages:
        messages.name = unique_names([*(table.name for table in content.tables), messages.name])[-1]
        content.tables.insert(0, messages)
    content.notes[:0] = notes
    if content.notes and not content.tables and not content.passages:
        raise Unreadable(f"no member could be read ({content.notes[0]})")
    return content


def _zip_members(path: Path) -> tuple[dict[str, bytes], list[str]]:
    check_zip(path)
    members, notes = {}, []
    with zipfile.ZipFile(path) as archive:
        for member in (each for each in archive.infolist() if not each.is_dir()):
            if member.flag_bits & 1:
                notes.append(f"{member.filename} could not be read: encrypted")
                continue
            try:
                with archive.open(member) as file:
                    members[member.filename] = file.read(member.file_size)
            except (zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError) as error:
                notes.append(f"{member.filename} could not be read: damaged ({error})")
    return members, notes


def _stream_members(path: Path) -> dict[str, bytes]:
    size = path.stat().st_size
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        data = file.read(allowed_expansion(size) + 1)
    check_expansion(len(data), size)
    if data[257:262] != b"ustar":
        return {path.stem: data}
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        files = [member for member in archive if member.isfile()]
        check_expansion(sum(member.size for member in files), size)
        return {member.name: file.read() for member in files if (file := archive.extractfile(member))}
