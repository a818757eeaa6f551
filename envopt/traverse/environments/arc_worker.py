"""Plays ARC-AGI-3 with the official toolkit, in a process of its own: one line of JSON in, one out.

The toolkit needs Python 3.12, and on import loads `.env` files into its process. This file runs under
whichever Python has it, so it imports nothing from envopt.
"""

import base64
import io
import json
import logging
import os
import sys
from typing import Any

PIXELS_A_CELL = 8


def png(frame: Any) -> str:
    from arc_agi.rendering import COLOR_MAP
    from PIL import Image

    image = Image.frombytes("P", frame.shape[::-1], frame.astype("uint8").tobytes())
    image.putpalette(b"".join(bytes.fromhex(COLOR_MAP[colour][1:7]) for colour in range(16)))
    file = io.BytesIO()
    image.resize((image.width * PIXELS_A_CELL, image.height * PIXELS_A_CELL)).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def observe(game: Any, step: Any) -> dict[str, Any]:
    return {
        "state": step.state.value,
        "levels_completed": step.levels_completed,
        "levels": step.win_levels,
        "available_actions": [action.name for action in game.action_space],
        "human_actions": game.info.baseline_actions or [],
        "frames": [
            {"text": "".join("".join(f"{cell:X}" for cell in row) + "\n" for row in frame), "png": png(frame)}
            for frame in step.frame
        ],
    }


def main(folder: str, name: str, seed: str, mode: str) -> None:
    # Games print, and so does the toolkit as it is imported. None of that may mix with the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from arc_agi import Arcade, OperationMode
    from arcengine import GameAction

    arcade = Arcade(operation_mode=OperationMode(mode), environments_dir=folder, logger=logging.getLogger())
    game = arcade.make(name, seed=int(seed))
    step = game and game.observation_space
    while step:
        print(json.dumps(observe(game, step)), file=replies, flush=True)
        if not (line := sys.stdin.readline()):
            return
        action = json.loads(line)
        step = game.step(GameAction.from_name(action["id"]), data=action.get("data"))
    sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
