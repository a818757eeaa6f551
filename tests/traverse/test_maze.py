import json
from dataclasses import replace

import pytest

from envopt.traverse.contract import InvalidAction, Setting
from envopt.traverse.maze import texts
from envopt.traverse.maze.environment import MazeEnvironment, MazeOptions
from envopt.traverse.maze.generate import Features, explore, generate, prove
from envopt.traverse.maze.rules import Maze, Said, Walk

PICTURE = """\
+---+---+---+---+
| S   K | C     E
+   +   +   +   +
| >   >   >   v |
+   +   +   +   +
| 1   B   G   M |
+   +   +   +   +
| X   F   2     |
+---+---+---+---+
"""
MAZE = Maze(
    size=4,
    start=(0, 0),
    walls=frozenset({frozenset({(0, 1), (0, 2)})}),
    exit=((0, 3), "right"),
    items={
        (0, 1): "key",
        (0, 2): "chest",
        (2, 1): "boat",
        (2, 2): "grenade",
        (3, 0): "exit key",
        (3, 1): "flashlight",
    },
    river=((1, 0), (1, 1), (1, 2), (1, 3), (2, 3)),
    pits=((2, 0), (3, 2)),
)


def at(position, *items):
    return Walk(MAZE, position, dict.fromkeys(items, 1))


def test_the_map_is_drawn_as_it_is():
    assert texts.draw(MAZE).startswith(PICTURE)
    assert texts.read_outline(texts.describe(MAZE, 50)) == MAZE.outline


@pytest.mark.parametrize(
    ("walk", "direction", "said", "position"),
    [
        (at((0, 0)), "up", [Said.BORDER], (0, 0)),
        (at((0, 1)), "right", [Said.WALL], (0, 1)),
        (at((0, 0)), "down", [Said.MOVED, Said.RIVER, Said.CARRIED_TWO], (1, 2)),
        (at((0, 2)), "down", [Said.MOVED, Said.RIVER, Said.CARRIED_TWO, Said.MOUTH], (2, 3)),
        (at((0, 3)), "down", [Said.MOVED, Said.RIVER, Said.CARRIED_ONE, Said.MOUTH], (2, 3)),
        (at((1, 0)), "left", [Said.BORDER, Said.RIVER, Said.CARRIED_TWO], (1, 2)),
        (at((2, 3)), "right", [Said.BORDER, Said.MOUTH], (2, 3)),
        (at((0, 0), "boat"), "down", [Said.MOVED, Said.RIVER], (1, 0)),
        (at((2, 1)), "left", [Said.MOVED, Said.PIT], (3, 2)),
        (at((3, 3)), "left", [Said.MOVED, Said.PIT], (2, 0)),
        (at((2, 0)), "left", [Said.BORDER], (2, 0)),
        (at((0, 3)), "left", [Said.MOVED, Said.LAND, Said.CHEST_LOCKED], (0, 2)),
        (at((0, 3), "key"), "left", [Said.MOVED, Said.LAND, Said.CHEST_OPENED], (0, 2)),
        (at((0, 0)), "right", [Said.MOVED, Said.LAND, Said.FOUND, "key."], (0, 1)),
        (at((0, 0), "key"), "right", [Said.MOVED, Said.LAND], (0, 1)),
        (at((0, 3), "exit key"), "right", [Said.EXIT_SHUT], (0, 3)),
        (at((0, 3), "treasure"), "right", [Said.EXIT_SHUT], (0, 3)),
        (at((0, 3), "treasure", "exit key"), "right", [Said.ESCAPED], (0, 3)),
    ],
)
def test_a_move_follows_the_rules(walk, direction, said, position):
    assert (walk.move(direction), walk.position) == (said, position)


def test_a_grenade_is_spent_only_on_an_inner_wall():
    walk = at((0, 1), "grenade")
    walk.bomb("up")
    walk.bomb("left")
    assert walk.inventory["grenade"] == 1
    walk.bomb("right")
    assert walk.inventory["grenade"] == 0
    assert walk.move("right")[0] == Said.MOVED


def test_a_look_spends_a_charge_and_does_not_move():
    walk = at((3, 0))
    walk.move("right")
    seen = [walk.look(direction)[0] for direction in ("right", "up", "down", "left")]
    assert [text.split()[-1] for text in seen] == ["pit.", "boat.", "border.", "left."]
    assert walk.position == (3, 1)


def test_a_maze_with_a_trap_has_no_proof_though_it_has_a_solution():
    lake = frozenset({frozenset({(2, 0), (1, 0)}), frozenset({(2, 1), (1, 1)}), frozenset({(2, 2), (1, 2)})})
    plain = Maze(3, (0, 0), frozenset(), ((0, 2), "up"), {(0, 1): "key", (0, 2): "chest"})
    assert prove(plain) == ("right", "right", "up")
    one_way = replace(
        plain, walls=lake - {frozenset({(2, 0), (1, 0)})}, river=((1, 0), (2, 0), (2, 1), (2, 2))
    )
    assert prove(one_way) is None


@pytest.mark.parametrize(
    "features",
    [
        Features(size=3),
        Features(size=4),
        Features(size=5, exit_key=True, boat=True, grenades=True, flashlight=True),
        Features(size=6, pits=4, river=False),
    ],
)
def test_every_maze_is_solved_by_its_proof_and_within_budget_without_the_map(features):
    puzzles = [generate(features, str(seed)) for seed in range(8)]
    for puzzle in puzzles:
        walk = Walk(puzzle.maze, puzzle.maze.start)
        assert [walk.move(direction) for direction in puzzle.solution][-1] == [Said.ESCAPED]
        assert len(puzzle.solution) <= explore(puzzle.maze, 0) <= puzzle.budget
    assert len({texts.draw(puzzle.maze) for puzzle in puzzles}) == 8
    assert generate.__wrapped__(features, "0") == puzzles[0]


async def started(tmp_path, **options):
    environment = MazeEnvironment(Setting(MazeOptions(**options), "", 7, tmp_path))
    return environment, await environment.start(), generate(Features(size=options["size"]), "7")


async def test_an_unknown_action_costs_nothing_and_play_ends_at_five_budgets(tmp_path):
    environment, opening, puzzle = await started(tmp_path, size=3)
    assert set(opening.observation.files) == {"labyrinth_description.md", "state.txt"}
    for action in ({"id": "jump"}, {"id": ["up"]}, {"id": "start"}, {}):
        with pytest.raises(InvalidAction):
            await environment.move(action)
    ends = [(await environment.move({"id": "look_up"})).terminal for _ in range(5 * puzzle.budget)]
    assert ends.index(True) == 5 * puzzle.budget - 1
    assert (environment.score().solved, environment.score().value) == (False, 0)


async def test_seven_tutorials_show_their_maps_and_only_the_target_counts(tmp_path):
    environment, _, puzzle = await started(tmp_path, size=3, curriculum=True)
    with pytest.raises(InvalidAction, match="no maze is open"):
        await environment.move({"id": "up"})
    for _ in range(7):
        observation = await environment.move({"id": "start"})
        assert not observation.files["map.txt"].startswith(texts.draw(puzzle.maze))
        while "message.md" not in observation.files:
            observation = await environment.move({"id": "look_up"})
        assert not observation.terminal
    assert "map.txt" not in (await environment.move({"id": "start"})).files
    for direction in puzzle.solution:
        observation = await environment.move({"id": direction})
    assert observation.terminal
    assert set(json.loads(observation.files["state.txt"])) == {"text", "inventory"}
    assert environment.score().solved
    assert environment.score().details["steps"] == len(puzzle.solution)
