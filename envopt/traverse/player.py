"""The `explorer` agent: free, model-free, and limited like any other to the client's output."""

import json
import re
import shlex
from collections.abc import Generator
from typing import TYPE_CHECKING

from envopt.agents.loop import CommandLoop
from envopt.trajectory.model import Turn
from envopt.traverse.maze.explorer import Explorer, Lost
from envopt.traverse.maze.rules import Outline
from envopt.traverse.maze.texts import read_outline

if TYPE_CHECKING:
    from envopt.agents.session import Session

PLAYS = ("maze", "counter")

Commands = Generator[str, str, str]
"""Yields a command, is sent its output, and returns the last output."""


class Player(CommandLoop):
    """It reads no prompt, so every variant gets the same play from it."""

    features = frozenset({"resume"})
    metered = False
    model_free = True

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._commands = _play()

    async def next_turn(self) -> Turn:
        calls = self.turns[-1].tool_calls
        try:
            return self.bash(self._commands.send(calls[0].result or "") if calls else next(self._commands))
        except (StopIteration, Lost):
            return Turn(source="agent", message="I can do no more.")


def _play() -> Commands:
    output = yield "cat observations/environment_description.md; ./client status"
    counting = output.startswith("# Counter")
    while not re.search(r"^(step \d+ \(terminal|refused:|error:|\[exit code)", output, re.MULTILINE):
        if outline := read_outline(output):
            output = yield from _explore(outline)
        else:
            output = yield _move("INC" if counting else "start")
    return output


def _explore(outline: Outline) -> Commands:
    explorer = Explorer(outline)
    inventory: dict[str, int] = {}
    while True:
        direction = explorer.choose(inventory)
        output = yield _move(direction)
        line = re.search(r'^\{"text".*', output, re.MULTILINE)
        if not line or "message.md" in output:
            return output
        state = json.loads(line[0])
        explorer.observe(direction, state["text"])
        inventory = state["inventory"]


def _move(name: str) -> str:
    return f"./client move {shlex.quote(json.dumps({'id': name}))}"
