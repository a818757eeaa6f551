"""What a traverse run is asked to do, and the grid of episodes that follows from it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from envopt.agents.agent import Agent
from envopt.agents.settings import TaskSettings
from envopt.core.files import digest_json
from envopt.core.values import Value
from envopt.traverse.choices import Choice
from envopt.traverse.flags import TraverseFlags
from envopt.traverse.variants import Variant


class TraverseOptions(TraverseFlags, TaskSettings):
    """The options of `traverse` and `serve`."""


class Arm(Value):
    name: str
    variant: Variant
    against: str | None = None
    layer: str | None = None
    reference_in: tuple[str, ...] = ()
    """The labels of the environments whose reference it is. It then plays in no other."""


@dataclass(frozen=True)
class PlannedEpisode:
    choice: Choice
    game: str
    arm: Arm
    repeat: int
    shared: dict[Any, Any] = field(default_factory=dict, compare=False)
    """With the other episodes of its game."""

    @property
    def id(self) -> str:
        return digest_json([self.choice.label, self.game, self.arm.name, self.repeat])[:16]


class Config(Value):
    agent: Agent
    environments: tuple[Choice, ...]
    arms: tuple[Arm, ...]
    options: TraverseOptions

    def with_layer(self, layer: str) -> "Config":
        """Each variant also plays with the layer, and is compared with itself without."""
        layered = [
            Arm(name=f"{arm.name}+layer", variant=arm.variant, against=arm.name, layer=layer)
            for arm in self.arms
            if not arm.reference_in
        ]
        return self.model_copy(update={"arms": (*self.arms, *layered)})

    def plan(self) -> Iterator[PlannedEpisode]:
        """The arms of a game stand together, so that they meet the same provider load and budget."""
        shared: dict[tuple[str, str], dict[Any, Any]] = defaultdict(dict)
        for repeat in range(self.options.repeats):
            for choice in self.environments:
                arms = [arm for arm in self.arms if not arm.reference_in or choice.label in arm.reference_in]
                yield from (
                    PlannedEpisode(choice, game, arm, repeat, shared[choice.label, game])
                    for game in choice.games
                    for arm in arms
                )
