"""The options of every command that runs rollouts."""

from collections.abc import Sequence
from importlib.util import find_spec

from pydantic import Field

from envopt.agents.agent import Agent
from envopt.agents.harness import Feature, harness_of
from envopt.agents.runtime import check_agent
from envopt.agents.settings import Settings
from envopt.core.errors import BadInput
from envopt.tasks.task import Task
from envopt.workspace.selection import Selection, outside_of

LOCAL = "local"


class RolloutOptions(Settings):
    target: str = "probe"
    judge: str | None = None
    timeout: float = Field(1800, gt=0)
    max_turns: int = Field(100, ge=1)
    max_rollout_cost: float | None = Field(None, gt=0)
    brief: bool = True
    seed: int = 0
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    ref: str | None = None
    cluster: str = Field(LOCAL, min_length=1)

    def selection(self) -> Selection:
        return Selection(include=self.include, exclude=(*outside_of(self.scope), *self.exclude))

    def check_target(self, tasks: Sequence[Task], spec: str | None = None) -> tuple[Agent, Agent | None]:
        """The target and the judge. BadInput if they cannot do and score these tasks here."""
        target = self._check(spec or self.target, "target")
        if harness_of(target).model_free:
            return target, None
        if self.judge:
            return target, self._check(self.judge, "judge", "files")
        if scored := next((task for task in tasks if task.rubric), None):
            raise BadInput(f"the task {scored.id} has a rubric: name the agent that scores it with --judge")
        return target, None

    def _check(self, spec: str, role: str, *needs: Feature) -> Agent:
        if self.cluster != LOCAL:
            if Agent.parse(spec).harness == "external":
                raise BadInput(
                    f"`external` cannot be the {role} on a cluster: its turns are taken on this machine. "
                    f"Use --cluster {LOCAL}"
                )
            if not find_spec("distributed"):
                raise BadInput(
                    "--cluster needs Dask: install envopt with its extra `cluster`, "
                    "or run pip install 'dask[distributed]'"
                )
        return check_agent(spec, self, role, *needs)
