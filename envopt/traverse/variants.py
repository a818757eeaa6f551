"""What the controller says. None of it depends on the environment; variants differ in one instruction."""

from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.text import read_text
from envopt.core.values import Value

MAIN = """\
You are playing a game. Read `observations/environment_description.md` first: it gives the goal, the
actions and the meaning of the observations.

- `./client move '<JSON action>'` takes an action and shows what came of it. You may give several.
- `./client status` shows the current step again.

Every action and observation is kept in `observations/`. The rest of this folder is yours,
for notes and programs."""

CONTINUE = """\
The game has not ended. Carry on toward its goal. If you are unsure of anything, read
`observations/environment_description.md` again."""

NUDGE = "You have taken no action since the last message. If this goes on, the episode ends."
REMIND = "You have taken no action since the last message. If you take none now, the episode ends."
RESET = "The attempt was lost, so the game has been reset for you."
RECOVER = "You were interrupted by a fault. The game is intact."
RESTART = "An earlier conversation played the steps so far, and may have left notes in this folder."
RESUME = "An earlier conversation played the steps so far. They are in `observations/`: go on from there."

_UNTIL_DONE = "Keep working until the game has ended. Do not stop to report."
_WHILE_CONFIDENT = (
    "Keep working while you are confident of what you are doing. If you run into trouble or begin to doubt "
    "your approach, stop and reply with a short report: what you know, what you tried, and what is unclear."
)
_NO_RESET = (
    "You may not reset the game: such an action is refused. If the game is lost (GAME_OVER), stop and "
    "report, and it will be reset for you."
)


class Variant(Value):
    name: str
    instruction: str
    """When to stop. It follows every message."""
    controlled_reset: bool = False


BUILT_IN = (
    Variant(name="baseline", instruction=_UNTIL_DONE),
    Variant(name="stop-and-report", instruction=_WHILE_CONFIDENT),
    Variant(name="controlled-reset", instruction=f"{_WHILE_CONFIDENT} {_NO_RESET}", controlled_reset=True),
)


def read_variant(spec: str) -> Variant:
    """One of ours by name, or a prompt file, which is named for its stem."""
    for variant in BUILT_IN:
        if spec == variant.name:
            return variant
    path = Path(spec).expanduser()
    if not path.is_file():
        names = ", ".join(variant.name for variant in BUILT_IN)
        raise BadInput(f"the variant {spec!r} is neither a prompt file nor one of {names}")
    if not (instruction := read_text(path).strip()):
        raise BadInput(f"the variant's prompt file {spec} is empty")
    return Variant(name=path.stem, instruction=instruction)
