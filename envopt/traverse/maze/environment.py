"""The `maze` environment: one maze, alone or after the tutorials."""

import asyncio
import json
from pathlib import Path
from typing import Any

from envopt.core.values import Json
from envopt.traverse.contract import Environment, InvalidAction, Observation, Opening, Score, Setting
from envopt.traverse.maze import texts
from envopt.traverse.maze.generate import Features, Puzzle, generate
from envopt.traverse.maze.rules import DIRECTIONS, Said, Walk
from envopt.traverse.metrics import rhae70

TUTORIALS = (
    Features(size=3),
    Features(size=3, exit_key=True),
    Features(size=4, pits=0),
    Features(size=4, river=False, pits=3),
    Features(size=4, pits=0, boat=True),
    Features(size=3, grenades=True),
    Features(size=4, flashlight=True),
)
ACTIONS = [prefix + direction for prefix in ("", "bomb_", "look_") for direction in DIRECTIONS]


class MazeOptions(Features):
    curriculum: bool = False


class MazeEnvironment(Environment):
    Options = MazeOptions
    metric = "RHAE70"
    best_score = 100.0
    deterministic = True

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._puzzles: list[Puzzle] = []
        self._opened = 0
        self._walk: Walk | None = None
        self._steps = 0

    @classmethod
    def secrets(cls, options: Any) -> list[Path]:
        """With the generator, an agent could try seeds until one gives its maze."""
        return [Path(__file__).parent]

    async def start(self) -> Opening:
        self._puzzles = await asyncio.to_thread(self._generate)
        if not self.setting.options.curriculum:
            return Opening(texts.RULES, self._open_next())
        description = texts.RULES + texts.CURRICULUM.format(tutorials=len(TUTORIALS))
        return Opening(description, Observation({"message.md": _start_hint("the first tutorial")}))

    async def move(self, action: Json) -> Observation:
        name, walk = action.get("id"), self._walk
        if walk is None or self._over:
            if name != "start":
                raise InvalidAction('no maze is open: send {"id": "start"}')
            return self._open_next()
        if name not in ACTIONS:
            raise InvalidAction(f'the "id" must be one of {", ".join(ACTIONS)}')
        verb, _, direction = name.rpartition("_")
        sentences = {"": walk.move, "bomb": walk.bomb, "look": walk.look}[verb](direction)
        self._steps += 1
        files = {"state.txt": _state(sentences, walk)}
        if self._over:
            ending = "Solved" if walk.escaped else "Out of steps"
            hint = "" if self._on_target else _start_hint("the next maze")
            files["message.md"] = f"{ending} after {self._steps} steps. {hint}".strip() + "\n"
        return Observation(files, terminal=self._over and self._on_target)

    def score(self) -> Score:
        target = self._puzzles[-1]
        steps = self._steps if self._on_target else 0
        solved = self._on_target and self._walk is not None and self._walk.escaped
        details = {"steps": steps, "budget": target.budget, "shortest": len(target.solution)}
        return Score(solved, rhae70(solved, steps, target.budget), details)

    @property
    def _on_target(self) -> bool:
        return self._opened == len(self._puzzles)

    @property
    def _over(self) -> bool:
        escaped = self._walk is not None and self._walk.escaped
        return escaped or self._steps >= texts.PATIENCE * self._puzzles[self._opened - 1].budget

    def _generate(self) -> list[Puzzle]:
        options, seed = self.setting.options, self.setting.seed
        target = generate(Features(**options.model_dump(exclude={"curriculum"})), str(seed))
        tutorials = TUTORIALS if options.curriculum else ()
        # A tutorial's map is shown, so it must not share the target's seed.
        return [*(generate(features, f"tutorial {n}") for n, features in enumerate(tutorials)), target]

    def _open_next(self) -> Observation:
        puzzle = self._puzzles[self._opened]
        self._opened += 1
        self._walk, self._steps = Walk(puzzle.maze, puzzle.maze.start), 0
        files = {
            "labyrinth_description.md": texts.describe(puzzle.maze, puzzle.budget),
            "state.txt": _state([Said.START], self._walk),
        }
        return Observation(files if self._on_target else files | {"map.txt": texts.draw(puzzle.maze)})


def _state(sentences: list[str], walk: Walk) -> str:
    held = {item: count for item, count in walk.inventory.items() if count}
    return json.dumps({"text": " ".join(sentences), "inventory": held}) + "\n"


def _start_hint(maze: str) -> str:
    return f'Send {{"id": "start"}} to open {maze}.\n'
