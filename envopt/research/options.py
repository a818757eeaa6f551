"""The options of `research` and `grade`, validated."""

from envopt.agents.settings import Settings
from envopt.research.flags import GradeFlags, ResearchFlags
from envopt.research.records import Role


class GradeOptions(GradeFlags, Settings):
    """The options of `grade` and `init_problem`."""


class ResearchOptions(ResearchFlags, GradeOptions):
    def seconds_for(self, role: Role) -> float:
        return float(getattr(self, f"{role}_time"))
