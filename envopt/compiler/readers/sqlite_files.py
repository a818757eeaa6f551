"""SQLite files, with their foreign keys as links. Nothing is written beside the original."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from envopt.compiler.content import Content, Link, Table, Unreadable
from envopt.compiler.readers.databases import fetch_table, quoted, sql_names
from envopt.compiler.readers.limits import MAX_CELLS
from envopt.core.text import decode

MAX_VIEW_STEPS = 50_000_000
"""A view can be any program, so it gets this many of SQLite's steps."""


def read(path: Path) -> Content:
    log = path.with_name(path.name + "-wal")
    try:
        if not log.is_file() or log.is_symlink():
            return _read(f"{path.resolve().as_uri()}?mode=ro&immutable=1")
        with tempfile.TemporaryDirectory() as folder:  # The latest rows are in the log; replaying it writes.
            shutil.copyfile(log, Path(folder, "copy-wal"))
            return _read(shutil.copyfile(path, Path(folder, "copy")).as_uri())
    except sqlite3.DatabaseError as error:
        raise Unreadable(f"damaged or encrypted ({error})") from error


def _read(uri: str) -> Content:
    content = Content()
    with closing(sqlite3.connect(uri, uri=True)) as database:
        database.text_factory = _text
        database.execute("PRAGMA trusted_schema = OFF")
        listed = database.execute(
            "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view')"
            " AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY type"
        ).fetchall()
        virtual = [name for name, _, sql in listed if (sql or "").upper().startswith("CREATE VIRTUAL")]
        internal = {
            f"{name}_{end}" for name in virtual for end in ("data", "idx", "content", "docsize", "config")
        }
        listed = [entry for entry in listed if entry[0] not in internal]
        room = MAX_CELLS
        for (original, kind, sql), name in zip(
            listed, sql_names([x[0] for x in listed], "table"), strict=True
        ):
            database.set_progress_handler((lambda: 1) if kind == "view" else None, MAX_VIEW_STEPS)
            try:
                table = fetch_table(
                    database.execute(f"SELECT * FROM {quoted(original)}"), room // (1 + 19 * (kind == "view"))
                )
            except sqlite3.OperationalError as error:
                content.notes.append(f"{kind} {original} could not be read: {error}")
                continue
            table.name, table.location = name, original
            table.notes += [" ".join(sql.split())] if kind == "view" else []
            room -= len(table.rows) * len(table.columns)
            content.tables.append(table)
        database.set_progress_handler(None, 0)
        by_original = {table.location.lower(): table for table in content.tables}
        for table in content.tables:
            table.links = _links(database, table, by_original)
    return content


def _text(data: bytes) -> str:
    """SQLite declares its text to be UTF-8, and does not check. A value that is not is read like any file."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return decode(data)


def _links(database: sqlite3.Connection, table: Table, tables: dict[str, Table]) -> list[Link]:
    keys: dict[tuple[int, str], list[tuple[str, str | None]]] = {}
    for key, _, parent, own, theirs, *_ in database.execute(
        f"PRAGMA foreign_key_list({quoted(table.location)})"
    ):
        keys.setdefault((key, parent.lower()), []).append((own, theirs))
    links = []
    for (_, original), pairs in keys.items():
        if parent := tables.get(original):
            query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
            wanted = [theirs for _, theirs in pairs if theirs] or [
                x for (x,) in database.execute(query, [original])
            ]
            columns, parent_columns = _names(table, [own for own, _ in pairs]), _names(parent, wanted)
            if len(columns) == len(parent_columns) == len(pairs):
                links.append(Link(columns, parent.name, parent_columns))
    return links


def _names(table: Table, headers: list[str]) -> tuple[str, ...]:
    names = {column.header.lower(): column.name for column in table.columns}
    return tuple(names[header.lower()] for header in headers if header.lower() in names)
