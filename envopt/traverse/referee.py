"""One game in progress: it takes actions one at a time, applies each at most once, and enforces the rules."""

import asyncio
import base64
import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from envopt.core.errors import Outage
from envopt.core.values import Json
from envopt.traverse.contract import Environment, InvalidAction, Observation, Opening

Ending = Literal["terminal", "actions", "time", "closed", "fault"]
_ENDINGS: dict[Ending, str] = {
    "terminal": "the game is over",
    "actions": "the cap on actions is reached",
    "time": "the time is up",
    "closed": "the episode has ended",
    "fault": "the environment broke",
}


@dataclass(frozen=True)
class Rules:
    max_actions: int | None = None
    controlled_reset: bool = False
    """Only the controller may reset."""


class Referee:
    def __init__(self, environment: Environment, opening: Opening, rules: Rules) -> None:
        self.environment = environment
        self.description = opening.description
        self.rules = rules
        self.token = secrets.token_hex(16)
        self.step = 0
        self.resets = 0
        """The steps that the controller took."""
        self.ending: Ending | None = None
        self.ended = asyncio.Event()
        self.fault = ""
        """What broke. It may give the game away, so the agent is not told."""
        self.listeners: list[Callable[[Json], None]] = []
        """Told of each accepted action."""
        self._lock = asyncio.Lock()
        self._applied: dict[str, int] = {}
        self._show(opening.observation, None)

    def reply(self) -> Json:
        """The last step, as EnvTraverse's protocol gives it."""
        return {"session": {"token": self.token, "terminal": self.ending is not None}, **self._last}

    async def act(self, action: Json, *, key: str | None = None, step: int | None = None) -> Json:
        """The agent's action. A repeated `key` is not applied again; `step` is the one that it answers.

        Raises InvalidAction, with nothing changed, or Outage if the environment broke.
        """
        async with self._lock:
            if key in self._applied:
                return self._repeat(action, self._applied[key])
            if self.ending:
                raise InvalidAction(f"too late: {_ENDINGS[self.ending]}, so no action is taken")
            if step is not None and step != self.step:
                raise InvalidAction(f"this action answers step {step}, but the game is at step {self.step}")
            if self._is_controllers(action):
                raise InvalidAction("you may not reset: if the game is lost, stop and report it")
            await self._apply(action)
            if key:
                self._applied[key] = self.step
            return self.reply()

    @property
    def awaits_reset(self) -> bool:
        controlled = self.rules.controlled_reset and self.environment.reset_action is not None
        return controlled and self._needs_reset and not self.ending

    async def reset(self) -> None:
        """The controller's own reset. It counts as an action."""
        assert self.environment.reset_action
        async with self._lock:
            try:
                await self._apply(self.environment.reset_action)
            except InvalidAction as error:
                raise self._broken(f"it asked for a reset and then refused it: {error}") from error
            self.resets += 1

    async def replay(self, action: Json) -> None:
        """An action that was accepted before, the controller's or the agent's."""
        await self._apply(action)
        self.resets += self._is_controllers(action)

    def end(self, ending: Ending) -> None:
        self.ending = self.ending or ending
        self.ended.set()

    def _is_controllers(self, action: Json) -> bool:
        reset = self.environment.reset_action if self.rules.controlled_reset else None
        return bool(reset and all(action.get(key) == value for key, value in reset.items()))

    def _repeat(self, action: Json, step: int) -> Json:
        if step != self.step:
            raise InvalidAction(f"this idempotency key made step {step}, and the game has moved on")
        if action != self._last["action"]:
            raise InvalidAction("this idempotency key was used for another action")
        return self.reply()

    async def _apply(self, action: Json) -> None:
        try:
            # A copy, so that an environment cannot change what is recorded.
            observation = await self.environment.move(json.loads(json.dumps(action)))
            self.step += 1
            self._show(observation, action)
            for listener in self.listeners:
                listener(action)
        except InvalidAction:
            raise
        except Exception as error:
            raise self._broken(f"{type(error).__name__}: {error}") from error

    def _broken(self, fault: str) -> Outage:
        self.fault, self.ending = fault, "fault"  # Also where the same action had ended the game.
        self.ended.set()
        return Outage(_ENDINGS["fault"])

    def _show(self, observation: Observation, action: Json | None) -> None:
        artifacts = [_artifact(name, content) for name, content in observation.files.items()]
        self._last: Json = {"step": {"step_index": self.step, "artifacts": artifacts}}
        if action is not None:
            self._last["action"] = action
        self._needs_reset = observation.needs_reset
        if observation.terminal:
            self.end("terminal")
        elif self.step == self.rules.max_actions:
            self.end("actions")


def _artifact(name: str, content: str | bytes) -> Json:
    if name in ("", ".", "..") or set(name) & set("/\\\0"):
        raise ValueError(f"{name!r} cannot name an observation file")
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return {"name": name, "content_base64": base64.b64encode(data).decode()}
