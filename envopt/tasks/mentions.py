"""Finds the numbers, dates and times that a sentence mentions, in lower case or not."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
          "november", "december")  # fmt: skip
_ONES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
         "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen",
         "nineteen")  # fmt: skip
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORD_VALUES = {word: n for n, word in enumerate(_ONES)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_SCALES = {"thousand": 1e3, "k": 1e3, "K": 1e3, "million": 1e6, "M": 1e6, "mn": 1e6, "billion": 1e9, "B": 1e9,
           "bn": 1e9, "trillion": 1e12}  # fmt: skip

_NUMBER = re.compile(
    rf"""(?<![\w.#@])(?<![A-Za-z0-9]-)(?P<minus>-|(?i:minus|negative)\ )?
    (?:(?:[A-Z]{{0,2}}[$€£¥₹]|USD|EUR|GBP|CHF|\#)\ ?)?(?P<late_minus>-)?
    (?P<digits>\d{{1,3}}(?:[ '](?:\d{{3}})(?!\d))+(?:[.,]\d+)? | \d+(?:[.,]\d+)* | \.\d+)
    (?P<exponent>[eE][-+]?\d+)?
    (?:\ ?(?P<scale>{"|".join(_SCALES)})\b)?(?P<percent>\ ?(?:%|per\ ?cent\b))?(?![A-Za-z]*[\d@_])""",
    re.VERBOSE,
)
_PERIOD = re.compile(r"\b(?:Q[1-4]|H[12]|FY|[Ff]iscal(?: year)?) $")
_YEAR = re.compile(r"(?<![\w.,#])[12]\d{3}(?!\w|[.,]\d|[-/]\d\d(?![-/\d]))")
_RANGE_END = re.compile(r"(?<=\d-)\d+(?:\.\d+)?\b")
_NUMBER_WORD = "|".join(_WORD_VALUES)
_SPELLED = re.compile(
    rf"\b(?:(?:{_NUMBER_WORD}|a(?= hundred| thousand))(?:[ -](?:{'|'.join(_ONES[1:10])}))?"
    rf"(?: (?:hundred|thousand|million)(?:(?: and)? (?:{_NUMBER_WORD})(?:[ -](?:{_NUMBER_WORD}))?)?)*"
    r"|none|nobody|twice|(?<=were )no|(?<=are )no|^no(?=(?: \w+){1,3} (?:were|was|had|have|match\w*)\b))\b",
    re.IGNORECASE,
)

_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|sept|{'|'.join(month[:3] for month in MONTHS)})\b\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"(?<![\w.-]){pattern}(?!\d|\.\d)", re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d{1,2})\2(?P<day>\d{1,2})",
        r"(?P<month>\d{1,2})([-/.])(?P<day>\d{1,2})\2(?P<year>\d{4}|(?<=/)\d\d)(?P<either_order>)",
        rf"(?P<year>\d{{4}})[ -]{_MONTH}[ -]{_DAY}",
        rf"{_DAY}-{_MONTH}-(?P<year>\d{{4}}|\d\d)",
        rf"{_DAY}\.? (?:of )?{_MONTH}(?:,? (?P<year>\d{{4}}))?",
        rf"{_MONTH} (?:the )?{_DAY}(?:,? ?(?<!\d)(?P<year>\d{{4}}))?",
        rf"{_MONTH},? (?:of )?(?P<year>\d{{4}})",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)(?!-)",
    )
]
_OTHER_DAY = re.compile(rf"(?: or | ?[-/] ?){_DAY}\b(?! ?[A-Za-z])")
_EARLIER_DAY = re.compile(rf"(?<![\w.,-]){_DAY} or $")
_TIME = re.compile(
    r"(?<![\d:.+])(?P<hour>\d{1,2})(?=:\d\d| ?[ap]\.?m\b)(?::(?P<minute>\d\d))?(?::(?P<second>\d\d))?"
    r"(?: ?(?P<half>[ap])\.?m\b)?",
    re.IGNORECASE,
)

Day = tuple[int | None, int, int | None]
"""Year, month and day, as far as they were given."""


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    readings: tuple[Any, ...]
    """What it may mean, the likeliest first."""
    weak: bool = False
    """Often mere grammar, as "one" is: it counts only where nothing else does."""


def find_numbers(text: str, percent_as_fraction: bool = False) -> list[Mention]:
    """Not those that are part of a date, a time or an id."""
    text = _blanked(text, find_dates(text))
    text = _blanked(text, find_times(text))
    found = []
    for match in _NUMBER.finditer(text):
        sign = -1 if match["minus"] or match["late_minus"] else 1
        values = [sign * float(digits + (match["exponent"] or "")) for digits in _numerals(match["digits"])]
        if match["scale"]:  # The question may have asked for millions.
            values = [value * _SCALES[match["scale"]] for value in values] + values
        if match["percent"] and percent_as_fraction:
            values += [value / 100 for value in values]
        if values:
            is_year = _YEAR.fullmatch(match[0]) and _PERIOD.search(text, 0, match.start())
            found.append(Mention(*match.span(), tuple(values), weak=bool(is_year)))
    found += [
        Mention(*match.span(), (float(match[0]),))
        for match in _RANGE_END.finditer(text)
        if any(mention.end == match.start() - 1 for mention in found)
    ]
    for match in _SPELLED.finditer(_blanked(text, found)):
        weak = match[0].lower() in ("one", "two", "none", "nobody", "no")
        found.append(Mention(*match.span(), (_spelled(match[0].lower()),), weak))
    return sorted(found, key=lambda mention: mention.start)


def find_years(text: str) -> list[Mention]:
    """Also those of dates."""
    return [Mention(*match.span(), (float(match[0]),)) for match in _YEAR.finditer(text)]


def whole_number(text: str) -> float | None:
    """The value of text that is one number, with at most a currency and a percent sign."""
    found = find_numbers(text)
    if len(found) != 1 or (found[0].start, found[0].end) != (0, len(text)):
        return None
    return float(found[0].readings[0])


def find_dates(text: str) -> list[Mention]:
    """Each reading is a `Day`. 03/04/2024 has two."""
    found: list[Mention] = []
    for pattern in _DATES:
        for match in pattern.finditer(_blanked(text, found)):
            parts = match.groupdict()
            if (parts["month"] != "may" or parts["year"]) and (readings := _days(parts)):
                found.append(Mention(*match.span(), readings))
                other = None if parts["year"] else _OTHER_DAY.match(text, match.end())
                if other := other or _EARLIER_DAY.search(text, 0, match.start()):
                    found.append(Mention(*other.span("day"), _days(parts | other.groupdict()) or readings))
    return sorted(found, key=lambda mention: mention.start)


def find_times(text: str) -> list[Mention]:
    """Each reading is in seconds since midnight."""
    found = []
    for match in _TIME.finditer(text):
        hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
        if match["half"]:
            hour = hour % 12 + (12 if match["half"].lower() == "p" else 0)
        found.append(Mention(*match.span(), (hour * 3600 + minute * 60 + second,)))
    return found


def _blanked(text: str, mentions: Iterable[Mention]) -> str:
    for mention in mentions:
        text = text[: mention.start] + "\0" * (mention.end - mention.start) + text[mention.end :]
    return text


def _numerals(digits: str) -> list[str]:
    """1,200 and 1.200 are read as English writes them; 35,5 and 1.200,50 can only be read the other way."""
    digits = digits.replace(" ", "").replace("'", "")
    if re.fullmatch(r"([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d*)(\.\d+)?", digits):
        return [digits.replace(",", "")]
    if re.fullmatch(r"(\d{1,3}(\.\d{3})+|\d+)(,\d+)?", digits):
        return [digits.replace(".", "").replace(",", ".")]
    return []


def _spelled(words: str) -> float:
    total = part = 0.0
    for word in re.split("[ -]", words):
        if word == "hundred":
            part *= 100
        elif word in _SCALES:
            total, part = total + part * _SCALES[word], 0
        else:
            part += {"a": 1, "twice": 2}.get(word, _WORD_VALUES.get(word, 0))
    return total + part


def _days(parts: dict[str, str | None]) -> tuple[Day, ...]:
    name = (parts["month"] or "").lower()
    month = int(name) if name.isdigit() else [month[:3] for month in MONTHS].index(name[:3]) + 1
    year, day = (int(text) if (text := parts.get(part)) else None for part in ("year", "day"))
    if year is not None and year < 100:
        year += 2000 if year < 69 else 1900
    days: list[Day] = []
    for one_month, one_day in [(month, day), (day or 0, month)][: 2 if "either_order" in parts else 1]:
        with suppress(ValueError):
            datetime.date(year or 2000, one_month, 1 if one_day is None else one_day)
            days.append((year, one_month, one_day))
    return tuple(days)
