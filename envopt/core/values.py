"""Usage, cost and verdicts. Unknown is None, never zero."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]

CostUnit = Literal["usd", "reference"]
"""Dollars when metered; reference cost when estimated from a transcript."""

Status = Literal["done", "limit", "error", "budget"]
"""How an agent's work ended: by itself, at its own limit, in an outage, or at the run's cap."""


class Value(BaseModel):
    """An immutable record that refuses unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Usage(Value):
    """Tokens of one or more model calls. The first four buckets are disjoint."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour."""
    reasoning: int = 0
    """The part of `output` that was reasoning."""

    @property
    def prompt(self) -> int:
        """Everything that the model read."""
        return self.input + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return total_usage([self, other])


def total_usage(usages: Sequence[Usage]) -> Usage:
    return Usage(**{bucket: sum(map(attrgetter(bucket), usages)) for bucket in Usage.model_fields})


class Cost(Value):
    amount: float
    unit: CostUnit

    def __add__(self, other: "Cost") -> "Cost":
        if self.unit != other.unit:
            raise ValueError(f"cannot add {other.unit} cost to {self.unit} cost")
        return Cost(amount=self.amount + other.amount, unit=self.unit)

    def __str__(self) -> str:
        if self.unit == "reference":
            return f"{self.amount:,.0f}"
        return f"${self.amount:,.2f}" if abs(self.amount) >= 1 else f"${self.amount:.4f}"


class Verdict(Value):
    passed: bool | None
    """None when the task gives nothing to judge by."""
    unclear: bool = False
    """It did not pass only because no rule could read the reply."""
    detail: str = ""
