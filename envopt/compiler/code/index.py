"""Building the symbol map. It is always built whole, so that it keeps no trace of an earlier version."""

import re
import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath

from envopt.compiler.catalog.sources import Sources
from envopt.compiler.code.symbols import GRAMMARS, find_symbols
from envopt.compiler.programs.ws.code.index import IDENTIFIER, Symbol, is_test, line_mark, source_text
from envopt.compiler.programs.ws.records import FORMAT
from envopt.compiler.programs.ws.words import name_words
from envopt.core.files import digest_json
from envopt.core.scratch import draft_folder
from envopt.core.secrets import mask
from envopt.core.workers import Workers

VERSION = 2
"""Raise it when the same code would give other symbols."""
LARGEST_BYTES = 1 << 20
LONGEST_MEAN_LINE = 200
"""Past either of these a file is generated or minified."""

SCHEMA = """
CREATE TABLE about (signature TEXT);
CREATE TABLE files (path TEXT UNIQUE, text BLOB);
CREATE TABLE masked (path TEXT, mark INTEGER, line TEXT);
CREATE TABLE symbols (
    path TEXT, name TEXT, owner TEXT, kind TEXT,
    first INTEGER, last INTEGER, doc_first INTEGER, doc_last INTEGER
);
CREATE INDEX symbols_by_path ON symbols (path);
CREATE INDEX symbols_by_name ON symbols (name);
CREATE INDEX symbols_by_owner ON symbols (owner);
CREATE VIRTUAL TABLE words USING fts5(name, place, doc, body, content = '');
CREATE VIRTUAL TABLE uses USING fts5(names, content = '', tokenize = "unicode61 tokenchars '_'");
CREATE VIRTUAL TABLE file_uses USING fts5(names, content = '', tokenize = "unicode61 tokenchars '_'");
"""
"""`words` and `uses` share the row ids of `symbols`, and `file_uses` those of `files`."""


def update_index(sources: Sources, index: Path) -> None:
    files = {
        path: source.digest
        for path, source in sources.files.items()
        if PurePosixPath(path).suffix in GRAMMARS and source.digest and source.size <= LARGEST_BYTES
    }
    signature = digest_json([FORMAT, VERSION, files])
    if _signature(index) == signature:
        return
    size = sum(sources.files[path].size for path in files)
    with draft_folder(index.parent) as scratch:
        draft = scratch / index.name
        with closing(sqlite3.connect(draft)) as db, Workers(size=size) as workers:
            db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {SCHEMA}")
            db.execute("INSERT INTO about VALUES (?)", (signature,))
            jobs = [(sources.root, path) for path in sorted(files)]
            for (_, path), parsed in zip(jobs, workers.map(_parse, jobs, ahead=64), strict=True):
                if parsed:
                    _add_file(db, path, *parsed)
            db.commit()
        draft.chmod(0o600)
        draft.replace(index)


def _signature(index: Path) -> str | None:
    address = f"{index.resolve().as_uri()}?mode=ro&immutable=1"
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(address, uri=True)) as db:
        return str(db.execute("SELECT signature FROM about").fetchone()[0])
    return None


def _parse(job: tuple[Path, str]) -> tuple[str, list[Symbol]] | None:
    """A file's text and symbols, or None if it is minified. It runs in a worker: the parser is native."""
    root, path = job
    text = source_text((root / path).read_bytes())
    if len(text) > LONGEST_MEAN_LINE * (text.count("\n") + 11):
        return None
    return text, find_symbols(path, text)


def _add_file(db: sqlite3.Connection, path: str, text: str, symbols: list[Symbol]) -> None:
    lines = text.split("\n")
    text = mask(text, is_code=True)
    written, lines = lines, text.split("\n")
    masked = [(path, line_mark(old), new) for old, new in zip(written, lines, strict=True) if old != new]
    db.executemany("INSERT INTO masked VALUES (?, ?, ?)", masked)
    file = db.execute("INSERT INTO files VALUES (?, ?)", (path, zlib.compress(text.encode(), 1))).lastrowid
    db.execute("INSERT INTO file_uses (rowid, names) VALUES (?, ?)", (file, _names(text)))
    innermost = {line: symbol for symbol in symbols for line in range(symbol.first, symbol.last + 1)}
    for symbol in symbols:
        number = db.execute("INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?, ?)", symbol).lastrowid
        own = (
            line
            for line in range(symbol.first, symbol.last + 1)
            if line == symbol.first or innermost[line] is symbol
        )
        body = "\n".join(lines[line - 1] for line in own if not symbol.doc_first <= line <= symbol.doc_last)
        db.execute("INSERT INTO uses (rowid, names) VALUES (?, ?)", (number, _names(body)))
        doc = "\n".join(lines[symbol.doc_first - 1 : symbol.doc_last]) if symbol.doc_first else ""
        if not is_test(path) and "#[test]" not in doc:
            fields = map(_words, (symbol.name, _place(symbol), doc, body))
            db.execute(
                "INSERT INTO words (rowid, name, place, doc, body) VALUES (?, ?, ?, ?, ?)", (number, *fields)
            )


def _place(symbol: Symbol) -> str:
    return f"{symbol.owner} {' '.join(PurePosixPath(symbol.path).with_suffix('').parts[-2:])}"


def _words(text: str) -> str:
    # An escape such as \n would stick to the word after it.
    return " ".join(name_words(re.sub(r"\\[a-z]", " ", text)))


def _names(text: str) -> str:
    return " ".join(dict.fromkeys(IDENTIFIER.findall(text)))
