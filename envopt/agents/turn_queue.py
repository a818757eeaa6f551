"""The queue in the pipeline's process where turns of `external` sessions wait to be claimed."""

import asyncio
import json
import os
import secrets
import stat
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from envopt.core.errors import BadInput, EnvoptError
from envopt.core.files import digest
from envopt.core.values import Json

REQUEST_BYTES = 16 * 1024 * 1024


def queue_name(run: Path) -> str:
    """Every turn's id starts with it, so that the id alone finds the run."""
    return digest(os.fsencode(run.resolve()))[:6]


def queue_socket(name: str) -> Path:
    """Under /tmp whatever $TMPDIR says, because the caller's environment is not the pipeline's."""
    folder = Path(f"/tmp/envopt-turns-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        raise EnvoptError(f"{folder} must be a folder that only you can open")
    return folder / f"{name}.sock"


@dataclass
class Request:
    command: str | None
    """None for an answer."""
    answer: str
    output: asyncio.Future[str | None]
    """None when the turn ended first, or was interrupted."""


@dataclass
class OpenTurn:
    id: str
    prompt: str
    claimed: asyncio.Event = field(default_factory=asyncio.Event)
    requests: asyncio.Queue[Request] = field(default_factory=asyncio.Queue)

    def drop_requests(self) -> None:
        while not self.requests.empty():
            self.requests.get_nowait().output.set_result(None)

    def interrupt(self, prompt: str) -> None:
        """Whoever has the turn hears the new prompt at their next request, and keeps the turn."""
        self.prompt = prompt
        self.claimed.clear()
        self.drop_requests()


class TurnQueue:
    def __init__(self, run: Path) -> None:
        self.name = queue_name(run)
        self._turns: dict[str, OpenTurn] = {}

    def post(self, prompt: str) -> OpenTurn:
        turn = OpenTurn(f"{self.name}-{secrets.token_hex(3)}", prompt)
        self._turns[turn.id] = turn
        return turn

    def withdraw(self, turn: OpenTurn) -> None:
        self._turns.pop(turn.id, None)
        turn.drop_requests()

    @asynccontextmanager
    async def serve(self) -> AsyncIterator[None]:
        path = queue_socket(self.name)
        server = await asyncio.start_unix_server(self._connection, path, limit=REQUEST_BYTES)
        try:
            yield
        finally:
            server.close()
            path.unlink(missing_ok=True)

    async def _connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.CancelledError):
            try:
                reply = await self._reply(json.loads(await reader.readline()))
            except (BadInput, ValueError) as error:
                reply = {"error": str(error)}
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()
        writer.close()

    async def _reply(self, message: Json) -> Json:
        if "id" not in message:
            return self._claim()
        ended = BadInput(f"the turn {message['id']} is over, or never was: claim one with `external next`")
        if not (turn := self._turns.get(message["id"])):
            raise ended
        request = Request(message.get("command"), message.get("answer", ""), asyncio.Future())
        if turn.claimed.is_set():
            turn.requests.put_nowait(request)
            if (output := await request.output) is not None:
                return {"output": output}
        if turn.id not in self._turns:
            raise ended
        turn.claimed.set()
        if request.command is None:
            raise BadInput(f"answer again, after this new message: {turn.prompt}")
        return {"output": f"[A new message interrupted this command. Your turn goes on.]\n{turn.prompt}"}

    def _claim(self) -> Json:
        for turn in self._turns.values():
            if not turn.claimed.is_set():
                turn.claimed.set()
                return {"id": turn.id, "prompt": turn.prompt}
        return {}
