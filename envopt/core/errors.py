"""The errors that a user sees. Each message names the problem and, where there is one, the fix."""

import errno
import sqlite3
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Each reader process imports this module, and needs no pydantic.
    from pydantic import ValidationError


class EnvoptError(Exception):
    """Something failed that the user did not cause. Exit 1."""


class BadInput(EnvoptError):
    """The user's files or options cannot be used. Exit 2."""


class Outage(EnvoptError):
    """A sandbox, provider or service broke. It says nothing about the agent, so the work is retried."""


class NoVerdict(Outage):
    """A verifier gave no verdict. Only it is retried: the agent's work stands, and is not paid for again."""


def is_full_disk(error: BaseException) -> bool:
    """SQLite reports a quota, and some writes to a full disk, as a plain I/O error."""
    if isinstance(error, sqlite3.OperationalError):
        return "disk" in str(error)
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def explain(error: "ValidationError") -> str:
    """Pydantic's complaints on one line, each behind the name of its field."""
    problems = []
    for problem in error.errors():
        field = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)
