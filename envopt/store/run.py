"""A run: the folder with everything that a pipeline did."""

import fcntl
import json
import os
import shlex
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from envopt.core.errors import BadInput, EnvoptError, is_full_disk
from envopt.core.files import remove_tree
from envopt.core.values import Json, Value
from envopt.store.blobs import Blobs
from envopt.store.records import Rollout

FORMAT = 1
RESUMABLE = ("optimize", "evaluate", "transfer", "research", "traverse")

SCHEMA = """
create table records (kind text, key text, value text not null, primary key (kind, key));
create table rollouts (id text primary key, phase text, layer text, agent text, value text not null);
create table events (id integer primary key, time real, kind text, data text not null);
"""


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
        with self.db:
            self.db.execute(
                "insert into records values (?, ?, ?) on conflict do update set value = excluded.value",
                [kind, key, json.dumps(value)],
            )

    def get(self, kind: str, key: str) -> Any:
        """The recorded value, or None."""
        row = self.db.execute("select value from records where kind = ? and key = ?", [kind, key]).fetchone()
        return json.loads(row[0]) if row else None

    def all(self, kind: str) -> dict[str, Any]:
        """Every record of a kind, in the order they were first put."""
        rows = self.db.execute("select key, value from records where kind = ? order by rowid", [kind])
        return {key: json.loads(value) for key, value in rows}

    def add_rollout(self, rollout: Rollout) -> None:
        with self.db:
            self.db.execute(
                "insert or replace into rollouts values (?, ?, ?, ?, ?)",
                [rollout.id, rollout.phase, rollout.layer, rollout.agent, rollout.model_dump_json()],
            )

    def rollout(self, id: str) -> Rollout | None:
        row = self.db.execute("select value from rollouts where id = ?", [id]).fetchone()
        return Rollout.model_validate_json(row[0]) if row else None

    def rollouts(self, phase: str | None = None) -> Iterator[Rollout]:
        query = "select value from rollouts where ?1 is null or phase = ?1 order by rowid"
        for (value,) in self.db.execute(query, [phase]):
            yield Rollout.model_validate_json(value)

    def emit(self, kind: str, /, **data: object) -> None:
        """Add to the one event table that feeds progress, `watch` and reports."""
        now = time.time()
        with self.db:
            cursor = self.db.execute(
                "insert into events values (null, ?, ?, ?)", [now, kind, json.dumps(data)]
            )
        for listener in self.listeners:
            listener(Event(id=cursor.lastrowid or 0, time=now, kind=kind, data=data))

    def announce(self, kind: str) -> None:
        """Tell the listeners of something that is not worth a record."""
        for listener in self.listeners:
            listener(Event(id=0, time=time.time(), kind=kind, data={}))

    def events(self, after: int = 0) -> Iterator[Event]:
        for id, at, kind, data in self.db.execute("select * from events where id > ? order by id", [after]):
            yield Event(id=id, time=at, kind=kind, data=json.loads(data))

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
        lock = self._resources.enter_context((self.path / "lock").open("w"))
        for _ in range(10):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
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
        connection = sqlite3.connect(partial)
        connection.executescript("pragma journal_mode = off;" + SCHEMA)
        with connection:
            rows = [(key, json.dumps(value)) for key, value in records.items()]
            connection.executemany("insert into records values ('run', ?, ?)", rows)
        connection.close()
        partial.replace(self.path / "run.db")

    def _connect(self) -> None:
        self.db = sqlite3.connect(self.path / "run.db", timeout=30, check_same_thread=False)
        self._resources.callback(self.db.close)
        self.db.execute("pragma journal_mode = wal")
        self.db.execute("pragma synchronous = normal")
