"""Compares a reply with a task's answer as a person would: by value, not by spelling."""

import math
import re
from collections.abc import Callable
from functools import cache, partial

from envopt.core.display import shorten
from envopt.core.values import Verdict
from envopt.tasks.claims import WORKING, Sought, Unclear, answer_part, claim, tidy
from envopt.tasks.mentions import Day, Mention, find_dates, find_numbers, find_times, find_years, whole_number
from envopt.tasks.phrases import find_phrases, unaccented
from envopt.tasks.task import Answer, Scalar, Task

_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_YES_OR_NO = re.compile(r"\b(?:yes|true|false|no(?! (?!(?:or|it|we|they|he|she|there|the)\b)\w))\b", re.I)
_ORDERED = re.compile(
    r"\b(?:in (?:\w+ )?order(?! to| \W?\w*\d)|ordered by|sorted|alphabetically|chronologically)\b", re.I
)
_PERCENT = re.compile(r"%|per ?cent", re.I)
_LIST_SEPARATORS = (r"\n", r"\n|;", r"\n|;|, ", r"\n|;|, (?:and )?| and | & ", r"\n|;|,| and ", r" [/|] ")
_ASKS_YEAR = re.compile(r"\b(?:what|which) year\b", re.I)
_ASKS_SHARE = re.compile(r"\bwhat (?:percent|share|proportion)", re.I)
_PART_OF_WHOLE = re.compile(r"(?<![\w.,])\d[\d,]* (?:out )?of (?:the )?\d[\d,]*\b(?![.%])")
_HEDGE = re.compile(r"\(or |\b(?:maybe|perhaps|possibly)\b", re.I)


def judge_answer(task: Task, answer: str) -> Verdict:
    """No verdict where the task has no answer. Hedging, or listing several candidates, does not pass."""
    if task.answer is None:
        return Verdict(passed=None)
    try:
        if _matches(task.answer, answer_part(answer), task):
            return Verdict(passed=True)
        problem = "gives another value"
    except Unclear as unclear:
        problem = str(unclear)
    # The detail never tells the right answer, since a researcher may be shown it.
    return Verdict(passed=False, detail=f"the reply {problem}: {shorten(answer, 120)!r}")


def _matches(expected: Answer, text: str, task: Task) -> bool:
    if isinstance(expected, tuple):
        return _matches_list(expected, text, task)
    wanted, prompt = tidy(str(expected)), tidy(task.prompt)
    if wanted.casefold() == text.replace("**", "").casefold().removesuffix("."):
        return True
    if wanted in ("Y", "N") and _find_truths(text):  # Otherwise it may be a grade, or north.
        wanted = "yes" if wanted == "Y" else "no"
    if wanted.lower() in _TRUTH:
        return _TRUTH[wanted.lower()] in claim(text, Sought(_find_truths, "")).readings
    if (number := _as_number(wanted)) is not None:
        return _matches_number(number, text, task)
    dates, times = find_dates(wanted), find_times(wanted)
    if (dates or times) and len(dates) <= 1 and len(times) <= 1 and _is_moment(wanted, dates + times):
        return all(_matches_date(date, text, prompt) for date in dates) and all(
            time.readings == claim(text, Sought(find_times, prompt)).readings for time in times
        )
    return _matches_text(wanted, text, task)


def _as_number(wanted: str) -> float | None:
    """Also of "3 days". Leading zeros make an id."""
    if re.match(r"#|0\d|\d{16}", wanted):
        return None
    unit = re.fullmatch(r"(.*[\d%]) [a-z]+", wanted)
    number = whole_number(wanted)
    return whole_number(unit[1]) if number is None and unit else number


def _matches_number(number: float, text: str, task: Task) -> bool:
    prompt = tidy(task.prompt)
    if _ASKS_YEAR.search(prompt) and find_years(f"{number:g}"):
        return number in claim(text, Sought(find_years, prompt)).readings
    if (str(task.answer).endswith("%") or _ASKS_SHARE.search(prompt)) and _PERCENT.search(text):
        text = _PART_OF_WHOLE.sub("some", text)
    is_fraction = abs(number) <= 1 and not _PERCENT.search(f"{prompt} {task.answer}")
    given = claim(text, Sought(cache(partial(find_numbers, percent_as_fraction=is_fraction)), prompt))
    # A hair more than the tolerance, because 0.1 + 0.2 is not 0.3 in binary.
    allowed = (task.tolerance or 0) + 8 * math.ulp(number)
    # A bare 0.25 is 25%, unless a percentage was asked for or given.
    as_fraction = str(task.answer).endswith("%") and not _PERCENT.search(f"{prompt} {text}")
    readings = [*given.readings, *(reading * 100 for reading in given.readings if as_fraction)]
    return any(abs(reading - number) <= allowed for reading in readings)


def _is_moment(wanted: str, parts: list[Mention]) -> bool:
    for part in parts:
        wanted = wanted.replace(wanted[part.start : part.end], " " * (part.end - part.start))
    return bool(re.fullmatch(r"(?:[\sTZ,.]|at|\w+day)*", wanted))


def _matches_date(wanted: Mention, text: str, prompt: str) -> bool:
    def agrees(expected: Day, given: Day) -> bool:
        year = given[0] or (expected[0] if str(expected[0]) in prompt else None)
        return expected[1:] == given[1:] and expected[0] in (None, year)

    def find(part: str) -> list[Mention]:
        """A month alone is no candidate for a day."""
        return [date for date in find_dates(part) if date.readings[0][2] or not wanted.readings[0][2]]

    given = claim(text, Sought(cache(find), prompt))
    return any(agrees(expected, reading) for expected in wanted.readings for reading in given.readings)


def _find_truths(text: str) -> list[Mention]:
    return [Mention(*word.span(), (_TRUTH[word[0].lower()],)) for word in _YES_OR_NO.finditer(text)]


def _matches_text(wanted: str, text: str, task: Task) -> bool:
    items = re.split(r"[;,] ", wanted)
    if len(items) > 1 and _passes(_matches_list, tuple(items), text, task):
        return True
    wanted, text = unaccented(wanted), unaccented(text)
    sought = Sought(cache(partial(find_phrases, wanted)), unaccented(tidy(task.prompt)), is_text=True)
    return claim(text, sought).readings == (wanted,)


def _matches_list(expected: tuple[Scalar, ...], text: str, task: Task) -> bool:
    """Every item once, and nothing more; in any order unless the prompt asks for one."""
    if len(expected) == 1:
        return _matches(expected[0], text, task)
    listing = _listing(text)
    if _HEDGE.search(text) or (re.search(r"\bor\b", listing) and not re.search(r"\bor\b", str(expected))):
        raise Unclear("gives several candidates")
    for separator in _LIST_SEPARATORS:
        items = [item.strip(" []\"'") for item in re.split(separator, listing) if item.strip()]
        if len(items) == len(expected) and _pairs_up(expected, items, task):
            return True
    return False


def _listing(text: str) -> str:
    """The bullets, or a table's first column, or the first paragraph that is no account of the search."""
    items = re.findall(r"^ *(?:[-*•+]|\d{1,2}[.)]) +(.+)", text, re.M)
    items = items or re.findall(r"^\|([^|\n]+)\|", text, re.M)[2:]
    paragraphs = re.sub(r"^[^:\n]*[A-Za-z*]:\s+", "", text).split("\n\n")
    paragraph = next((part for part in paragraphs if not WORKING.match(part)), paragraphs[0])
    paragraph = re.sub(r"^(?:Based on|According to) \S+(?: \S+)?, ", "", paragraph)
    return re.sub(r" ?\([^()]*\)", "", "\n".join(items) or paragraph)


def _pairs_up(expected: tuple[Scalar, ...], items: list[str], task: Task) -> bool:
    for wanted in expected:
        allowed = items[:1] if _ORDERED.search(task.prompt) else items
        if (item := next((item for item in allowed if _passes(_matches, wanted, item, task)), None)) is None:
            return False
        items.remove(item)
    return True


def _passes(matches: Callable[..., bool], expected: Answer, text: str, task: Task) -> bool:
    try:
        return matches(expected, text, task)
    except Unclear:
        return False
