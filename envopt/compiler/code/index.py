"""Bringing the symbol map up to date, file by file.

In a patched rollout it keeps no trace of the earlier version, nor of which file was read last: that would
give the task's bug away.
"""

import shutil
import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path

from envopt.compiler.catalog.sources import Sources
from envopt.compiler.code.entries import Entry, Terms, read_entry, search_terms
from envopt.compiler.programs.ws.code.index import COLUMNS, PLACE_BITS
from envopt.compiler.programs.ws.code.symbol import Symbol
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.compiler.stemmers import STEMMERS_VERSION
from envopt.core.collection import without_collection
from envopt.core.files import digest_json
from envopt.core.scratch import draft_folder
from envopt.core.workers import Workers

VERSION = 3
"""Raise it when the same code would give other symbols or terms."""
LARGEST_BYTES = 1 << 20
"""A larger file is generated."""

_NAMES = """fts5(names, content = '', detail = none, columnsize = 0, tokenize = "unicode61 tokenchars '_'")"""
SCHEMA = f"""
CREATE TABLE about (signature TEXT);
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT UNIQUE, digest TEXT, text BLOB);
CREATE TABLE masked (file INTEGER, mark INTEGER, line TEXT, PRIMARY KEY (file, mark)) WITHOUT ROWID;
CREATE TABLE parts (
    id INTEGER PRIMARY KEY, name TEXT, owner TEXT, kind TEXT,
    first INTEGER, last INTEGER, doc_first INTEGER, doc_last INTEGER
);
CREATE INDEX parts_by_name ON parts (name);
CREATE VIEW symbols AS SELECT parts.*, path FROM parts JOIN files
    ON files.id = parts.id >> {PLACE_BITS} << {PLACE_BITS}
    AND parts.id BETWEEN files.id AND files.id + {(1 << PLACE_BITS) - 1};
CREATE VIRTUAL TABLE words USING fts5(name, place, doc, body, content = '');
CREATE VIRTUAL TABLE file_words USING fts5(place, names, body, content = '');
CREATE VIRTUAL TABLE uses USING {_NAMES};
CREATE VIRTUAL TABLE file_uses USING {_NAMES};
"""
"""A file's id comes from its path, and a symbol's adds its place in the file. The search tables share them.
A minified file has no text."""
FIELDS = {
    "words": "name, place, doc, body",
    "file_words": "place, names, body",
    "uses": "names",
    "file_uses": "names",
}
_SIGNATURE = digest_json([VERSION, STEMMERS_VERSION])


@without_collection()
def update_index(sources: Sources, index: Path, earlier: Path) -> None:
    """Only files that differ from those of the `earlier` map are parsed. It may be `index` itself."""
    files = {
        path: source.digest
        for path, source in sources.files.items()
        if path.endswith(CODE_SUFFIXES) and source.digest and source.size <= LARGEST_BYTES
    }
    stored = _digests(earlier)
    if stored == files and earlier == index:
        return
    ids = _ids(files)
    size = sum(sources.files[path].size for path in files if files[path] != stored.get(path))
    with draft_folder(index.parent) as scratch:
        draft = scratch / "draft"
        if stored:
            shutil.copyfile(earlier, draft)
        with closing(sqlite3.connect(draft)) as db, Workers(size=size) as workers:
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            if not stored:
                db.executescript(f"{SCHEMA} INSERT INTO about VALUES ('{_SIGNATURE}')")
            for number, path in db.execute("SELECT id, path FROM files").fetchall():
                if (files.get(path), ids.get(path)) == (stored[path], number):
                    del ids[path]
                else:
                    _drop_file(db, number, path)
            paths = sorted(ids, key=ids.__getitem__)
            entries = workers.map(read_entry, [(sources.root, path) for path in paths], ahead=64)
            for path, entry in zip(paths, entries, strict=True):
                _add_file(db, ids[path], path, files[path], entry)
            db.commit()
            # A file that was taken out may have been private. A mere edit is not worth the time.
            if not stored or earlier != index or stored.keys() - files.keys():
                _write_compactly(db, draft := scratch / "compact")
        draft.chmod(0o600)
        draft.replace(index)


def _write_compactly(db: sqlite3.Connection, to: Path) -> None:
    """A copy whose layout does not depend on the order in which files were added and dropped."""
    for table in FIELDS:
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    db.commit()
    db.execute("VACUUM INTO ?", (str(to),))


def _digests(index: Path) -> dict[str, str]:
    """Empty unless the map is whole, and of this version."""
    address = f"{index.resolve().as_uri()}?mode=ro&immutable=1"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(address, uri=True)) as db:
        if db.execute("SELECT signature FROM about").fetchone() == (_SIGNATURE,):
            return dict(db.execute("SELECT path, digest FROM files").fetchall())
    return {}


def _ids(paths: dict[str, str]) -> dict[str, int]:
    taken: dict[int, str] = {}
    for path in sorted(paths):
        number = zlib.crc32(path.encode()) >> 8
        while taken.setdefault(number, path) != path:
            number += 1
    return {path: number << PLACE_BITS for number, path in taken.items()}


def _add_file(db: sqlite3.Connection, number: int, path: str, digest: str, entry: Entry | None) -> None:
    text = entry and zlib.compress(entry.text.encode(), 1)
    db.execute("INSERT INTO files VALUES (?, ?, ?, ?)", (number, path, digest, text))
    if entry:
        db.executemany(f"INSERT OR IGNORE INTO masked VALUES ({number}, ?, ?)", entry.masked)
        parts = ((number + place, *symbol[1:]) for place, symbol in enumerate(entry.symbols))
        db.executemany("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", parts)
        _write_terms(db, number, entry.terms, None)


def _drop_file(db: sqlite3.Connection, number: int, path: str) -> None:
    if text := db.execute("SELECT text FROM files WHERE id = ?", (number,)).fetchone()[0]:
        rows = db.execute(f"SELECT {COLUMNS} FROM symbols WHERE path = ? ORDER BY id", (path,))
        symbols = [Symbol(*row) for row in rows]
        _write_terms(db, number, search_terms(path, zlib.decompress(text).decode(), symbols), "delete")
        db.execute("DELETE FROM parts WHERE id >= ? AND id < ?", (number, number + len(symbols)))
    db.execute("DELETE FROM masked WHERE file = ?", (number,))
    db.execute("DELETE FROM files WHERE id = ?", (number,))


def _write_terms(db: sqlite3.Connection, number: int, terms: Terms, command: str | None) -> None:
    for table, fields in FIELDS.items():
        db.executemany(
            f"INSERT INTO {table} ({table}, rowid, {fields}) VALUES (?, ?, ?{', ?' * fields.count(',')})",
            ((command, number + place, *row) for place, row in terms[table].items()),
        )
