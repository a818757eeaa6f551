"""Numbers and dates as people write them. The caller says which convention holds; nothing here guesses."""

import math
import re
from datetime import date, time
from functools import lru_cache
from typing import NamedTuple

_CURRENCY = (
    r"(?:US|[ACRS]|NZ|HK)?\$|[€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
)
_SPACE = "[ \u00a0\u202f\u2009]"
_NUMBER = re.compile(
    rf"(?P<sign>[-+−–(])?(?:(?P<before>{_CURRENCY}){_SPACE}*(?P<inner>[-−(])?)?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,'’ \u00a0\u202f\u2009]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
    rf"(?P<close>\))?(?:{_SPACE}?(?P<after>%|{_CURRENCY}))?(?P<last>[-)])?"
)


def _digits(decimal: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<mark>[{other}'’]|{_SPACE})[0-9]{{3}}(?:(?P=mark)[0-9]{{3}})*"
    indian = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if other == "," else ""
    return re.compile(rf"(?P<whole>{grouped}|{indian}0|[1-9][0-9]*|)(?:[{decimal}](?P<part>[0-9]+))?")


_DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_MAX_EXACT_DIGITS = 18

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    name: number for number, month in enumerate(_MONTH_NAMES.split(), 1) for name in (month, month[:3])
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?:(?:T|,? +| at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?"
    r"\s?(?P<half>[ap]m)?(?: ?(?P<zone>Z|UTC|GMT|[-+]\d\d:?\d\d))?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = [
    re.compile(pattern + _TIME, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<next>\d\d?)(?P=mark)" + _YEAR,
        _WEEKDAY + r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /](?P<month>[a-z]{3,9})\.?,?[- /]" + _YEAR,
        _WEEKDAY + r"(?P<month>[a-z]{3,9})\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?(?:, ?|[- ])(?P<year>\d{4})",
    )
]
CENTURY_PIVOT = 50
"""A two-digit year below this is 20yy."""


class Number(NamedTuple):
    value: int | float
    unit: str
    """A currency, "%" or "". The value is as written: 12% is 12."""


class Moment(NamedTuple):
    iso: str
    """2024-01-31, or 2024-01-31 09:30:00 with the offset if one was written."""
    short_year: bool
    """The century was not written."""


@lru_cache(maxsize=16384)
def parse_number(text: str, decimal: str = ".") -> Number | None:
    """Read "$1,200.50", "(3)", "12 %" or, with a decimal comma, "1.200,50 €".

    Digits that a number would not give back, such as 007 or a twenty-digit id, are not a number.
    """
    match = _NUMBER.fullmatch(_narrow(text))
    digits = match and _DIGITS[decimal].fullmatch(match["digits"])
    if not match or not digits or (match["before"] and match["after"]):
        return None
    signs = "".join(filter(None, match.group("sign", "inner", "close", "last")))
    if signs not in ("", "+", "-", "−", "–", "()"):
        return None
    whole = digits["whole"].replace(digits["mark"] or ",", "")
    value: int | float
    if digits["part"] or match["exponent"]:
        value = float(f"{whole or 0}.{digits['part'] or 0}{match['exponent'] or ''}")
    elif len(whole) > _MAX_EXACT_DIGITS or (signs == "+" and len(whole) >= 10):
        return None
    else:
        value = int(whole)
    if not math.isfinite(value):
        return None
    return Number(value if signs in ("", "+") else -value, match["before"] or match["after"] or "")


def parse_date(text: str, day_first: bool = False) -> Moment | None:
    """Read a date, with or without a time. `day_first` matters only to forms like 01/02/2024."""
    match = next(filter(None, (pattern.fullmatch(_narrow(text)) for pattern in _DATES)), None)
    if not match:
        return None
    parts = match.groupdict()
    if "first" in parts:
        day, month = match.group("first", "next") if day_first else match.group("next", "first")
        if parts["mark"] == "." and len(parts["year"]) == 2 and len(day + month) < 4:
            return None  # 1.2.10 is a version.
    else:
        day, month = parts["day"], parts["month"]
    year = int(parts["year"])
    if short_year := len(parts["year"]) == 2:
        year += 2000 if year < CENTURY_PIVOT else 1900
    try:
        iso = date(year, int(_MONTHS.get(month.lower(), month)), int(day)).isoformat()
        return Moment(f"{iso} {_clock(parts)}" if parts["hour"] else iso, short_year)
    except ValueError:
        return None


def _narrow(text: str) -> str:
    """East Asian keyboards type digits and marks at full width."""
    return (text if text.isascii() else text.translate(_FULL_WIDTH)).strip()


def _clock(parts: dict[str, str]) -> str:
    hour = int(parts["hour"])
    if parts["half"]:
        if hour > 12:
            raise ValueError("no such hour")
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    zone = parts["zone"] or ""
    if zone:
        zone = "Z" if zone.isalpha() else f"{zone[:3]}:{zone[-2:]}"
    clock = time(hour, int(parts["minute"]), int(parts["second"] or 0))
    return f"{clock}{parts['fraction'] or ''}{zone}"
