"""A maze, and what each action does in it."""

from dataclasses import dataclass, field
from enum import StrEnum

Cell = tuple[int, int]
Edge = frozenset[Cell]

DIRECTIONS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
CHARGES = {"grenade": 2, "flashlight": 3}


class Said(StrEnum):
    """The sentences that observations are made of. None holds a coordinate or the way a river flows."""

    START = "You stand at the start."
    MOVED = "You moved."
    WALL = "A wall blocks the way."
    BORDER = "The border blocks the way."
    EXIT_SHUT = "The exit is here, but you lack what it takes to leave, so you stay where you are."
    ESCAPED = "You left the maze with the treasure."
    LAND = "You are on dry land."
    RIVER = "You are in the river."
    CARRIED_ONE = "The current carried you 1 cell."
    CARRIED_TWO = "The current carried you 2 cells."
    MOUTH = "You are at the river's mouth."
    PIT = "You fell into a pit and came out of the next one."
    CHEST_LOCKED = "A locked chest is here."
    CHEST_OPENED = "Your key opened a chest, and you took the treasure."
    FOUND = "You picked something up:"


def beside(cell: Cell, direction: str) -> Cell:
    rows, columns = DIRECTIONS[direction]
    return cell[0] + rows, cell[1] + columns


def inside(cell: Cell, size: int) -> bool:
    return 0 <= cell[0] < size and 0 <= cell[1] < size


def neighbours(cell: Cell, size: int) -> list[Cell]:
    return [other for direction in DIRECTIONS if inside(other := beside(cell, direction), size)]


@dataclass(frozen=True)
class Outline:
    """What a player is told before the first move."""

    size: int
    start: Cell
    river: int
    """Its length in cells, with the mouth; 0 where there is none."""
    pits: int
    exit_key: bool


@dataclass(frozen=True)
class Maze:
    size: int
    start: Cell
    walls: frozenset[Edge]
    exit: tuple[Cell, str]
    """The cell to leave from, and the direction."""
    items: dict[Cell, str]
    """`key` and `chest`, and perhaps `exit key`, `boat`, `grenade` and `flashlight`. All lie on dry land."""
    river: tuple[Cell, ...] = ()
    """From the source to the mouth."""
    pits: tuple[Cell, ...] = ()
    """Each leads to the next, and the last to the first."""

    @property
    def outline(self) -> Outline:
        return Outline(
            self.size, self.start, len(self.river), len(self.pits), "exit key" in self.items.values()
        )


@dataclass
class Walk:
    """One player's way through a maze."""

    maze: Maze
    position: Cell
    inventory: dict[str, int] = field(default_factory=dict)
    """A grenade or flashlight that is used up stays here with a count of 0."""
    blasted: frozenset[Edge] = frozenset()
    escaped: bool = False

    def move(self, direction: str) -> list[str]:
        target = beside(self.position, direction)
        reason_to_skip = self._obstacle(direction)
        if reason_to_skip == "exit" and self._may_leave():
            self.escaped = True
            return [Said.ESCAPED]
        if reason_to_skip:
            blocked = {"wall": Said.WALL, "border": Said.BORDER, "exit": Said.EXIT_SHUT}[reason_to_skip]
            return [blocked, *self._float()]
        self.position = target
        if target in self.maze.pits:
            self.position = self.maze.pits[(self.maze.pits.index(target) + 1) % len(self.maze.pits)]
            return [Said.MOVED, Said.PIT]
        if target in self.maze.river:
            return [Said.MOVED, *self._float()]
        return [Said.MOVED, Said.LAND, *self._pick_up()]

    def bomb(self, direction: str) -> list[str]:
        if not self.inventory.get("grenade"):
            return ["You have no grenade."]
        if self._obstacle(direction) != "wall":
            return ["There is no inner wall on that side, so you keep the grenade."]
        self.inventory["grenade"] -= 1
        self.blasted |= {frozenset((self.position, beside(self.position, direction)))}
        return ["The grenade destroyed the wall."]

    def look(self, direction: str) -> list[str]:
        if not self.inventory.get("flashlight"):
            return ["You have no flashlight with a charge left."]
        self.inventory["flashlight"] -= 1
        return [
            f"The light shows: {self._obstacle(direction) or self._sight(beside(self.position, direction))}."
        ]

    def _obstacle(self, direction: str) -> str | None:
        target = beside(self.position, direction)
        if not inside(target, self.maze.size):
            return "exit" if (self.position, direction) == self.maze.exit else "border"
        edge = frozenset((self.position, target))
        return "wall" if edge in self.maze.walls and edge not in self.blasted else None

    def _may_leave(self) -> bool:
        return "treasure" in self.inventory and (
            "exit key" in self.inventory or not self.maze.outline.exit_key
        )

    def _float(self) -> list[str]:
        river = self.maze.river
        if self.position not in river:
            return []
        if self.position == river[-1]:
            return [Said.MOUTH]
        if "boat" in self.inventory:
            return [Said.RIVER]
        index = river.index(self.position)
        distance = min(2, len(river) - 1 - index)
        self.position = river[index + distance]
        carried = Said.CARRIED_ONE if distance == 1 else Said.CARRIED_TWO
        return [Said.RIVER, carried, *([Said.MOUTH] if self.position == river[-1] else [])]

    def _item_at(self, cell: Cell) -> str | None:
        item = self.maze.items.get(cell)
        return None if ("treasure" if item == "chest" else item) in self.inventory else item

    def _pick_up(self) -> list[str]:
        item = self._item_at(self.position)
        if item is None:
            return []
        if item != "chest":
            self.inventory[item] = CHARGES.get(item, 1)
            return [Said.FOUND, f"{item}."]
        if "key" not in self.inventory:
            return [Said.CHEST_LOCKED]
        self.inventory["treasure"] = 1
        return [Said.CHEST_OPENED]

    def _sight(self, cell: Cell) -> str:
        if cell in self.maze.pits:
            return "pit"
        if cell in self.maze.river:
            return "river mouth" if cell == self.maze.river[-1] else "river"
        return self._item_at(cell) or "dry land"
