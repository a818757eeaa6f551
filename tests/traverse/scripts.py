"""What the scripted model says in these tests, and environments of a third party's."""

import json
import math
import shlex
from dataclasses import replace

from envopt.traverse.contract import InvalidAction
from envopt.traverse.environments.counter import Counter
from tests.model_server import Reply

ENTRY_POINTS = """\
[envopt.environments]
cliff = tests.traverse.scripts:Cliff
"""


def move(*actions):
    given = [{"id": action} if isinstance(action, str) else action for action in actions]
    return Reply(command="./client move " + " ".join(shlex.quote(json.dumps(action)) for action in given))


def in_order(*replies):
    """The nth call gets the nth reply, whatever conversation it is in. The last one repeats."""
    left = list(replies)
    return lambda conversation: left.pop(0) if len(left) > 1 else left[0]


def install_plugins(folder, monkeypatch):
    info = folder / "cliffs-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: cliffs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(folder)


class Cliff(Counter):
    """A counter that JUMP loses, BREAK breaks, and a `flaw` spoils later. It hands the agent a file."""

    lost = False
    flaw = None

    async def start(self):
        return replace(await super().start(), files={"tools/hint.txt": "Do not jump."})

    async def move(self, action):
        if action["id"] == "BREAK":
            raise RuntimeError("a bug")
        self.flaw = action.get("flaw", self.flaw)
        if self.lost and (action != self.reset_action or self.flaw == "reset"):
            raise InvalidAction("GAME_OVER")
        self.lost = action["id"] == "JUMP"
        return replace(self._observe(), needs_reset=True) if self.lost else await super().move(action)

    def score(self):
        flaws = {"nan": {"value": math.nan}, "details": {"details": {"seen": {1}}}}
        return replace(super().score(), **flaws.get(self.flaw, {}))

    async def stop(self):
        if self.flaw == "stop":
            raise RuntimeError("cannot stop")
