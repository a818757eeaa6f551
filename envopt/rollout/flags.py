"""The options of every command that runs rollouts."""

from typing import Annotated

from envopt.agents.flags import SettingsFlags, Texts, VerifierHosts
from envopt.core.flags import Flag

LOCAL = "local"

Include = Annotated[Texts, Flag("Take only these files of the workspace.", "PATTERN")]
Exclude = Annotated[Texts, Flag("Leave these out, as in .gitignore.", "PATTERN")]
Scope = Annotated[Texts, Flag("Take only this part of a monorepo, and the files above it.", "FOLDER")]


class RolloutFlags(SettingsFlags):
    target: Annotated[str, Flag("The agent that does the tasks.", "AGENT")] = "probe"
    judge: Annotated[str | None, Flag("Who scores `rubric` tasks and unclear replies.", "AGENT")] = None
    timeout: Annotated[float, Flag("For each rollout.", "SECONDS", gt=0)] = 1800
    max_turns: Annotated[int, Flag("Model calls in a rollout.", ge=1)] = 100
    max_rollout_cost: Annotated[float | None, Flag("The cap on one rollout.", "USD", gt=0)] = None
    brief: Annotated[bool, Flag("Whether tasks come with the layer's brief.")] = True
    seed: Annotated[int, Flag("For the splits and batches.")] = 0
    verifier_host: VerifierHosts = ()
    include: Include = ()
    exclude: Exclude = ()
    scope: Scope = ()
    ref: Annotated[str | None, Flag("Take the workspace's files from this Git commit.", "COMMIT")] = None
    cluster: Annotated[str, Flag("A Dask scheduler for rollouts, or `local`.", "ADDRESS", min_length=1)] = (
        LOCAL
    )
