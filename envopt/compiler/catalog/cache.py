"""What was read from each larger file, kept by its content and its reader's version for later builds."""

import json
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath

from envopt.compiler.catalog.outline import Outline, Reading, outline_from_json, read_outline
from envopt.compiler.programs.ws.freshness import source_digest
from envopt.compiler.programs.ws.records import FORMAT
from envopt.core.files import cache_folder, digest_json, remove_tree

OFF = "ENVOPT_NO_READ_CACHE"
SIZES = range(100_000, 50_000_000)
"""A smaller file is read as fast as its copy would be, and a larger one would crowd out the rest."""
MOST_BYTES = 1 << 30
MOST_DAYS = 30


def entry_for(path: str, size: int, digest: str, reader: str) -> Path | None:
    """The folder for this file's reading. The file's name counts, because it names its tables."""
    if os.environ.get(OFF) or size not in SIZES:
        return None
    key = digest_json([FORMAT, reader, PurePosixPath(path).name])[:16]
    return cache_folder() / "readings" / f"{digest}-{key}"


def read_through(job: tuple[Reading, Path | None]) -> Outline:
    """As `read_outline`. A cache that cannot be read or written only costs time."""
    reading, entry = job
    if entry is None:
        return read_outline(reading)
    with suppress(OSError, ValueError):
        return _fetch(entry, reading.spool)
    outline = read_outline(reading)
    # A page that was not read may be read the next time.
    is_whole = not outline.problem and not any(note.startswith("not read") for note in outline.notes)
    with suppress(OSError):
        if is_whole and entry.name.startswith(source_digest(str(reading.file))):
            _store(entry, reading.spool, outline)
    return outline


def trim() -> None:
    """Remove the readings that were not used for long, and the least recently used beyond the limit."""
    with suppress(OSError):
        room, oldest = MOST_BYTES, time.time() - MOST_DAYS * 86400
        for entry in sorted((cache_folder() / "readings").iterdir(), key=os.path.getmtime, reverse=True):
            room -= sum(map(os.path.getsize, entry.iterdir()))
            if room < 0 or entry.stat().st_mtime < oldest:
                remove_tree(entry)


def _fetch(entry: Path, spool: Path) -> Outline:
    outline = outline_from_json((entry / "outline").read_text())
    for part in _parts(outline):
        shutil.copyfile(entry / part, spool.with_suffix(f".{part}"))
    os.utime(entry)
    return outline


def _store(entry: Path, spool: Path, outline: Outline) -> None:
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as draft:
        for part in _parts(outline):
            shutil.copyfile(spool.with_suffix(f".{part}"), Path(draft, part))
        Path(draft, "outline").write_text(json.dumps(outline))
        os.rename(draft, entry)


def _parts(outline: Outline) -> list[str]:
    return ["text", *map(str, range(len(outline.shapes)))]
