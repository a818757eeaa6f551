"""Every conversation in some files and folders of logs, one at a time, with no call counted twice."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from envopt.core.errors import BadInput
from envopt.core.values import Json, Usage, Value
from envopt.trajectory.logs.claude import ClaudeLog, ClaudeOutput, unlogged_calls
from envopt.trajectory.logs.codex import CodexLog, CodexOutput
from envopt.trajectory.logs.documents import Atif, Messages
from envopt.trajectory.logs.files import AddNote, find_logs, is_database, read_records
from envopt.trajectory.logs.gemini import GeminiLog, GeminiOutput
from envopt.trajectory.logs.opencode import OpenCodeLog, OpenCodeOutput, database_records
from envopt.trajectory.logs.reader import Logged, Reader, Seen
from envopt.trajectory.model import Trajectory

FORMATS = "Claude Code, Codex, OpenCode, Gemini CLI, mini-swe-agent, ATIF or a list of chat messages"
_READERS: tuple[type[Reader], ...] = (
    Atif, ClaudeLog, ClaudeOutput, CodexLog, CodexOutput, GeminiLog, GeminiOutput,
    OpenCodeLog, OpenCodeOutput, Messages,
)  # fmt: skip

_HELD_CHARACTERS = 32_000_000
"""How much of a file is held at once. It is several times what fits in any model's context."""
_RECORDS_TO_RECOGNIZE = 200
_FILES_NAMED = 3
_MALFORMED = (AttributeError, BadInput, LookupError, OverflowError, TypeError, ValueError)
_GUIDE = re.compile(r"<(?!skills_|apps_|plugins_)([\w-]*instructions)>.*?</\1>", re.DOTALL | re.IGNORECASE)


class Note(Value):
    """Something that a reader of the figures should know. One that starts with "gap" is missing from them."""

    message: str
    count: int
    files: tuple[str, ...]
    """The first few that it concerns."""


class Logs:
    """Iterate once. `notes` and `files_read` are complete when that ends."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self._paths = list(paths)
        self.files = find_logs(self._paths)
        self.files_read = 0
        self._seen = Seen()
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = {}

    def __iter__(self) -> Iterator[Logged]:
        printed: list[Path] = []
        for path in self.files:
            yield from self._read(path, printed)
        for path in printed:
            yield from self._read(path, None)
        for logged in unlogged_calls(self._seen):
            self.note(
                "Claude Code's totals hold calls that its logs do not show; their input counts as harness"
            )
            yield logged
        if not self.files_read:
            why = "".join(f" ({note.message})" for note in self.notes[:1])
            raise BadInput(f"no log of {FORMATS} in {', '.join(map(str, self._paths))}{why}")

    @property
    def notes(self) -> list[Note]:
        return [Note(message=m, count=n, files=tuple(self._places[m])) for m, n in self._counts.items()]

    def note(self, message: str, path: Path | None = None) -> None:
        self._counts[message] += 1
        places = self._places.setdefault(message, [])
        if path and len(places) < _FILES_NAMED:
            name = str(path).encode(errors="replace").decode()
            places += [name] * (name not in places)

    def origin(self, session: str) -> str:
        """The session that this one was forked from, however many times, or else itself."""
        return self._seen.origins.get(session, session)

    def stated_price(self, session: str | None, model: str | None) -> tuple[Usage, float] | None:
        """What the harness itself says that a model's usage in this session cost."""
        dollars = self._seen.stated_usd.get(session or "", {}).get(model or "")
        return (self._seen.stated[session or ""][model or ""], dollars) if dollars else None

    def _read(self, path: Path, later: list[Path] | None) -> Iterator[Logged]:
        def add_note(message: str) -> None:
            self.note(message, path)

        try:
            yield from self._conversations(path, later, add_note)
        except OSError as error:
            add_note(f"a file could not be read: {error.strerror or error}")
        except (sqlite3.Error, *_MALFORMED) as error:
            add_note(f"a file could not be read: {error}")

    def _conversations(self, path: Path, later: list[Path] | None, add_note: AddNote) -> Iterator[Logged]:
        records = _records(path, add_note)
        kind, opening = _recognize(records)
        if kind is None:
            add_note("a file in no known format was skipped")
            return
        # A pipe cannot be read a second time.
        if kind.printed and later is not None and path.is_file():
            later.append(path)
            return
        self.files_read += 1
        reader, held = kind(self._seen, add_note), 0
        reader.folder = path.parent.name
        for source in (opening, records):
            for record, size in source:
                try:
                    reader.feed(record)
                except _MALFORMED:
                    add_note("a record of an unexpected shape was skipped")
                held += size
                if held > _HELD_CHARACTERS:
                    reader.release_old_turns()
                    held = 0
                if reader.finished:
                    yield from _take(reader)
        reader.close()
        yield from _take(reader)


def _records(path: Path, add_note: AddNote) -> Iterator[tuple[Json, int]]:
    if is_database(path):
        yield from ((record, 0) for record in database_records(path))
        return
    for value, size in read_records(path, add_note):
        if isinstance(value, dict):
            yield value, size
        else:
            yield from ((record, 0) for record in _unpack(value))


def _unpack(value: Any) -> Iterator[Json]:
    """A list is one conversation's messages, or else a list of records."""
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list) and value and isinstance(value[0], dict) and "role" in value[0]:
        yield {"messages": value}
    elif isinstance(value, list):
        for item in value:
            yield from _unpack(item)


def _recognize(records: Iterator[tuple[Json, int]]) -> tuple[type[Reader] | None, list[tuple[Json, int]]]:
    """The reader for a file, and the records that it took to tell."""
    opening = []
    for record, size in records:
        opening.append((record, size))
        kind = next((reader for reader in _READERS if reader.recognizes(record)), None)
        if kind or len(opening) == _RECORDS_TO_RECOGNIZE:
            return kind, opening
    return None, opening


def _take(reader: Reader) -> Iterator[Logged]:
    while reader.finished:
        logged = reader.finished.pop(0)
        logged.trajectory.guide = logged.trajectory.guide or _guide_in(logged.trajectory)
        yield logged


def _guide_in(trajectory: Trajectory) -> str:
    """Harnesses hand over a workspace's instructions between tags, before the first call."""
    for turn in trajectory.turns:
        if turn.source == "agent":
            break
        if not turn.is_guide and (found := _GUIDE.search(turn.message)):
            return found[0]
    return ""
