"""The options of `traverse`."""

from typing import Annotated

from envopt.agents.flags import SettingsFlags, VerifierHosts
from envopt.core.flags import Flag


class TraverseFlags(SettingsFlags):
    repeats: Annotated[int, Flag("Each repeat has the next seed, and so a new maze.", ge=1)] = 1
    seed: Annotated[int, Flag("The first repeat's.")] = 0
    timeout: Annotated[float, Flag("For each episode.", "SECONDS", gt=0)] = 3600
    max_actions: Annotated[int, Flag("In each episode.", ge=1)] = 10_000
    verifier_host: VerifierHosts = ()
    reminders: Annotated[int, Flag("For an agent that takes no action, before it is stuck.", ge=0)] = 1
    max_episode_cost: Annotated[float | None, Flag("The cap on one episode.", "USD", gt=0)] = None
