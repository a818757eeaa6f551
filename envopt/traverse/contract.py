"""What an environment is: a description, JSON actions, observation files, a terminal flag and a score."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from envopt.core.values import Json, Value
from envopt.sandbox.base import Sandbox, SandboxSettings

Files = Mapping[str, str | bytes]


class InvalidAction(Exception):
    """The action was refused and nothing changed. The agent reads the message."""


@dataclass(frozen=True)
class Observation:
    files: Files
    """By name, without folders."""
    terminal: bool = False
    """No action can follow. It does not mean success."""
    needs_reset: bool = False
    """The attempt is lost, and only the environment's `reset_action` leads on."""


@dataclass(frozen=True)
class Opening:
    description: str
    """All that the agent is told of the goal, the actions and the observations."""
    observation: Observation
    files: Files = field(default_factory=dict)
    """Put in the agent's workspace before it starts, by relative path."""


@dataclass(frozen=True)
class Score:
    solved: bool
    value: float
    """In the environment's `metric`; more is better."""
    details: Json = field(default_factory=dict)
    """Plain JSON, for the episode's record."""

    def __post_init__(self) -> None:
        if not math.isfinite(self.value):
            raise ValueError(f"a score must be a finite number, not {self.value}")
        json.dumps(self.details)


@dataclass(frozen=True)
class Setting:
    """What one episode's environment is made from."""

    options: Any
    """An instance of the environment's `Options`."""
    game: str
    seed: int
    """The same for every variant, and different for each repeat."""
    scratch: Path
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)
    hidden: tuple[Path, ...] = ()
    """Host paths that a sandbox of the environment's own must not reveal."""
    shared: dict[Any, Any] = field(default_factory=dict)
    """The same for all episodes of this game in one process, for what need be worked out only once."""


class Environment(ABC):
    """One episode. It runs in envopt's process, outside the agent's sandbox, and gets one call at a time.

    A method that blocks holds up every episode: hand slow work to `asyncio.to_thread`.
    Any exception other than InvalidAction ends the episode as an error.
    """

    Options: ClassVar[type[Value]] = Value
    """What may follow `NAME:` on the command line. The first field may be given without its name."""
    metric: ClassVar[str] = "reward"
    best_score: ClassVar[float] = 1.0
    """Scores run from 0 to this. Intervals rest on the range."""
    reset_action: ClassVar[Json | None] = None
    """The action that `controlled-reset` takes away from the agent."""
    deterministic: ClassVar[bool] = False
    """The same actions give the same observations, so a resumed episode can replay its own. It is checked."""
    single_use: ClassVar[bool] = False
    """Each of its games can be started only once in a run."""
    start_seconds: ClassVar[float] = 1800
    """A `start` that takes longer ends the episode as an error."""
    seconds: float | None = None
    """The environment's own time limit, thinking included. It is read after `start`."""
    agent_sandbox: Sandbox | None = None
    """Set before the first action, for actions that take a file from the agent."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    @classmethod
    def games(cls, options: Any) -> list[str]:
        """The games to play, each in episodes of its own. Raises BadInput if the options cannot work."""
        return [""]

    @classmethod  # noqa: B027
    def require(cls, options: Any, sandbox: SandboxSettings) -> None:
        """Raises BadInput, before a run starts, if its games cannot be played with these sandboxes."""

    @classmethod
    def secrets(cls, options: Any) -> list[Path]:
        """Host paths that give answers away, and that no sandbox may reveal."""
        return []

    @abstractmethod
    async def start(self) -> Opening: ...

    @abstractmethod
    async def move(self, action: Json) -> Observation:
        """Take an action, or raise InvalidAction with the state unchanged."""

    @abstractmethod
    def score(self) -> Score:
        """The score if the episode ended now. It is asked after every action, so it must be quick."""

    async def grade(self) -> None:  # noqa: B027
        """Slow scoring, once, when play is over. The agent never learns the result."""

    async def stop(self) -> None:  # noqa: B027
        """Free everything. Called last, even when `start` failed."""
