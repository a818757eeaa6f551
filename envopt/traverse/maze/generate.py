"""Seeded mazes, each with a proof that it can be solved and a budget that an explorer met without the map."""

import functools
import random
from collections import deque
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Self

from pydantic import Field, model_validator

from envopt.core.errors import BadInput
from envopt.core.values import Value
from envopt.traverse.maze.explorer import Explorer, Lost
from envopt.traverse.maze.rules import DIRECTIONS, Cell, Edge, Maze, Walk, beside, inside, neighbours

WALL_SHARE = 0.7
"""Of the sides that can be walled without cutting the grid in two."""
EXPLORERS = 5
MOST_DRAFTS = 2000

State = tuple[Cell, frozenset[str]]
"""A position, and what has been picked up."""


class Features(Value):
    size: int = Field(default=5, ge=3, le=8)
    river: bool | None = None
    """By default from size 4."""
    pits: int | None = Field(default=None, ge=0, le=4)
    """By default none at size 3, two at size 4, then three."""
    exit_key: bool = False
    boat: bool = False
    grenades: bool = False
    flashlight: bool = False

    @property
    def river_length(self) -> int:
        return self.size + 1 if self.river or (self.river is None and self.size > 3) else 0

    @property
    def pit_count(self) -> int:
        return {3: 0, 4: 2}.get(self.size, 3) if self.pits is None else self.pits

    @property
    def items(self) -> list[str]:
        extras = {
            "exit key": self.exit_key,
            "boat": self.boat,
            "grenade": self.grenades,
            "flashlight": self.flashlight,
        }
        return ["key", "chest", *(item for item, wanted in extras.items() if wanted)]

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.pit_count == 1:
            raise ValueError("a pit leads to another, so there cannot be just one")
        if 1 + self.river_length + self.pit_count + len(self.items) > self.size**2:
            raise ValueError(f"all this does not fit in a maze of size {self.size}")
        return self


@dataclass(frozen=True)
class Puzzle:
    maze: Maze
    solution: tuple[str, ...]
    """A shortest way out that uses no grenade."""
    budget: int
    """The most moves that any of the explorers needed. They differ in how they break ties."""


@functools.lru_cache(maxsize=256)
def generate(features: Features, seed: str) -> Puzzle:
    rng = random.Random(f"maze {seed}")
    for _ in range(MOST_DRAFTS):
        maze = _draft(features, rng)
        if maze and (solution := prove(maze)) and (budget := _budget(maze)):
            return Puzzle(maze, solution, budget)
    raise BadInput("no solvable maze was found with these options: make it larger, or put less in it")


def prove(maze: Maze) -> tuple[str, ...] | None:
    """A shortest solution, if one exists from every state that moves can reach, so that nothing is a trap."""
    routes: dict[State, tuple[str, ...]] = {(maze.start, frozenset()): ()}
    sources: dict[State, list[State]] = {}
    solutions: dict[State, tuple[str, ...]] = {}
    queue = deque(routes)
    while queue:
        state = queue.popleft()
        for direction in DIRECTIONS:
            walk = Walk(maze, state[0], dict.fromkeys(state[1], 1))
            walk.move(direction)
            if walk.escaped:
                solutions[state] = (*routes[state], direction)
                continue
            reached = walk.position, frozenset(walk.inventory)
            sources.setdefault(reached, []).append(state)
            if reached not in routes:
                routes[reached] = (*routes[state], direction)
                queue.append(reached)
    winnable, pending = set(solutions), list(solutions)
    while pending:
        fresh = set(sources.get(pending.pop(), ())) - winnable
        winnable |= fresh
        pending += fresh
    return min(solutions.values(), key=len) if len(winnable) == len(routes) else None


def explore(maze: Maze, seed: int) -> int | None:
    """How many moves an explorer needs, or None if it gets lost."""
    explorer, walk = Explorer(maze.outline, seed), Walk(maze, maze.start)
    for moves in range(1, 15 * maze.size**2):
        direction = explorer.choose(walk.inventory)
        text = " ".join(walk.move(direction))
        if walk.escaped:
            return moves
        try:
            explorer.observe(direction, text)
        except Lost:
            break
    return None


def _budget(maze: Maze) -> int | None:
    budget = 0
    for seed in range(EXPLORERS):
        moves = explore(maze, seed)
        if moves is None:
            return None
        budget = max(budget, moves)
    return budget


def _draft(features: Features, rng: random.Random) -> Maze | None:
    size = features.size
    cells = list(product(range(size), range(size)))
    river = [rng.choice(cells)] if features.river_length else []
    while len(river) < features.river_length:
        onward = [cell for cell in neighbours(river[-1], size) if cell not in river]
        if not onward:
            return None
        river.append(rng.choice(onward))
    land = [cell for cell in cells if cell not in river]
    rng.shuffle(land)
    exits = [(cell, way) for cell in cells for way in DIRECTIONS if not inside(beside(cell, way), size)]
    return Maze(
        size=size,
        start=land.pop(),
        walls=_walls(cells, river, size, rng),
        exit=rng.choice(exits),
        items={land.pop(): item for item in features.items},
        river=tuple(river),
        pits=tuple(land[: features.pit_count]),
    )


def _walls(cells: list[Cell], river: list[Cell], size: int, rng: random.Random) -> frozenset[Edge]:
    """Kruskal's spanning tree, begun with the river's course, stays open."""
    sides = [(cell, other) for cell in cells for other in neighbours(cell, size) if cell < other]
    rng.shuffle(sides)
    regions = {cell: {cell} for cell in cells}
    walls = set()
    for cell, other in [*pairwise(river), *sides]:
        if regions[cell] is not regions[other]:
            joined = regions[cell] | regions[other]
            regions.update(dict.fromkeys(joined, joined))
        elif rng.random() < WALL_SHARE:
            walls.add(frozenset((cell, other)))
    return frozenset(walls - {frozenset(pair) for pair in pairwise(river)})
