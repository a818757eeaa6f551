"""A run: the folder with everything that a pipeline did."""

import functools
import json
import os
import shlex
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from envopt.core.errors import BadInput, EnvoptError, is_full_disk
from envopt.core.files import remove_tree
from envopt.core.imports import as_if_absent
from envopt.core.locks import locked
from envopt.core.values import Json, Value
from envopt.store.blobs import Blobs
from envopt.store.records import Rollout

if TYPE_CHECKING:
    from sqlite_utils import Database

FORMAT = 1
RESUMABLE = ("optimize", "evaluate", "transfer", "research", "traverse")

_TABLES: dict[str, tuple[Json, Any]] = {
    "records": ({"kind": str, "key": str, "value": str}, ("kind", "key")),
    "rollouts": ({"id": str, "phase": str, "layer": str, "agent": str, "value": str}, "id"),
    "events": ({"id": int, "time": float, "kind": str, "data": str}, "id"),
}
"""The columns and the primary key of each. `value` and `data` hold JSON."""


class Event(Value):
    id: int
    time: float
    kind: str
    data: Json


Listener = Callable[[Event], None]


class Run:
    """Any number of readers, and one writer: the coordinator, which holds the lock until it closes."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.blobs = Blobs(self.path / "blobs")
        self.listeners: list[Listener] = []
        self._resources = ExitStack()
        self._resumable = False

    @classmethod
    def create(cls, path: Path, pipeline: str, config: Json) -> Self:
        """Start a run in a new or empty folder. `config` is all that `resume` needs to carry on."""
        cls.require_unused(path)
        run = cls(path)
        with run._closing_on_error():
            try:
                run.path.mkdir(parents=True, exist_ok=True, mode=0o700)
            except OSError as error:
                raise BadInput(f"cannot make the run folder {path}: {error.strerror}") from error
            run._lock()
            cls.require_unused(path)  # Another process may have come and gone since.
            run._write_first_database({"format": FORMAT, "pipeline": pipeline, "config": config})
            run._resumable = pipeline in RESUMABLE
            run._connect()
        return run

    @classmethod
    def open(cls, path: Path, *, write: bool = False) -> Self:
        if not (path / "run.db").is_file():
            raise BadInput(f"{path} is not a run folder")
        run = cls(path)
        with run._closing_on_error():
            if write:
                run._lock()
            try:
                run._connect()
                version = run.get("run", "format")
            except (sqlite3.DatabaseError, ValueError) as error:
                kind = EnvoptError if is_full_disk(error) else BadInput
                raise kind(f"cannot open the run in {path}: {error}") from error
            if not isinstance(version, int):
                raise BadInput(f"cannot open the run in {path}: it names no format")
            if version > FORMAT:
                raise BadInput(f"{path} has format {version} and this envopt reads {FORMAT}: upgrade envopt")
            if write:
                run._resumable = run.pipeline in RESUMABLE
                run._follow_move()
        return run

    @staticmethod
    def require_unused(path: Path) -> None:
        if (path / "run.db").exists():
            raise BadInput(f"{path} already holds a run: choose another --out, or use `envopt resume {path}`")
        # The lock and a partial database are all that a run leaves when it is killed as it starts.
        if path.exists() and (not path.is_dir() or set(os.listdir(path)) - {"lock", "run.db.partial"}):
            raise BadInput(f"{path} holds something else: --out must be a new or empty folder")

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        """Whatever stops a writer, other than bad input, gets a note that says how to carry on."""
        if error and self._resumable and not isinstance(error, BadInput):
            error.add_note(f"To carry on: envopt resume {shlex.quote(str(self.path))}")
        self.close()

    @property
    def pipeline(self) -> str:
        return str(self.get("run", "pipeline"))

    @property
    def config(self) -> Json:
        return dict(self.get("run", "config"))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the run's disk. The next writer removes what a killed one left."""
        (self.path / "scratch").mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.path / "scratch"))
        try:
            yield folder
        finally:
            remove_tree(folder)

    def put(self, kind: str, key: str, value: object) -> None:
        """Record finished work as JSON, so that a resumed run can skip it."""
        self._records.upsert({"kind": kind, "key": key, "value": json.dumps(value)}, pk=("kind", "key"))

    def get(self, kind: str, key: str) -> Any:
        """The recorded value, or None."""
        rows = list(self.db.query("select value from records where kind = ? and key = ?", [kind, key]))
        return json.loads(rows[0]["value"]) if rows else None

    def all(self, kind: str) -> dict[str, Any]:
        """Every record of a kind, in the order they were first put."""
        rows = self._records.rows_where("kind = ?", [kind], order_by="rowid")
        return {row["key"]: json.loads(row["value"]) for row in rows}

    def add_rollout(self, rollout: Rollout) -> None:
        row = rollout.model_dump(include={"id", "phase", "layer", "agent"})
        self._rollouts.insert(row | {"value": rollout.model_dump_json()}, replace=True)

    def rollout(self, id: str) -> Rollout | None:
        rows = list(self._rollouts.rows_where("id = ?", [id]))
        return Rollout.model_validate_json(rows[0]["value"]) if rows else None

    def rollouts(self, phase: str | None = None) -> Iterator[Rollout]:
        for row in self._rollouts.rows_where(":phase is null or phase = :phase", {"phase": phase}, "rowid"):
            yield Rollout.model_validate_json(row["value"])

    def emit(self, kind: str, /, **data: object) -> None:
        """Add to the one event table that feeds progress, `watch` and reports."""
        now = time.time()
        id = self._events.insert({"time": now, "kind": kind, "data": json.dumps(data)}).last_rowid
        for listener in self.listeners:
            listener(Event(id=id or 0, time=now, kind=kind, data=data))

    def announce(self, kind: str) -> None:
        """Tell the listeners of something that is not worth a record."""
        for listener in self.listeners:
            listener(Event(id=0, time=time.time(), kind=kind, data={}))

    def events(self, after: int = 0) -> Iterator[Event]:
        for row in self._events.rows_where("id > ?", [after], order_by="id"):
            yield Event(**row | {"data": json.loads(row["data"])})

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.__exit__(None, error, None)
            raise

    def _follow_move(self) -> None:
        """A result names paths in its run's folder, which may have been moved or copied since."""
        result = self.get("run", "result") or {}
        if (old := result.get("run", str(self.path))) != str(self.path):
            inside = (key for key, value in result.items() if f"{value}/".startswith(f"{old}/"))
            moved = {key: f"{self.path}{result[key].removeprefix(old)}" for key in inside}
            self.put("run", "result", result | moved)

    def _lock(self) -> None:
        (self.path / "lock").touch()
        for _ in range(10):
            try:
                self._resources.enter_context(locked(self.path / "lock", wait=False))
            except BlockingIOError:
                time.sleep(0.05)  # A reader holds it for an instant, to see whether the run is alive.
            else:
                remove_tree(self.path / "scratch")
                return
        raise BadInput(f"another envopt process is working on {self.path}")

    def _write_first_database(self, records: Json) -> None:
        """Built aside and renamed, so that a folder with a `run.db` can always be resumed."""
        partial = self.path / "run.db.partial"
        partial.unlink(missing_ok=True)
        with open_database(partial) as database:
            database.execute("pragma journal_mode = off")
            for name, (columns, key) in _TABLES.items():
                database.create_table(name, columns, pk=key)
            rows = [{"kind": "run", "key": key, "value": json.dumps(value)} for key, value in records.items()]
            database.table("records").insert_all(rows)
        partial.replace(self.path / "run.db")

    def _connect(self) -> None:
        self.db = self._resources.enter_context(open_database(self.path / "run.db"))
        self.db.enable_wal()
        self.db.execute("pragma synchronous = normal")
        self._records, self._rollouts, self._events = map(self.db.table, _TABLES)


def open_database(path: Path | str) -> "Database":
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
    return _database_class()(connection, execute_plugins=False)


@functools.cache
def _database_class() -> "type[Database]":
    with as_if_absent("numpy", "pandas"):  # It would load 50 MB, only to learn their types of column.
        from sqlite_utils import Database
    return Database
