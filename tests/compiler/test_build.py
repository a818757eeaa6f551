import gzip
import io
import os
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from envopt.compiler.build import BUILD_COMMAND, build, refresh
from envopt.compiler.catalog.cache import read_through
from envopt.compiler.catalog.outline import Reading
from envopt.compiler.guide import GUIDE
from envopt.compiler.programs.ws.words import tokens
from envopt.core.errors import BadInput, EnvoptError
from envopt.core.workers import Workers
from envopt.workspace.layer import read_config, write_config
from tests import commands
from tests.compiler.printing import printed, rows_at
from tests.research.scripted import until


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_same_files_give_the_same_bytes_and_stay_untouched(shop, tmp_path):
    ignore = shutil.ignore_patterns(".envopt")
    copy = shutil.copytree(shop.root, tmp_path / "copy", ignore=ignore, copy_function=shutil.copy)
    before = contents(copy)
    assert (
        "Coverage 100%" in commands.run("build", copy, "--out", tmp_path / "layer", "--recipe", "full").stdout
    )
    assert contents(tmp_path / "layer/.envopt") == contents(shop.root / ".envopt")
    assert contents(copy) == before


def test_the_guide_is_short():
    assert tokens(GUIDE) <= 300


def test_private_things_stay_out(compiled, tmp_path):
    files = {".env": "A=hushone", ".gitignore": "own/\n", "own/a.csv": "a\nhushtwo\n", "ok.csv": "a,b\n1,2\n"}
    workspace = compiled(files | {"notes.txt": "-----BEGIN RSA PRIVATE KEY-----\nhushthree"})
    (tmp_path / "outside.csv").write_text("a,b\nhushfour,1\n")
    (workspace.root / "link.csv").symlink_to(tmp_path / "outside.csv")
    workspace.write({"later.csv": "a,b\nhushfive,1\n"})
    refresh(workspace.root)
    catalog = workspace.root / ".envopt/catalog.db"
    assert b"hushfive" in catalog.read_bytes()
    workspace.write({".gitignore": "own/\nlater.csv\n"})
    refresh(workspace.root)
    assert b"hush" not in catalog.read_bytes()
    assert catalog.stat().st_mode & 0o777 == 0o600
    assert workspace.json("tables")["stale"] == {}


def test_an_unreadable_file_is_listed_and_stops_nothing(compiled):
    workspace = compiled({"budget.xlsx": b"PK\x03\x04 torn", "order.csv": "a,b\n1,2\n"})
    assert workspace.built.coverage == 0.5
    assert [file.source for file in workspace.built.unreadable] == ["budget.xlsx"]
    assert "not in the catalog: budget.xlsx" in workspace.text("find", "budget")
    assert workspace.json("sql", "SELECT b FROM t_order")["rows"] == [[2]]


def test_a_worker_that_dies_costs_one_job():
    with Workers() as workers:
        assert list(workers.map(os._exit, [1], ahead=1)) == [None]
        assert list(workers.map(abs, [-1, -2, -3], ahead=1)) == [1, 2, 3]


def test_a_worker_serves_the_next_build_unless_its_surroundings_changed_or_it_waited_long(
    tmp_path, monkeypatch
):
    def ask(question="getpid()"):
        with Workers() as workers:
            return workers.call(eval, f"__import__('os').{question}")

    assert ask() == ask()
    monkeypatch.chdir(tmp_path)
    assert ask("getcwd()") == str(tmp_path)
    monkeypatch.setenv("SHELF", "top")
    assert ask("getenv('SHELF')") == "top"

    temporary = ask("getenv('TMPDIR')")
    monkeypatch.setattr("envopt.core.workers.SPARE_SECONDS", 0)
    last = ask()
    until(lambda: not os.path.exists(temporary))
    with pytest.raises(ProcessLookupError):
        os.kill(last, 0)


def test_a_small_build_has_one_worker_which_loads_no_pydantic(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # So that it gets no worker of an earlier test.
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    with Workers(size=1000) as workers:
        assert workers.call(read_through, (Reading(tmp_path / "a.csv", tmp_path / "spool"), None)).shapes
        assert workers.call(eval, "'pydantic' in __import__('sys').modules") is False
        assert len(set(workers.map(eval, ["__import__('os').getpid()"] * 8, ahead=8))) == 1


def test_namesakes_are_told_apart_by_folder(compiled):
    workspace = compiled({"north/out/users.csv": "a,b\n1,2\n", "south/out/users.csv": "a,c\n1,2\n"})
    assert [table["name"] for table in workspace.json("tables")["tables"]] == ["north_users", "south_users"]


def test_changes_are_reported_until_a_refresh(compiled):
    workspace = compiled()
    edited = workspace.root / "shop/sales-2024.csv"
    edited.write_text(edited.read_text().replace("9.5", "1.5"))
    os.utime(edited, (0, 0))
    (workspace.root / "logs/readings.csv").unlink()
    workspace.write({"shop/sales-2025.csv": "buyer,kind,qty,amt\nB-101,rye,1,100\n", "AGENTS.md": "Hello"})
    total = "SELECT sum(amt) FROM sales"
    changes = {"shop/sales-2024.csv": "edited", "logs/readings.csv": "deleted", "shop/sales-2025.csv": "new"}
    assert workspace.json("sql", total)["stale"] == changes
    assert workspace.text("sql", total).startswith("STALE")
    assert commands.run("refresh", workspace.root, "--check").returncode == 1
    assert refresh(workspace.root).changes.edited == ("shop/sales-2024.csv",)
    assert workspace.text("sql", total) == "sum(amt)\n134\n"
    assert "no such table" in workspace.text("sql", "SELECT * FROM readings")
    assert commands.run("refresh", workspace.root, "--check").returncode == 0


def test_new_times_alone_are_no_change(compiled):
    workspace = compiled()
    os.utime(workspace.root / ".envopt/catalog.db", (0, 0))
    assert workspace.json("sql", "SELECT * FROM sales")["stale"] == {}
    assert not refresh(workspace.root, check=True).stale


def test_an_edited_readme_redefines_columns(compiled):
    workspace = compiled()
    workspace.write({"shop/README.md": "`amt` | Takings in zloty\n"})
    subprocess.run(
        ["bash", "-c", BUILD_COMMAND],
        cwd=workspace.root,
        env={**os.environ, "ENVOPT_PYTHON": sys.executable},
        check=True,
    )
    assert "Takings in zloty" in workspace.text("tables", "sales")


def test_refresh_builds_from_a_recipe_and_runs_the_other_commands(compiled):
    workspace = compiled({"a.csv": "a,b\n1,2\n"})
    (workspace.root / ".envopt/catalog.db").unlink()
    assert "envopt refresh" in workspace.run("tables").stderr
    assert refresh(workspace.root, check=True).stale
    config = read_config(workspace.root)
    write_config(workspace.root, config.model_copy(update={"build": (*config.build, "cp a.csv made.csv")}))
    refresh(workspace.root)
    assert workspace.text("sql", "SELECT b FROM made") == "b\n2\n"
    write_config(workspace.root, config.model_copy(update={"build": ("echo broken >&2; exit 3",)}))
    with pytest.raises(EnvoptError, match="ended with 3: broken"):
        refresh(workspace.root)


def test_bad_input_loses_nothing(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "full").mkdir()
    (tmp_path / "full/mine.txt").write_text("mine")
    for workspace, out in (("work", "full"), ("work", "work"), ("work", "full/mine.txt"), ("missing", "new")):
        with pytest.raises(BadInput):
            build(tmp_path / workspace, tmp_path / out)
    with pytest.raises(BadInput, match="no layer"):
        refresh(tmp_path / "work")
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_rows_that_a_database_holds_only_in_its_log_are_a_change(compiled):
    workspace = compiled({".gitignore": "*-wal\n*-shm\n"})
    count = "SELECT count(*) AS n FROM visits"
    with closing(sqlite3.connect(workspace.root / "app.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE visits (x); INSERT INTO visits VALUES (1)")
        refresh(workspace.root)
        db.executescript("INSERT INTO visits VALUES (2)")
        assert workspace.json("sql", count)["stale"] == {"app.db": "edited"}
        refresh(workspace.root)
        assert workspace.text("sql", count) == "n\n2\n"


def test_a_new_file_among_ignored_ones_is_noticed(compiled):
    workspace = compiled({".gitignore": "*.log\nout/\n", "runs/may/a.log": "x", "out/a.csv": "a\n1\n"})
    workspace.write({"runs/may/b.csv": "a\n1\n", "runs/may/b.log": "x", "out/b.csv": "a\n1\n"})
    assert workspace.json("tables")["stale"] == {"runs/may/b.csv": "new"}
    assert "STALE" in workspace.run("read", "runs/may/b.csv").stderr


def test_what_is_not_read_of_a_file_is_told(compiled):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("lease.txt", "The rent is due monthly.")
        archive.writestr("annex.pdf", "%PDF-1.4")
    files = {"papers.zip": packed.getvalue(), ".Plan.docx.icloud": b"bplist00"}
    workspace = compiled(files | {"stock.csv.gz": gzip.compress(b"a,b\nx,1\n")})
    assert "whole text" not in workspace.text("find", "rent")
    for call in (("read", "papers.zip"), ("read", "papers.zip", "deposit")):
        assert "note: annex.pdf could not be read" in workspace.text(*call)
    assert [(file.source, file.reason[:19]) for file in workspace.built.unreadable] == [
        (".Plan.docx.icloud", "a cloud placeholder")
    ]
    assert workspace.json("sql", "SELECT b FROM stock")["rows"] == [[1]]


def test_documents_keep_their_tables_and_definitions_to_themselves(compiled):
    table = rows_at(100, (72, 300, 380), ["Port", "Ships", "Tons"], ["Leith", "12", "5"], ["Dover", "9", "7"])
    terms = rows_at(100, (72,), ["Port: a sweet wine"], ["Ships: sends by post"], ["Tons: a great many"])
    files = {f"report-{year}.pdf": printed(table) for year in range(2018, 2024)}
    workspace = compiled(files | {"wine.pdf": printed(terms)})
    assert [each["sources"] for each in workspace.json("tables")["tables"]] == [[name] for name in files]
    assert "wine" not in workspace.text("tables", "report-2018.pdf")
