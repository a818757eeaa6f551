"""The days that a prompt speaks of, and how to ask a tool for them. A wrong guess shows in its arguments."""

from __future__ import annotations

import calendar
import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from .tools import Tool

_MONTHS = [name.lower() for name in calendar.month_name]
_WEEKDAYS = [name.lower() for name in calendar.day_name]
_MONTH = "|".join(_MONTHS[1:])
_DAY = re.compile(
    rf"""\b(?P<before>since\s+(?:last\s+)?|last\s+)?(?:(?P<iso>\d{{4}}-\d\d-\d\d)
    | (?P<month>{_MONTH})\s+(?P<day>\d\d?)(?:st|nd|rd|th)?
    | (?P<day2>\d\d?)(?:st|nd|rd|th)?\s+(?P<month2>{_MONTH})
    | (?P<weekday>{"|".join(_WEEKDAYS)}) | (?P<near>yesterday|today|tomorrow))\b""",
    re.VERBOSE,
)
_SPAN = re.compile(r"\b(past|last|next)\s+(\d{1,3}\s+)?(day|week|fortnight|month)s?\b")
_DAYS_IN = {"day": 1, "week": 7, "fortnight": 14, "month": 31}
FUTURE_DAYS = 3650
_BOUNDS = (("min", "max"), ("start", "end"), ("from", "to"), ("since", "until"), ("after", "before"))


class Period(NamedTuple):
    first: date
    last: date


def today_of(instructions: str) -> date:
    """A service with a clock of its own says so."""
    said = re.search(r"\b(?:now|today|current)\b[^.\d]{0,40}(\d{4}-\d\d-\d\d)", instructions, re.IGNORECASE)
    with suppress(ValueError):
        return date.fromisoformat(said[1] if said else "")
    return date.today()


def periods(prompt: str, today: date) -> list[Period]:
    prompt, found = prompt.lower(), []
    for side, count, unit in _SPAN.findall(prompt):
        span = timedelta(int(count or 1) * _DAYS_IN[unit])
        found.append(Period(today, today + span) if side == "next" else Period(today - span, today))
    for match in _DAY.finditer(prompt):
        with suppress(ValueError):
            day = _day(match, today)
            found.append(Period(day, today if (match["before"] or "").startswith("since") else day))
    if not found and re.search(r"\b(next|upcoming|future)\b", prompt):
        found.append(Period(today, today + timedelta(FUTURE_DAYS)))
    return list(dict.fromkeys(found))


def bounds(tool: Tool, period: Period) -> dict[str, str]:
    """Empty unless the tool has exactly one pair of parameters for a range of days."""
    pairs = [
        (name, other)
        for name in tool.parameters
        for low, high in _BOUNDS
        if (other := name.replace(low, high).replace(low.title(), high.title())) != name
        and other in tool.parameters
        and "string" in tool.types(name)
    ]
    if len(pairs) != 1:
        return {}
    schema = tool.parameters[pairs[0][0]]
    said = f"{pairs[0][0]} {schema.get('format')} {schema.get('description')} {tool.description}"
    if not re.search(r"date|time|yyyy", said, re.IGNORECASE):
        return {}
    clocks = ("", "")
    if schema.get("format") == "date-time" or re.search(r"DD'?T'?HH|RFC ?3339", said):
        clocks = ("T00:00:00Z", "T23:59:59Z")
    elif "HH:MM" in said:
        clocks = (" 00:00:00", " 23:59:59")
    return {name: f"{day}{clock}" for name, day, clock in zip(pairs[0], period, clocks)}


def halves(days: dict[str, str]) -> list[dict[str, str]]:
    """Of what `bounds` gives, until they are too short. They overlap, since a bound may be exclusive."""
    (low, first), (high, last) = days.items()
    step = timedelta(seconds=1) if first[10:] else timedelta(days=1)
    start, end = (datetime.fromisoformat(text.rstrip("Z")) for text in (first, last))
    if (steps := (end - start) // step) < 4:
        return []
    middle = start + steps // 2 * step
    before, after = (
        (middle + shift).isoformat(first[10:11] or " ")[: len(first)] + first[19:] for shift in (-step, step)
    )
    return [{low: first, high: after}, {low: before, high: last}]


def _day(match: re.Match[str], today: date) -> date:
    if match["iso"]:
        return date.fromisoformat(match["iso"])
    if match["near"]:
        return today + timedelta(("yesterday", "today", "tomorrow").index(match["near"]) - 1)
    if match["weekday"]:
        ahead = (_WEEKDAYS.index(match["weekday"]) - today.weekday()) % 7
        return today + timedelta(ahead - 7 if match["before"] else ahead)
    month, day = _MONTHS.index(match["month"] or match["month2"]), int(match["day"] or match["day2"])
    years = [date(today.year + shift, month, day) for shift in (-1, 0, 1)]
    return min((d for d in years if d <= today or not match["before"]), key=lambda d: abs(d - today))
