"""The `arc` environment: ARC-AGI-3 games, through the official toolkit."""

import asyncio
import base64
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from envopt.core.errors import BadInput, Outage
from envopt.core.text import read_text
from envopt.core.values import Json, Value
from envopt.traverse.contract import Environment, InvalidAction, Observation, Opening, Score, Setting
from envopt.traverse.metrics import rhae

ACTIONS_A_LEVEL = 1500
ANSWER_SECONDS = 300
WORKER = Path(__file__).with_name("arc_worker.py")

DESCRIPTION = f"""\
# ARC-AGI-3

A game of several levels on a 64 x 64 grid of 16 colours. Its rules and its goal are yours to find out.
Complete every level in as few actions as you can.
Play ends at `WIN`, or after {ACTIONS_A_LEVEL} actions in one level.

## Actions

- `{{"id": "ACTION1"}}` to `{{"id": "ACTION5"}}`, and `{{"id": "ACTION7"}}`. Often 1 to 4 are up, down, left
  and right, 5 is to interact and 7 is to undo.
- `{{"id": "ACTION6", "data": {{"x": 0, "y": 0}}}}` points at column x and row y, from 0 at the top left.
- `{{"id": "RESET"}}` starts the current level again, and counts as an action.
  Nothing else works at `GAME_OVER`.

## Observations

- `metadata.txt`: the state, the levels completed and the actions that are available.
- `final.txt`: the grid, one hexadecimal digit a cell. `final.png`: the same as a picture.
- `intermediate_NN.txt` and `.png`: the frames before it, when an action was animated.
"""


class ArcOptions(Value):
    game: str | None = None
    """Such as `ls20`. By default, every game in the folder."""
    folder: Path = Path("environment_files")
    python: Path = Path(sys.executable)
    """A Python that has the toolkit."""
    download: bool = False
    """Let the toolkit fetch the game from ARC Prize's service into the folder."""


class Arc(Environment):
    Options = ArcOptions
    metric = "RHAE"
    best_score = 100.0
    deterministic = True
    reset_action = {"id": "RESET"}  # noqa: RUF012

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._worker: asyncio.subprocess.Process | None = None
        self._log = setting.scratch / "toolkit.log"
        self._step: Json = {}
        self._completed: list[int] = []
        """How many actions each completed level took."""
        self._actions = 0

    @classmethod
    def games(cls, options: Any) -> list[str]:
        _require_toolkit(options.python)
        if options.download and options.game:
            return [options.game]
        found = sorted({_game_id(path) for path in options.folder.rglob("metadata.json")})
        games = [game for game in found if options.game in (None, game, game.partition("-")[0])]
        if not games:
            raise BadInput(
                f"no ARC game{f' {options.game!r}' if options.game else ''} is in {options.folder}: "
                "name the games' folder with folder=DIR, or fetch one with arc:GAME,download=true"
            )
        return games

    @classmethod
    def secrets(cls, options: Any) -> list[Path]:
        return [options.folder]

    async def start(self) -> Opening:
        options = self.setting.options
        mode = "normal" if options.download else "offline"
        # The toolkit's own variables can turn it online, so it gets the user's only when that is wanted.
        env = dict(os.environ) if options.download else {"HOME": str(Path.home())}
        with self._log.open("wb") as log:
            self._worker = await asyncio.create_subprocess_exec(
                *(
                    options.python,
                    "-P",
                    WORKER,
                    options.folder,
                    self.setting.game,
                    str(self.setting.seed),
                    mode,
                ),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.setting.scratch,
                env=env | {"ONLY_RESET_LEVELS": "true"},
                limit=1 << 28,
            )
        await self._receive()
        if len(self._step["human_actions"]) != self._step["levels"]:
            raise BadInput(
                f"{self.setting.game} cannot be scored: it needs `baseline_actions` for each level"
            )
        return Opening(DESCRIPTION, self._observe())

    async def move(self, action: Json) -> Observation:
        assert self._worker and self._worker.stdin
        self._worker.stdin.write(json.dumps(self._checked(action)).encode() + b"\n")
        await self._receive()
        self._actions += 1
        while len(self._completed) < self._step["levels_completed"]:
            self._completed.append(self._actions)
            self._actions = 0
        return self._observe()

    def score(self) -> Score:
        details = {"level_actions": list(self._completed), "human_actions": self._step["human_actions"]}
        return Score(
            self._step["state"] == "WIN", rhae(self._step["human_actions"], self._completed), details
        )

    async def stop(self) -> None:
        if self._worker:
            with suppress(ProcessLookupError):
                self._worker.kill()
            await self._worker.communicate()

    def _checked(self, action: Json) -> Json:
        lost = self._step["state"] == "GAME_OVER"
        allowed = ["RESET"] if lost else [*self._step["available_actions"], "RESET"]
        if action.get("id") not in allowed:
            raise InvalidAction(f'{"at GAME_OVER " * lost}the "id" must be one of: {", ".join(allowed)}')
        if action["id"] != "ACTION6":
            return {"id": action["id"]}
        data = action.get("data")
        point = {axis: data.get(axis) if isinstance(data, dict) else None for axis in "xy"}
        if not all(type(value) is int and 0 <= value < 64 for value in point.values()):
            raise InvalidAction('ACTION6 needs "data" with whole numbers "x" and "y" from 0 to 63')
        return {"id": "ACTION6", "data": point}

    async def _receive(self) -> None:
        assert self._worker and self._worker.stdout
        line = await asyncio.wait_for(self._worker.stdout.readline(), ANSWER_SECONDS)
        if not line:
            raise Outage(f"the ARC toolkit stopped: {self._log.read_text(errors='replace')[-500:].strip()}")
        self._step = json.loads(line)

    def _observe(self) -> Observation:
        step = self._step
        shown = {key: step[key] for key in ("state", "levels_completed", "levels", "available_actions")}
        files: dict[str, str | bytes] = {"metadata.txt": json.dumps(shown) + "\n"}
        for number, frame in enumerate(step["frames"], start=1):
            name = "final" if number == len(step["frames"]) else f"intermediate_{number - 1:02}"
            files |= {f"{name}.txt": frame["text"], f"{name}.png": base64.b64decode(frame["png"])}
        terminal = step["state"] == "WIN" or self._actions >= ACTIONS_A_LEVEL
        return Observation(files, terminal, needs_reset=step["state"] == "GAME_OVER")


def _require_toolkit(python: Path) -> None:
    # The release of `arc-agi` that Python 3.11 gets is an unrelated library, and has no engine.
    check = (
        "import importlib.util as u, sys; sys.exit(not (u.find_spec('arc_agi') and u.find_spec('arcengine')))"
    )
    with suppress(OSError):
        if subprocess.run([python, "-P", "-c", check], capture_output=True).returncode == 0:
            return
    raise BadInput(
        f"{python} does not have the ARC-AGI-3 toolkit, which needs Python 3.12 or later. There, install "
        "envopt's `arc` extra; or install `arc-agi` elsewhere, and write arc:python=ITS/bin/python"
    )


def _game_id(metadata: Path) -> str:
    try:
        return str(json.loads(read_text(metadata))["game_id"])
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{metadata} must be JSON with a `game_id`") from error
