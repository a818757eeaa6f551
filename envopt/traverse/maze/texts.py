"""What the player of a maze is told: the rules, the outline of one maze, and a tutorial's map."""

import re

from envopt.traverse.maze.rules import Cell, Maze, Outline, beside, inside

PATIENCE = 5
"""Play ends after this many times the reference budget."""

RULES = f"""\
# Maze

You are in a square grid and have no map. Find the key, open the chest with it to take the treasure, and
leave through the one exit in the border. The fewer steps you take, the higher your score.

`labyrinth_description.md` gives the maze's size, your start, what it holds and its reference budget.
Rows count from 0 at the top, and columns from 0 at the left. After each action, `state.txt` holds JSON
with `text`, which says what happened, and your `inventory`. It never gives your position.

## Actions

| Action | Does |
|---|---|
| `{{"id": "up"}}`, and `down`, `left`, `right` | Move one cell |
| `{{"id": "bomb_up"}}`, and so on | Destroy the inner wall on that side; a grenade is spent only on success |
| `{{"id": "look_up"}}`, and so on | Spend a flashlight charge to see what is on that side |

Each is one step, even if it achieves nothing. Any other action is refused and costs nothing.

## Rules

- Inner walls stand between cells. They and the border block a move, and are reported differently.
- You pick up what lies in a cell by entering it. Items lie on dry land. The chest opens if you have the key.
- The exit is a gap on one outer side of one border cell, and looks like border until you try it. Leaving
  takes the treasure, and also the exit key in a maze that has one. Without them you stay inside.
- A river is a chain of neighbouring cells with no wall along its course. Whenever a move leaves you in it,
  even a blocked move, it carries you 2 cells downstream, or 1 if the mouth is next. You are told how far,
  but not which way. The mouth is its last cell, and has no current. With the boat, nothing carries you.
- Pits form one cycle. Moving into a pit puts you in the next, where you stay until you move out.
- Play in a maze ends when you leave it, or after {PATIENCE} times its reference budget of steps.
"""

CURRICULUM = """
## Tutorials

{tutorials} small tutorial mazes come first, each with a `map.txt`. The maze that counts has none.
`{{"id": "start"}}` opens the next maze and costs no step. When a maze ends, `message.md` says so.
Only the last maze is scored, and only it ends the game.
"""

LEGEND = """\
S start, K key, C chest, X exit key, B boat, G grenades, F flashlight, 1 2 3 pits (each leads to the next),
^ v < > river and the way it flows, M mouth, | and --- walls, E exit
"""

_OUTLINE = """\
- Size: {size} x {size}
- Start: row {start[0]}, column {start[1]}
- River cells, with the mouth: {river}
- Pits: {pits}
"""
_ITEM_MARKS = {"key": "K", "chest": "C", "exit key": "X", "boat": "B", "grenade": "G", "flashlight": "F"}
_ARROWS = {"up": "^", "down": "v", "left": "<", "right": ">"}


def describe(maze: Maze, budget: int) -> str:
    items = ", ".join(sorted(maze.items.values()))
    outline = _OUTLINE.format(**vars(maze.outline))
    return f"# This maze\n\n{outline}- Items: {items}\n- Reference budget: {budget} steps\n"


def read_outline(text: str) -> Outline | None:
    """The reverse of `describe`, as far as an explorer needs it."""
    match = re.search(
        r"Size: (\d+) x .*\n- Start: row (\d+), column (\d+)\n.*: (\d+)\n- Pits: (\d+)\n- Items: (.*)", text
    )
    if not match:
        return None
    size, row, column, river, pits = map(int, match.groups()[:5])
    return Outline(size, (row, column), river, pits, "exit key" in match[6])


def draw(maze: Maze) -> str:
    lines = []
    for row in range(maze.size):
        cells = [(row, column) for column in range(maze.size)]
        lines.append("+" + "".join(_side(maze, cell, "up") + "+" for cell in cells))
        inner = "".join(f" {_mark(maze, cell)} {_side(maze, cell, 'right')}" for cell in cells)
        lines.append(_side(maze, cells[0], "left") + inner)
    lines.append("+" + "".join(_side(maze, cell, "down") + "+" for cell in cells))
    return "\n".join(lines) + "\n\n" + LEGEND


def _side(maze: Maze, cell: Cell, direction: str) -> str:
    wall = "---" if direction in ("up", "down") else "|"
    other = beside(cell, direction)
    if (cell, direction) == maze.exit:
        return "E".center(len(wall))
    return wall if not inside(other, maze.size) or frozenset((cell, other)) in maze.walls else " " * len(wall)


def _mark(maze: Maze, cell: Cell) -> str:
    if cell in maze.pits:
        return str(maze.pits.index(cell) + 1)
    if cell in maze.river[:-1]:
        below = maze.river[maze.river.index(cell) + 1]
        return next(arrow for direction, arrow in _ARROWS.items() if beside(cell, direction) == below)
    if cell in maze.river:
        return "M"
    return "S" if cell == maze.start else _ITEM_MARKS.get(maze.items.get(cell, ""), " ")
