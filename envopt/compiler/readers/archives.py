"""Zip and tar archives, and single compressed files."""

from pathlib import Path

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers import slack
from envopt.compiler.readers.limits import allowed_expansion, check_expansion, check_zip
from envopt.compiler.readers.members import read_members
from envopt.compiler.shaping.names import unique_names
from envopt.core.archives import unpack


def read(path: Path) -> Content:
    if path.suffix.lower() == ".zip":
        check_zip(path)
    data = path.read_bytes()
    found = unpack(data, allowed := allowed_expansion(len(data)))
    if found is None or "" in found.failures:
        raise Unreadable(found.failures[""] if found else "damaged: not an archive, whatever its name says")
    check_expansion(allowed - found.room, len(data))
    members = {name or path.stem: each for name, each in found.members.items() if name not in found.failures}
    notes = [f"{name} could not be read: {why}" for name, why in found.failures.items()]
    messages = slack.take_messages(members)
    content = read_members(members)
    if messages:
        messages.name = unique_names([*(table.name for table in content.tables), messages.name])[-1]
        content.tables.insert(0, messages)
    content.notes[:0] = notes
    if content.notes and not content.tables and not content.passages:
        raise Unreadable(f"no member could be read ({content.notes[0]})")
    return content
