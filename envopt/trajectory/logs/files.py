"""Finding log files, and streaming the JSON records in them whatever their size, layout and encoding."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

from envopt.core.errors import BadInput
from envopt.core.text import find_encoding

SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", "opencode.db")
_SKIPPED_FOLDERS = {".git", "node_modules", ".venv", "tool-results"}
_NOT_LOGS = (".meta.json", "sessions-index.json")
"""Claude Code keeps these, and `tool-results`, among its logs."""
_CHUNK = 1 << 17
_BETWEEN_VALUES = re.compile(r"[\s,\]\ufeff]*")

AddNote = Callable[[str], None]


def find_logs(paths: Iterable[str | Path]) -> list[Path]:
    """The named files, and the files under the named folders that could be logs, each once."""
    found: list[Path] = []
    for path in (Path(path).expanduser() for path in paths):
        if not path.exists():
            raise BadInput(f"{path} does not exist")
        if path.is_dir():
            found += _walk(path)
        else:
            # Claude Code keeps a session's subagents in a folder of the session's name.
            found += [path, *_walk(path.with_suffix("") / "subagents")]
    return list({path.resolve(): path for path in found}.values())


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _SKIPPED_FOLDERS)
        paths = (Path(parent, name) for name in sorted(names) if not name.endswith(_NOT_LOGS))
        yield from (p for p in paths if p.name.lower().removesuffix(".gz").endswith(SUFFIXES) and p.is_file())


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def read_records(path: Path, add_note: AddNote) -> Iterator[tuple[Any, int]]:
    """Each line of JSON Lines, each item of an array, or the one document, with its size in characters."""
    try:
        with io.BufferedReader(io.FileIO(path), _CHUNK) as file:
            data = (
                io.BufferedReader(gzip.GzipFile(fileobj=file), _CHUNK)
                if file.peek(2)[:2] == b"\x1f\x8b"
                else file
            )
            head = data.peek(_CHUNK)
            whole_lines = head[: head.rfind(b"\n") + 1] or head  # Half a character would not look like UTF-8.
            text = io.TextIOWrapper(data, find_encoding(whole_lines), errors="replace")
            start = text.readline(_CHUNK)
            while start and not start.strip("\ufeff \t\n"):
                start = text.readline(_CHUNK)
            start = start.lstrip("\ufeff \t")
            is_array = re.match(r"\[\s*($|[{\[\]])", start) and not start.rstrip().endswith("]")
            if is_array or re.match(r"\{\s*$|\{.*[{\[,]\n", start[:1000]):
                yield from _values(start.removeprefix("["), text, add_note)
            else:
                yield from _lines(start if start.endswith("\n") else start + text.readline(), text, add_note)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        add_note("a compressed file is damaged or cut short; what came before the damage is counted")


def _lines(first: str, text: TextIO, add_note: AddNote) -> Iterator[tuple[Any, int]]:
    line = first
    while line:
        following = text.readline()
        try:
            yield _parse(line), len(line)
        except (ValueError, RecursionError):
            if line.strip():
                add_note(
                    "a line that is not JSON was skipped"
                    if following
                    else "a truncated last line was skipped"
                )
        line = following


def _parse(line: str) -> Any:
    try:
        return from_json(line, cache_strings="keys")
    except ValueError:
        return _without_surrogates(json.loads(line.lstrip("\ufeff")))


def _without_surrogates(value: Any) -> Any:
    """Output that was cut in the middle of an emoji ends in half a character, which nothing can print."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _values(buffer: str, text: TextIO, add_note: AddNote) -> Iterator[tuple[Any, int]]:
    """Values that span lines, with only one of them in memory."""
    decode, at = json.JSONDecoder().raw_decode, 0
    while True:
        gap = _BETWEEN_VALUES.match(buffer, at)
        at = gap.end() if gap else at
        try:
            value, end = decode(buffer, at)
        except (ValueError, RecursionError):
            more = text.read(max(_CHUNK, len(buffer) - at))
            if not more:
                if buffer[at:].strip():
                    add_note("JSON that is damaged or cut short was skipped from there on")
                return
            buffer, at = buffer[at:] + more, 0
        else:
            yield _without_surrogates(value) if buffer.find("\\ud", at, end) >= 0 else value, end - at
            at = end
