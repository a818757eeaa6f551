import sqlite3
from contextlib import closing

import duckdb
import pytest

from envopt.compiler.content import Link
from envopt.compiler.readers import sqlite_files
from envopt.compiler.readers.registry import read_file

SCRIPT = """
CREATE TABLE team (id INTEGER PRIMARY KEY, code TEXT);
CREATE TABLE "team member" ("Team Id" INTEGER REFERENCES team (id), pay DOUBLE);
INSERT INTO team VALUES (1, '007'), (2, '008');
INSERT INTO "team member" VALUES (1, 2.5);
"""


def save_sqlite(path, script=SCRIPT):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def save_duckdb(path, script=SCRIPT):
    with duckdb.connect(path) as database:
        database.execute(script)


@pytest.mark.parametrize(("name", "save"), [("t.db", save_sqlite), ("t.duckdb", save_duckdb)])
def test_tables_come_with_their_foreign_keys(read, name, save):
    team, member = read(name, save).tables
    assert (team.rows, member.name, member.rows) == ([(1, "007"), (2, "008")], "team_member", [(1, 2.5)])
    assert member.links == [Link(("team_id",), "team", ("id",))]


def test_rows_still_in_the_log_are_read_and_the_folder_is_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.sqlite")) as database:
        database.executescript("PRAGMA journal_mode = WAL;" + SCRIPT)
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        assert len(read_file(tmp_path / "t.sqlite").tables[0].rows) == 2
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_endless_view_is_given_up(read, monkeypatch):
    monkeypatch.setattr(sqlite_files, "MAX_VIEW_STEPS", 10_000)
    view = (
        "CREATE VIEW v AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n;"
    )
    content = read("t.db", lambda path: save_sqlite(path, SCRIPT + view))
    assert (len(content.tables), content.notes) == (2, ["view v could not be read: interrupted"])


def test_a_table_over_the_limit_says_that_it_is_cut(read, monkeypatch):
    monkeypatch.setattr(sqlite_files, "MAX_CELLS", 2)
    team = read("t.db", save_sqlite).tables[0]
    assert (team.rows, team.complete) == ([(1, "007")], False)


def test_parquet(read):
    query = "SELECT DATE '2024-01-31' d, 1.50 n, [1, 2] l, TIMESTAMPTZ '2024-01-31 10:00:00+01' t"
    [table] = read("t[1].parquet", lambda path: duckdb.sql(query).write_parquet(str(path))).tables
    assert table.rows == [("2024-01-31", 1.5, "[1,2]", "2024-01-31 09:00:00+00:00")]
