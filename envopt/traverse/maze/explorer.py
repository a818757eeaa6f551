"""A player without the map. It knows the outline, and reads the same sentences as any agent.

Rivers and pits move a player to places that are not reported, so several maps may fit what has been seen.
The explorer acts on one of them, and goes back to the next when an observation refutes it.
"""

import random
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from envopt.traverse.maze.rules import DIRECTIONS, Cell, Outline, Said, beside, inside, neighbours

Fact = tuple[tuple[Any, ...], Any]
"""A question and its answer, such as (("terrain", cell), "pit"). A map gives each question one answer."""
Reading = tuple[Cell, list[Fact]]
"""One way to explain an observation: where the player is now, and what must then be true."""

MOST_REVISIONS = 20_000


class Lost(Exception):
    """The explorer cannot find a map that fits what it has seen."""


@dataclass(frozen=True)
class Guess:
    position: Cell
    facts: dict[tuple[Any, ...], Any]
    moves: int = 0
    """How much of the history it explains."""

    def extended(self, position: Cell, facts: list[Fact]) -> "Guess | None":
        known = self.facts
        if any(known.get(question, answer) != answer for question, answer in facts):
            return None
        known = known | dict(facts)
        consistent = all(known[question] == answer for question, answer in facts)
        return Guess(position, known, self.moves + 1) if consistent else None


class Explorer:
    """Call `choose` and `observe` in turn."""

    def __init__(self, outline: Outline, seed: int = 0) -> None:
        self.outline = outline
        self._random = random.Random(seed)
        self._history: list[tuple[str, str]] = []
        self._guesses = [Guess(outline.start, {("terrain", outline.start): "land"})]
        self._revisions = 0

    def observe(self, direction: str, text: str) -> None:
        self._history.append((direction, text))
        while self._guesses and self._revisions < MOST_REVISIONS:
            if self._guesses[-1].moves == len(self._history):
                return
            guess = self._guesses.pop()
            self._revisions += 1
            readings = self._readings(guess, *self._history[guess.moves])
            self._guesses += [extended for reading in readings if (extended := guess.extended(*reading))]
        raise Lost

    def choose(self, inventory: Collection[str]) -> str:
        """The first move toward the chest or the exit if it is time, or else toward the nearest unknown."""
        guess = self._guesses[-1]
        facts = guess.facts
        directions = self._random.sample(list(DIRECTIONS), 4)
        may_leave = "treasure" in inventory and ("exit key" in inventory or not self.outline.exit_key)
        may_open = "key" in inventory and "treasure" not in inventory
        first_moves: dict[Cell, str | None] = {guess.position: None}
        queue = deque([guess.position])
        unknowns: list[tuple[bool, str]] = []
        while queue:
            cell = queue.popleft()
            for direction in directions:
                first = first_moves[cell] or direction
                arrival = self._predict(guess, cell, direction, "boat" in inventory)
                if may_leave and facts.get(("exit",)) == (cell, direction):
                    return first
                if arrival is None:
                    unknowns.append((not self._promising(guess, cell, direction), first))
                elif may_open and facts.get(("chest",)) == arrival:
                    return first
                elif arrival not in first_moves:
                    first_moves[arrival] = first
                    queue.append(arrival)
        # With nothing left to try the guess is wrong, and a random walk will refute it.
        return min(unknowns, key=lambda unknown: unknown[0])[1] if unknowns else directions[0]

    def _promising(self, guess: Guess, cell: Cell, direction: str) -> bool:
        target = beside(cell, direction)
        if not inside(target, self.outline.size):
            return ("exit",) not in guess.facts
        return guess.facts.get(("terrain", target)) in (None, "pit") or _side(cell, target) in guess.facts

    def _predict(self, guess: Guess, cell: Cell, direction: str, boat: bool) -> Cell | None:
        """Where a move leads, or None if the guess does not say."""
        facts = guess.facts
        target = beside(cell, direction)
        side = facts.get(_side(cell, target))
        entered = target if side == "open" else cell
        terrain = facts.get(("terrain", entered))
        if side is None or terrain is None:
            return None
        if terrain == "pit" and side == "open":
            return facts.get(("pit", (facts["number", entered] + 1) % self.outline.pits))
        if terrain == "river" and not boat:
            number = facts.get(("number", entered))
            return None if number is None else facts.get(("river", max(0, number - 2)))
        return entered

    def _readings(self, guess: Guess, direction: str, text: str) -> Iterator[Reading]:
        cell = guess.position
        target = beside(cell, direction)
        at_border = Said.BORDER in text or Said.EXIT_SHUT in text
        if at_border == inside(target, self.outline.size):
            return
        moved = Said.MOVED in text
        side = "open" if moved else "exit" if Said.EXIT_SHUT in text else "shut"
        facts: list[Fact] = [(_side(cell, target), side)]
        if side == "exit":
            facts.append((("exit",), (cell, direction)))
        if not moved and Said.RIVER not in text and Said.MOUTH not in text:
            if guess.facts[("terrain", cell)] in ("land", "pit"):
                yield cell, facts
            return
        for position, more in self._arrivals(guess, target if moved else cell, text):
            yield position, facts + more

    def _arrivals(self, guess: Guess, cell: Cell, text: str) -> Iterator[Reading]:
        if Said.PIT in text:
            yield from self._falls(guess, cell)
        elif Said.CARRIED_ONE in text:
            yield from self._drifts(cell, 1)
        elif Said.CARRIED_TWO in text:
            for number in [2] if Said.MOUTH in text else range(3, self.outline.river):
                yield from self._drifts(cell, number)
        elif Said.MOUTH in text:
            yield cell, _numbered("river", 0, cell)
        elif Said.RIVER in text:
            yield cell, [(("terrain", cell), "river")]
        else:
            yield from _landings(guess, cell, text)

    def _falls(self, guess: Guess, cell: Cell) -> Iterator[Reading]:
        pits = self.outline.pits
        # Which pit is called number 0 makes no difference, so the first one found is.
        for number in range(pits) if ("pit", 0) in guess.facts else [0]:
            following = (number + 1) % pits
            known = guess.facts.get(("pit", following))
            for row, column in [known] if known else product(range(self.outline.size), repeat=2):
                yield (
                    (row, column),
                    _numbered("pit", number, cell) + _numbered("pit", following, (row, column)),
                )

    def _drifts(self, cell: Cell, number: int, left: int = 2) -> Iterator[Reading]:
        """Every course that the current can take from the cell, if that is `number` cells above the mouth."""
        here = _numbered("river", number, cell)
        if not number or not left:
            yield cell, here
            return
        for below in neighbours(cell, self.outline.size):
            for position, facts in self._drifts(below, number - 1, left - 1):
                yield position, [*here, (_side(cell, below), "open"), *facts]


def _landings(guess: Guess, cell: Cell, text: str) -> Iterator[Reading]:
    visited = ("terrain", cell) in guess.facts
    land: Fact = (("terrain", cell), "land")
    chest_expected = guess.facts.get(("chest",)) == cell and ("opened",) not in guess.facts
    if Said.CHEST_LOCKED in text or Said.CHEST_OPENED in text:
        opened: list[Fact] = [(("opened",), True)] if Said.CHEST_OPENED in text else []
        if chest_expected or not visited:
            yield cell, [land, (("chest",), cell), *opened]
    elif not chest_expected and not (visited and Said.FOUND in text):
        yield cell, [land]


def _side(cell: Cell, other: Cell) -> tuple[Any, ...]:
    return ("side", cell, other) if cell < other else ("side", other, cell)


def _numbered(kind: str, number: int, cell: Cell) -> list[Fact]:
    terrain = "mouth" if (kind, number) == ("river", 0) else kind
    return [(("terrain", cell), terrain), (("number", cell), number), ((kind, number), cell)]
