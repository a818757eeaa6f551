"""The smallest environment: count up to a target."""

from pydantic import PositiveInt

from envopt.core.values import Json, Value
from envopt.traverse.contract import Environment, InvalidAction, Observation, Opening, Score

DESCRIPTION = """\
# Counter

A counter starts at 0. Bring it to {target}, which ends the game.

- `{{"id": "INC"}}` adds one.
- `{{"id": "RESET"}}` sets it back to 0.

`state.txt` shows the counter after each action.
"""


class CounterOptions(Value):
    target: PositiveInt = 3


class Counter(Environment):
    Options = CounterOptions
    reset_action = {"id": "RESET"}  # noqa: RUF012
    deterministic = True
    count = 0

    async def start(self) -> Opening:
        return Opening(DESCRIPTION.format(target=self.setting.options.target), self._observe())

    async def move(self, action: Json) -> Observation:
        if action.get("id") not in ("INC", "RESET"):
            raise InvalidAction('the "id" must be "INC" or "RESET"')
        self.count = self.count + 1 if action["id"] == "INC" else 0
        return self._observe()

    def score(self) -> Score:
        solved = self.count == self.setting.options.target
        return Score(solved, float(solved))

    def _observe(self) -> Observation:
        state = f"counter: {self.count}\ntarget: {self.setting.options.target}\n"
        return Observation({"state.txt": state}, terminal=self.score().solved)
