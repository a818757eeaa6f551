"""The options of `research`. Each field is the command-line option of its name."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from envopt.agents.settings import Settings
from envopt.research.records import Role

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:rs?|ours?)?|(d)(?:ays?)?)\s*"


def read_duration(value: object) -> object:
    """Seconds, from a number or from text such as `90s`, `20 min` or `1h30m`."""
    if not isinstance(value, str) or re.fullmatch(r"-?[\d.]+", value.strip()):
        return value
    if not re.fullmatch(f"(?:{_PART})+", text := value.strip().lower()):
        raise ValueError("write a time as 90s, 20m or 1h30m")
    return sum(float(number) * _UNITS["".join(unit)] for number, *unit in re.findall(_PART, text))


Duration = Annotated[float, Field(gt=0), BeforeValidator(read_duration)]


class GradeOptions(Settings):
    grade_time: Duration = 1200


class ResearchOptions(GradeOptions):
    agent: str | None = None
    proposer: str | None = None
    """By default, `agent`."""
    rounds: PositiveInt = 5
    approaches: PositiveInt = 3
    prepare: bool = True
    prepare_time: Duration = 1800
    propose_time: Duration = 1200
    implement_time: Duration = 7200
    command_time: Duration = 1800
    """Above `grade_time`, because `research submit` is a command that waits for its grading."""
    answer_time: Duration = 1800
    total_time: Duration | None = None
    approach_budget: PositiveFloat | None = None
    max_submissions: PositiveInt | None = None
    target_score: float | None = None
    plateau: NonNegativeInt = 3
    min_gain: NonNegativeFloat = 1e-9
    gpus: str = "auto"

    def seconds_for(self, role: Role) -> float:
        return float(getattr(self, f"{role}_time"))
