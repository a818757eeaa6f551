"""A date, a month or a time of day, and whether two of them are the same."""

import re
from datetime import datetime, timedelta, timezone

from dateutil import parser

from envopt.tasks.replies import Unclear

Moment = dict[str, object]
"""Those of year, month, day, time and zone that were written."""

_CLOCK = r"\d:\d\d|\d ?[ap]\.?m\b"
_HAS_SHAPE = re.compile(
    _CLOCK + r"|(?:\d+[-/.]){2}\d{2,4}|^\d{4}[-/.]\d\d?[-/.]\d|^\d{4}-\d\d$"
    r"|^(?=.*\d).*\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    re.I,
)
_OTHER_WORDS = re.compile(r"\band\b|\d-\d\d? [a-z]|[a-z] \d\d?-\d|[()]", re.I)
_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))


def read_moments(text: str) -> list[Moment]:
    """What the text may mean: nothing if it is no date or time, and two days if it is like 03/04/2024."""
    if not _HAS_SHAPE.search(text) or _OTHER_WORDS.search(text):
        return []
    day_first = [True] if re.match(r"\d\d?\.\d", text) else [False, bool(re.match(r"\d\d?[-/]\d", text))]
    try:
        return [_read(text, order) for order in day_first]
    except (ValueError, ArithmeticError):
        return []


def same_moment(wanted: list[Moment], given: list[Moment], prompt: str) -> bool:
    """Unclear where it depends on the order of day and month."""
    verdicts = {any(_covers(one, other, prompt) for other in wanted) for one in given}
    if len(verdicts) != 1:
        raise Unclear
    return verdicts.pop()


def _read(text: str, day_first: bool) -> Moment:
    """The parser fills gaps from a default, so what differs between two defaults was not written."""
    first, second = (parser.parse(text, default=one, dayfirst=day_first, tzinfos=_zone) for one in _DEFAULTS)
    parts = ("year", "month", "day")
    moment: Moment = {
        part: getattr(first, part) for part in parts if getattr(first, part) == getattr(second, part)
    }
    if first.hour == second.hour:
        if not re.search(_CLOCK, text, re.I):
            raise ValueError("a second number was taken for a time")
        moment["time"] = first.time()
    if first.tzname() or first.utcoffset():
        moment["zone"] = (first.tzname(), first.utcoffset())
    return moment


def _zone(name: str | None, offset: int | None) -> timezone:
    return timezone(timedelta(seconds=offset or 0), name or "")


def _covers(given: Moment, wanted: Moment, prompt: str) -> bool:
    """It may be more exact than the wanted one, and may leave out midnight or a year of the prompt's."""
    understood = {"time": datetime.min.time(), "zone": wanted.get("zone")}
    if str(wanted.get("year")) in prompt:
        understood["year"] = wanted.get("year")
    if any(given[part] != wanted[part] for part in wanted.keys() & given.keys() - {"zone"}):
        return False
    if any((understood | given).get(part) != wanted[part] for part in wanted):
        raise Unclear
    return True
