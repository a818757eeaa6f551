"""What `envopt external` does: claim a turn from a run's queue, run commands in its sandbox, and answer."""

import json
import re
import socket
import time
from pathlib import Path
from typing import Literal

from envopt.agents.flags import WAIT_SECONDS
from envopt.agents.turn_queue import queue_name, queue_socket
from envopt.core.errors import BadInput
from envopt.core.values import Json, Value
from envopt.store.controls import is_running

START_SECONDS = 5
"""How long a pipeline that was started just now may take to make its run folder."""


class Claim(Value):
    status: Literal["claimed", "none_waiting", "ended"]
    id: str | None = None
    prompt: str | None = None


class Output(Value):
    id: str
    output: str


def external_next(run: str | Path, wait: float = WAIT_SECONDS) -> Claim:
    """Claim a waiting turn, waiting up to `wait` seconds for one while the run's process lives."""
    folder, started = Path(run), time.monotonic()
    while True:
        waited = time.monotonic() - started
        if reply := _ask(queue_name(folder), {}):
            return Claim(status="claimed", **reply)
        if not (folder / "run.db").is_file():
            if waited >= min(wait, START_SECONDS):
                raise BadInput(f"{run} is not a run folder")
        elif not is_running(folder):
            return Claim(status="ended")
        elif waited >= wait:
            return Claim(status="none_waiting")
        time.sleep(0.1)


def external_exec(id: str, command: str) -> Output:
    """Run a bash command in the turn's sandbox."""
    return _act(id, {"command": command})


def external_answer(id: str, answer: str) -> Output:
    """End the turn."""
    return _act(id, {"answer": answer})


def _act(id: str, message: Json) -> Output:
    if not re.fullmatch(r"[0-9a-f]+-[0-9a-f]+", id):
        raise BadInput(f"{id!r} is not a turn's id: `envopt external next RUN` prints one")
    reply = _ask(id.partition("-")[0], {"id": id, **message})
    if reply is None:
        raise BadInput(f"no run is serving the turn {id}: it has ended, or needs `envopt resume`")
    return Output(id=id, **reply)


def _ask(queue: str, message: Json) -> Json | None:
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(queue_socket(queue)))
            connection.sendall(json.dumps(message).encode() + b"\n")
            line = connection.makefile("rb").readline()
        except (FileNotFoundError, ConnectionError):
            return None
    reply: Json | None = json.loads(line) if line else None
    if reply and "error" in reply:
        raise BadInput(reply["error"])
    return reply
