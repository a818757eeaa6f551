"""The options of every command that runs rollouts, and the checks of its agents."""

from collections.abc import Sequence
from importlib.util import find_spec

from envopt.agents.agent import Agent
from envopt.agents.harness import Feature, harness_of
from envopt.agents.runtime import check_agent
from envopt.agents.settings import TaskSettings
from envopt.core.errors import BadInput
from envopt.rollout.flags import LOCAL, RolloutFlags
from envopt.tasks.task import Task
from envopt.workspace.selection import Selection, outside_of


class RolloutOptions(RolloutFlags, TaskSettings):
    def selection(self) -> Selection:
        return Selection(include=self.include, exclude=(*outside_of(self.scope), *self.exclude))

    def check_target(self, tasks: Sequence[Task], spec: str | None = None) -> tuple[Agent, Agent | None]:
        """The target and the judge. BadInput if they cannot do and score these tasks here."""
        if self.cluster != LOCAL and (own := next((task for task in tasks if task.has_own_image), None)):
            raise BadInput(f"the task {own.id} runs in its own image, which a cluster cannot: drop --cluster")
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
