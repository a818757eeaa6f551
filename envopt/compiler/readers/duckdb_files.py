"""DuckDB and Parquet files."""

import shutil
import tempfile
from pathlib import Path

import duckdb

from envopt.compiler.content import Content, Link, Table, Unreadable
from envopt.compiler.readers.databases import fetch_table, quoted, sql_names
from envopt.compiler.readers.limits import MAX_CELLS
from envopt.core.display import shorten

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
    "memory_limit": "1GB",
}


def read(path: Path) -> Content:
    try:
        return _read_parquet(path) if path.suffix.lower() == ".parquet" else _read_database(path)
    except duckdb.Error as error:
        detail = shorten(str(error).replace(str(path), path.name), 120)
        raise Unreadable(f"damaged, encrypted or in use ({detail})") from error


def _read_parquet(path: Path) -> Content:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=_SETTINGS) as database:
        if any(mark in str(path) for mark in "*?["):  # DuckDB would take the name for a pattern.
            path = shutil.copyfile(path, Path(folder, "copy.parquet"))
        literal = str(path.absolute()).replace("'", "''")
        return Content([_fetch(database, f"read_parquet('{literal}', hive_partitioning = false)", MAX_CELLS)])


def _read_database(path: Path) -> Content:
    content = Content()
    settings = _SETTINGS | {"enable_external_access": False}
    with duckdb.connect(str(path), read_only=True, config=settings) as database:
        listed = database.execute("SELECT schema_name, table_name FROM duckdb_tables()").fetchall()
        labels = [name if schema == "main" else f"{schema}.{name}" for schema, name in listed]
        room = MAX_CELLS
        for (schema, original), label, name in zip(listed, labels, sql_names(labels, "table"), strict=True):
            table = _fetch(database, f"{quoted(schema)}.{quoted(original)}", room)
            table.name, table.location = name, label
            room -= len(table.rows) * len(table.columns)
            content.tables.append(table)
        _link(database, dict(zip(listed, content.tables, strict=True)))
        for name, sql in database.execute(
            "SELECT view_name, sql FROM duckdb_views() WHERE NOT internal"
        ).fetchall():
            content.notes.append(f"view {name} is not copied: {shorten(sql, 300)}")
    return content


def _fetch(database: duckdb.DuckDBPyConnection, source: str, room: int) -> Table:
    # Python gets a time with a zone only through a library that DuckDB does not install.
    database.execute("SET TimeZone = 'UTC'")
    columns = [
        f"CAST({quoted(name)} AS VARCHAR) || ':00' AS {quoted(name)}"
        if kind == "TIMESTAMP WITH TIME ZONE"
        else quoted(name)
        for name, kind, *_ in database.execute(f"DESCRIBE FROM {source}").fetchall()
    ]
    return fetch_table(database.execute(f"SELECT {', '.join(columns)} FROM {source}"), room)


def _link(database: duckdb.DuckDBPyConnection, tables: dict[tuple[str, str], Table]) -> None:
    keys = database.execute(
        "SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names"
        " FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY'"
    )
    for schema, name, own, referenced, theirs in keys.fetchall():
        if parent := tables.get((schema, referenced)):
            link = Link(tuple(sql_names(own, "column")), parent.name, tuple(sql_names(theirs, "column")))
            tables[schema, name].links.append(link)
