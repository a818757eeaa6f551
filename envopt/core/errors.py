"""The errors that a user sees. Each message names the problem and, where there is one, the fix."""

from pydantic import ValidationError


class EnvoptError(Exception):
    """Something failed that the user did not cause. Exit 1."""


class BadInput(EnvoptError):
    """The user's files or options cannot be used. Exit 2."""


class Outage(EnvoptError):
    """A sandbox, provider or service broke. It says nothing about the agent, so the work is retried."""


def explain(error: ValidationError) -> str:
    """Pydantic's complaints on one line, each behind the name of its field."""
    problems = []
    for problem in error.errors():
        field = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)
