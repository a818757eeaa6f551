"""Locks on files and folders, which the system drops however their process ends."""

import hashlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

_FOREVER_SECONDS = 2_000_000


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[None]:
    """Lock what is at `path`. Without `wait`, BlockingIOError if another holds it."""
    try:
        import fcntl
    except ImportError:
        with _locked_by_database(path, wait, shared):
            yield
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    try:
        with locked(path, wait=False, shared=True):
            return False
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False


@contextmanager
def _locked_by_database(path: Path, wait: bool, shared: bool) -> Iterator[None]:
    """Windows cannot lock a folder, so an empty database that is named for it is locked instead."""
    name = hashlib.sha256(os.fsencode(os.path.normcase(path.resolve(strict=True)))).hexdigest()[:32]
    file = Path(tempfile.gettempdir(), f"envopt-{name}.lock")
    database = sqlite3.connect(file, timeout=_FOREVER_SECONDS if wait else 0, check_same_thread=False)
    try:
        with closing(database):
            try:
                database.execute("pragma journal_mode = off")
                database.execute("begin" if shared else "begin exclusive")
                database.execute("select * from sqlite_master")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise BlockingIOError(f"{path} is locked") from None
                raise
            yield
    finally:
        if not path.exists():
            with suppress(OSError):
                file.unlink()
