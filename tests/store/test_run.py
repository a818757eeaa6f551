import sqlite3
from contextlib import closing

import pytest

from envopt.core.errors import BadInput
from envopt.store.run import Run


def test_there_is_one_writer_and_any_number_of_readers(tmp_path):
    with Run.create(tmp_path, "optimize", {"seed": 1}) as writer:
        writer.put("step", "1", {"cost": 2})
        with Run.open(tmp_path) as reader:
            assert (reader.config, reader.all("step")) == ({"seed": 1}, {"1": {"cost": 2}})
        with pytest.raises(BadInput, match="another envopt process"):
            Run.open(tmp_path, write=True)
    Run.open(tmp_path, write=True).close()


def test_a_run_that_was_made_while_another_process_checked_the_folder_is_not_replaced(tmp_path, monkeypatch):
    lock = Run._lock

    def lose_the_race(run):
        monkeypatch.setattr(Run, "_lock", lock)
        Run.create(tmp_path, "optimize", {"by": "the other"}).close()
        lock(run)

    monkeypatch.setattr(Run, "_lock", lose_the_race)
    with pytest.raises(BadInput, match="already holds a run"):
        Run.create(tmp_path, "optimize", {})
    with Run.open(tmp_path) as run:
        assert run.config == {"by": "the other"}


def test_a_start_that_was_killed_leaves_the_folder_usable(tmp_path):
    (tmp_path / "lock").touch()
    (tmp_path / "run.db.partial").write_text("half")
    with Run.create(tmp_path, "traverse", {}) as run:
        assert run.pipeline == "traverse"


@pytest.mark.parametrize(
    "damage", ["delete from records", "drop table records", "update records set value = '{'"]
)
def test_a_damaged_database_is_bad_input(tmp_path, damage):
    Run.create(tmp_path, "optimize", {}).close()
    with closing(sqlite3.connect(tmp_path / "run.db")) as database, database:
        database.execute(damage)
    with pytest.raises(BadInput, match="cannot open the run"):
        Run.open(tmp_path)


@pytest.mark.parametrize(("pipeline", "notes"), [("research", 1), ("audit", 0)])
def test_only_a_run_that_can_be_resumed_says_so(tmp_path, pipeline, notes):
    with pytest.raises(KeyboardInterrupt) as stopped, Run.create(tmp_path, pipeline, {}):
        raise KeyboardInterrupt
    assert getattr(stopped.value, "__notes__", []) == [f"To carry on: envopt resume {tmp_path}"] * notes
