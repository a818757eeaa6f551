"""How a person's actions reach a run's coordinator, the store's only writer: as files that it picks up."""

import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError, model_validator

from envopt.core.files import write_atomically
from envopt.core.locks import is_locked
from envopt.core.values import Value

FOLDER = "controls"


class Control(Value):
    action: Literal["pause", "continue", "budget", "message", "stop", "answer"]
    target: str = ""
    """The assignment to message or stop, or the question to answer."""
    text: str = ""
    usd: float | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.action == "budget" and (self.usd is None or self.usd <= 0):
            raise ValueError("a budget is an amount of dollars above zero")
        if self.action in ("message", "stop", "answer") and not self.target:
            raise ValueError(f"say what to {self.action}")
        if self.action in ("message", "answer") and not self.text.strip():
            raise ValueError(f"the {self.action} is empty")
        return self


def is_running(run: Path) -> bool:
    """Whether a coordinator holds the run's lock."""
    return is_locked(run / "lock")


def send_control(run: Path, control: Control) -> None:
    name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json"
    write_atomically(run / FOLDER / name, control.model_dump_json())


def take_controls(run: Path) -> Iterator[Control]:
    """Oldest first. Each is removed once the caller has dealt with it, so a kill loses none."""
    for path in sorted((run / FOLDER).glob("*.json")):
        try:
            control = Control.model_validate_json(path.read_bytes())
        except ValidationError:
            path.rename(path.with_suffix(".unreadable"))
            continue
        yield control
        path.unlink()
