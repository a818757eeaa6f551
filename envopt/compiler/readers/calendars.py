"""iCalendar files: a row for each event or to-do, and one for each occurrence of a repeating event."""

import re
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from dateutil.rrule import rrulestr
from icalendar import Calendar

from envopt.compiler.content import Content, Table, Unreadable
from envopt.compiler.readers.text import load_text
from envopt.compiler.shaping.stored import table_of

MAX_OCCURRENCES = 1000
HORIZON = timedelta(days=730)
"""An event that repeats for ever is listed until this long after the calendar's last start."""

_COLUMNS = (
    *("starts", "ends", "minutes", "summary", "all_day", "time_zone", "location", "organizer", "attendees"),
    *("attendee_names", "declined", "status", "categories", "repeats", "description", "uid"),
)
_NOTES = {
    "attendees": "addresses, joined by ', '",
    "time_zone": "of starts and ends",
    "all_day": "ends is the day after the last",
    "repeats": "the rule; each occurrence has its own row",
}


def read(path: Path) -> Content:
    text, notes = load_text(path)
    try:
        calendars = (
            Calendar.from_ical(text, multiple=True) if "BEGIN:" in text.upper() and "\n" in text else []
        )
    except ValueError as error:
        raise Unreadable(f"damaged: not a valid calendar ({error})") from error
    if not calendars:
        raise Unreadable("damaged: cut short, or not a calendar")
    content = Content(notes=notes)
    for name, kind in (("", "VEVENT"), ("todos", "VTODO"), ("journal", "VJOURNAL")):
        if items := [item for calendar in calendars for item in calendar.walk(kind)]:
            content.tables.append(_table(name, items))
    return content


def _table(name: str, items: list[Any]) -> Table:
    moved = {(str(item.get("UID")), _on_clock(_moment(item, "RECURRENCE-ID"), None)) for item in items}
    starts = [_naive(start) for item in items if (start := _moment(item, "DTSTART"))]
    horizon = min(max(starts, default=datetime.min), datetime.max - HORIZON) + HORIZON
    rows, warnings = [], []
    for item in items:
        start = _moment(item, "DTSTART")
        occurrences, warning = _occurrences(item, start, horizon) if start else ([None], "")
        warnings += [warning] * bool(warning)
        warnings += [f"{item.get('SUMMARY')}: {key} could not be read" for key, _ in item.errors]
        for occurrence in occurrences:
            replaced = occurrence and (str(item.get("UID")), _on_clock(occurrence, None)) in moved
            if not replaced or "RECURRENCE-ID" in item:
                rows.append(_row(item, start, occurrence))
    table = table_of(name, _COLUMNS, rows, keep=4)
    for column in table.columns:
        column.note = _NOTES.get(column.name, column.note)
    table.complete, table.warnings = not warnings, list(dict.fromkeys(warnings))[:5]
    return table


def _moment(item: Any, name: str) -> Any:
    try:
        return getattr(item.get(name), "dt", None)
    except ValueError:
        return None  # The item's errors name it.


def _naive(moment: date) -> datetime:
    return moment.replace(tzinfo=None) if isinstance(moment, datetime) else datetime.combine(moment, time())


def _on_clock(moment: Any, zone: Any) -> datetime | None:
    """A moment as the clock in `zone` shows it; with no zone, in a form that compares equal across zones."""
    if not isinstance(moment, date):
        return None
    if isinstance(moment, datetime) and moment.tzinfo:
        return (
            _naive(moment.astimezone(zone)) if zone else _naive(moment) - (moment.utcoffset() or timedelta())
        )
    return _naive(moment)


def _several(item: Any, name: str) -> list[Any]:
    value = item.get(name, [])
    return value if isinstance(value, list) else [value]


def _occurrences(item: Any, start: Any, horizon: datetime) -> tuple[list[Any], str]:
    zone = getattr(start, "tzinfo", None)

    def listed(name: str) -> set[datetime]:
        moments = (
            _on_clock(each.dt, zone) for group in _several(item, name) for each in getattr(group, "dts", ())
        )
        return set(filter(None, moments))

    found, warning = {_naive(start)} | listed("RDATE"), ""
    for rule in _several(item, "RRULE"):
        text = _rule(rule)
        if not re.search("FREQ=(DAILY|WEEKLY|MONTHLY|YEARLY)", text) or "INTERVAL=0" in text:
            warning = f"only the first occurrence of {item.get('SUMMARY')} is listed"
            continue
        until = next(iter(rule.get("UNTIL", [])), None)
        last = (
            _on_clock(until, zone)
            if isinstance(until, datetime)
            else until and datetime.combine(until, time.max)
        )
        series: Any = rrulestr(re.sub(r";UNTIL=[^;]*|UNTIL=[^;]*;", "", text), dtstart=_naive(start))
        if "COUNT" not in rule:
            series = series.replace(until=last or horizon)
            warning = "" if last else f"events that repeat for ever are listed until {horizon:%Y-%m-%d}"
        moments = list(islice(series, MAX_OCCURRENCES + 1))
        if len(moments) > MAX_OCCURRENCES:
            warning = f"only the first {MAX_OCCURRENCES:,} occurrences of {item.get('SUMMARY')} are listed"
        found.update(moments[:MAX_OCCURRENCES])
    kept = sorted(found - listed("EXDATE"))
    return [
        each.replace(tzinfo=zone) if isinstance(start, datetime) else each.date() for each in kept
    ], warning


def _rule(rule: Any) -> str:
    written = rule.to_ical()
    return written.decode() if isinstance(written, bytes) else str(written)


def _row(item: Any, first: Any, start: Any) -> tuple[Any, ...]:
    zone = getattr(first, "tzinfo", None)
    end = _moment(item, "DTEND") or _moment(item, "DUE")
    length = _moment(item, "DURATION")
    end = end and _on_clock(end, zone or getattr(end, "tzinfo", None))
    if first and end:
        length = end - _naive(first)
    all_day = bool(start) and not isinstance(start, datetime)
    if start and isinstance(length, timedelta):
        end = start + length if all_day else _naive(start) + length
    people = _several(item, "ATTENDEE")
    return (
        start if all_day or not start else _naive(start),
        end,
        int(length.total_seconds() // 60) if isinstance(length, timedelta) and not all_day else None,
        str(item.get("SUMMARY", "")),
        all_day or None,
        str(zone or ""),
        str(item.get("LOCATION", "")),
        _addresses(_several(item, "ORGANIZER")),
        _addresses(people),
        ", ".join(str(person.params["CN"]) for person in people if "CN" in person.params),
        _addresses([person for person in people if person.params.get("PARTSTAT") == "DECLINED"]),
        str(item.get("STATUS", "")),
        ", ".join(str(name) for group in _several(item, "CATEGORIES") for name in getattr(group, "cats", ())),
        "; ".join(map(_rule, _several(item, "RRULE"))),
        str(item.get("DESCRIPTION", "")),
        str(item.get("UID", "")),
    )


def _addresses(people: list[Any]) -> str:
    return ", ".join(re.sub("(?i)^mailto:", "", str(person)) for person in people)
