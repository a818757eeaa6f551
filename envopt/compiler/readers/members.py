"""Files inside files: the members of an archive and the attachments of a message."""

import re
import tempfile
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from envopt.compiler.content import Content, Table, Unreadable
from envopt.compiler.readers.limits import MAX_EXPANDED_BYTES, MAX_MEMBERS, MAX_NESTING, MB
from envopt.compiler.readers.registry import read_file
from envopt.compiler.shaping.names import sql_name, unique_names
from envopt.compiler.shaping.stored import encodable
from envopt.workspace.paths import is_secret

_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.git/|\.DS_Store$|Thumbs\.db$)")
_CREDENTIALS = re.compile(r"(^|/)(credentials|secrets?)(\.\w+)?$", re.IGNORECASE)
"""Wider than `is_secret`, which must let a repository's secrets.py into a snapshot."""


@dataclass
class _Allowance:
    """What is left for everything inside one file of the workspace, so that nesting cannot multiply it."""

    bytes: int = MAX_EXPANDED_BYTES
    members: int = MAX_MEMBERS
    depth: int = 0


# Readers take only a path, third parties' too, so the allowance cannot travel as an argument.
_ALLOWANCE: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


def read_members(members: dict[str, bytes]) -> Content:
    """Read each by its own format. One that cannot be read is named in the notes, with the reason."""
    allowance = _ALLOWANCE.get() or _Allowance()
    allowance.bytes -= sum(map(len, members.values()))
    allowance.members -= len(members)
    if members and allowance.depth >= MAX_NESTING:
        raise Unreadable(f"nested more than {MAX_NESTING} archives deep")
    if allowance.bytes < 0 or allowance.members < 0:
        raise Unreadable(f"too large: over {MAX_EXPANDED_BYTES // MB} MB or {MAX_MEMBERS:,} members in all")
    token = _ALLOWANCE.set(allowance)
    allowance.depth += 1
    content = Content()
    try:
        for name, data in members.items():
            if not _CLUTTER.search(name):
                _add(content, encodable(name), data)
    finally:
        allowance.depth -= 1
        _ALLOWANCE.reset(token)
    return content


def _add(content: Content, member: str, data: bytes) -> None:
    inner_path = member.replace("\\", "/")
    if is_secret(inner_path) or _CREDENTIALS.search(inner_path):
        content.notes.append(f"{member} is left out: it may hold secrets")
        return
    # Only a cleaned last part of the name reaches the disk, so no member can land elsewhere.
    name = re.sub(r"[^\w.~$ -]", "_", PurePosixPath(inner_path).name)[-60:].lstrip(".") or "file"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(data)
        try:
            inner = read_file(path)
        except Unreadable as error:
            content.notes.append(f"{member} could not be read: {error}")
            return
    _rename(inner.tables, path.stem, [table.name for table in content.tables])
    for table in inner.tables:
        table.member = "/".join(filter(None, [member, table.member]))
    for passage in inner.passages:
        passage.member = "/".join(filter(None, [member, passage.member]))
    content.tables += inner.tables
    content.passages += inner.passages
    content.notes += [f"{member}: {note}" for note in inner.notes]


def _rename(tables: list[Table], stem: str, taken: list[str]) -> None:
    if not tables:
        return
    wanted = [sql_name(f"{stem} {table.name}") or "member" for table in tables]
    names = dict(
        zip((table.name for table in tables), unique_names(taken + wanted)[len(taken) :], strict=True)
    )
    for table in tables:
        table.name = names[table.name]
        for link in table.links:
            link.parent = names[link.parent]
