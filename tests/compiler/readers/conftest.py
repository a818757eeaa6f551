import sqlite3

import pytest

from envopt.compiler.readers.registry import read_file


def check_contract(content):
    """Names work unquoted, every row can be stored, and every link joins."""
    database = sqlite3.connect(":memory:")
    tables = {table.name: table for table in content.tables}
    assert len({name.lower() for name in tables}) == len(content.tables)
    for table in content.tables:
        name, names = table.name or "main_table", [column.name for column in table.columns]
        database.execute(f"CREATE TABLE {name} ({', '.join(names)})")
        database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(names))})", table.rows)
        assert database.execute(f"SELECT {', '.join(names)} FROM {name}").fetchall() == table.rows
        for link in table.links:
            assert set(link.columns) <= set(names)
            assert set(link.parent_columns) <= {column.name for column in tables[link.parent].columns}
    database.close()
    for passage in content.passages:
        assert passage.text.encode()
    return content


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read a file made of `data`: text, bytes, or a function that saves to a path."""

    def read(name, data):
        path = tmp_path_factory.mktemp("file") / name
        if callable(data):
            data(path)
        else:
            path.write_bytes(data.encode() if isinstance(data, str) else data)
        return check_contract(read_file(path))

    return read


@pytest.fixture(scope="session")
def records():
    return lambda table: [dict(zip((c.name for c in table.columns), row, strict=True)) for row in table.rows]
