"""The limits and aims of a research run."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from envopt.core.values import Value
from envopt.store.research import Role

GRADE_SECONDS = 1200.0


class ResearchSettings(Value):
    """`resume` can change any of them."""

    rounds: PositiveInt = 5
    approaches: PositiveInt = 3
    """The most in one round. They run at the same time."""
    prepare_seconds: float = 1800
    """Zero skips the stage."""
    propose_seconds: PositiveFloat = 1200
    implement_seconds: PositiveFloat = 7200
    grade_seconds: PositiveFloat = GRADE_SECONDS
    answer_seconds: PositiveFloat = 1800
    """How long a question waits for a person."""
    total_seconds: PositiveFloat | None = None
    approach_usd: PositiveFloat | None = None
    """By default, an even share of what is left for the rounds to come."""
    submissions: PositiveInt | None = None
    """The most that one approach may make."""
    target_score: float | None = None
    plateau: NonNegativeInt = 3
    """Stop after this many rounds in a row without a better score. Zero never does."""
    gpus: tuple[str, ...] = ("auto",)

    def seconds_for(self, role: Role) -> float:
        return float(getattr(self, f"{role}_seconds"))
