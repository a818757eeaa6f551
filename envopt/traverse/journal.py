"""The actions of an unfinished episode, from which a resumed run brings its game back."""

import base64
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from envopt.core.errors import Outage
from envopt.core.files import digest_json, write_atomically
from envopt.core.values import Json, Value
from envopt.store.run import Run
from envopt.traverse import client
from envopt.traverse.contract import InvalidAction
from envopt.traverse.referee import Referee


class Entry(Value):
    action: Json
    seen: str
    """The hash of what came of it."""
    score: float
    cost: float
    cost_tokens: float
    """Both are the episode's so far."""


class Journal:
    def __init__(self, run: Run, episode: str) -> None:
        self._path = run.path / "unfinished" / f"{episode}.jsonl"

    def add(self, entry: Entry) -> None:
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("a", encoding="utf-8") as file:
            file.write(entry.model_dump_json() + "\n")

    def drop(self) -> None:
        self._path.unlink(missing_ok=True)

    async def replay(self, referee: Referee, workspace: Path) -> list[Entry]:
        """Take the recorded actions again, and leave the observations where the client would have.

        If the game answers differently, the record is dropped, and Outage raised.
        """
        entries: list[Entry] = []
        for entry in self._read():
            if referee.ending:
                break
            _save_step(referee, workspace)
            with suppress(InvalidAction):
                await referee.replay(entry.action)
            if seen(referee) != entry.seen:
                self.drop()
                raise Outage(f"action {len(entries) + 1} had another result this time, so play starts over")
            entries.append(entry)
        if self._path.exists():  # Without a line that a kill cut short.
            write_atomically(self._path, "".join(entry.model_dump_json() + "\n" for entry in entries))
        return entries

    def _read(self) -> list[Entry]:
        entries = []
        with suppress(FileNotFoundError, ValidationError), self._path.open("rb") as lines:
            for line in lines:
                entries.append(Entry.model_validate_json(line))
        return entries


def seen(referee: Referee) -> str:
    return digest_json([referee.description, referee.reply()["step"]])[:16]


def _save_step(referee: Referee, workspace: Path) -> None:
    reply = referee.reply()
    folder = workspace / Path(client.FOLDER).name
    for artifact in reply["step"]["artifacts"]:
        content = base64.b64decode(artifact["content_base64"])
        write_atomically(folder / client.step_file(referee.step, artifact["name"]), content)
    if "action" in reply:
        write_atomically(folder / client.action_file(referee.step), client.action_line(reply))
