"""Figures as every report writes them. One that is unknown is a dash, never a zero."""

from envopt.analysis.intervals import ANYTHING, Interval
from envopt.core.values import Cost, CostUnit

UNKNOWN = "–"
UNITS = "In estimated costs, one unit is what a model charges for one uncached input token."


def money(amount: float | None, unit: CostUnit | None = "usd") -> str:
    if amount is None:
        return UNKNOWN
    if unit == "reference":
        return f"{amount:,.0f} units"
    if 0 < abs(amount) < 0.0001:
        return f"${amount:.6f}"
    return str(Cost(amount=amount, unit="usd"))


def whole(number: float | None) -> str:
    return UNKNOWN if number is None else f"{number:,.0f}"


def percent(fraction: float | None) -> str:
    return UNKNOWN if fraction is None else f"{fraction:z.1%}"


def points(change: float | None) -> str:
    """A change in a rate, in percentage points."""
    return UNKNOWN if change is None else f"{change * 100:+z.1f}"


def percent_range(interval: Interval | None) -> str:
    if interval is None:
        return UNKNOWN
    return (
        "too few tasks to tell" if interval[0] <= ANYTHING[0] else f"{interval[0]:z.1%} to {interval[1]:z.1%}"
    )


def points_range(interval: Interval | None) -> str:
    return UNKNOWN if interval is None else f"{points(interval[0])} to {points(interval[1])}"


def saving(before: float | None, after: float | None) -> float | None:
    return 1 - after / before if before and after is not None else None
