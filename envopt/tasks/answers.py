"""Compares a reply with a task's answer as a person would: by value, not by spelling."""

import math
import re
import unicodedata
from collections.abc import Callable
from functools import cache, partial

from envopt.core.display import shorten
from envopt.core.values import Verdict
from envopt.tasks.claims import Sought, Unclear, answer_part, claim, tidy
from envopt.tasks.mentions import MONTHS, Day, Mention, find_dates, find_numbers, find_times, whole_number
from envopt.tasks.task import Answer, Scalar, Task

_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_YES_OR_NO = re.compile(r"\b(?:yes|true|false|no(?! (?!or\b)\w))\b", re.I)
_ORDERED = re.compile(
    r"\b(?:in (?:\w+ )?order(?! to| \W?\w*\d)|ordered by|sorted|alphabetically|chronologically)\b", re.I
)
_LIST_SEPARATORS = (r"\n", r"\n|;", r"\n|;|, ", r"\n|;|, (?:and )?| and | & ", r"\n|;|,| and ")
_NAME = re.compile(r"(?<![\w#@.-])[A-ZÀ-Þ][\w'-]*(?: [A-ZÀ-Þ][\w'-]*)*")
_NOT_A_NAME = re.compile(
    rf"(?:the|an?|it|its|i|we|this|that|these|there|they|he|she|his|her|our|so|in|on|at|of|by|for|from|with|as"
    rf"|after|based|both|no|yes|not|or|and|but|however|therefore|thus|overall|here|note|answer|result|source"
    rf"|either|maybe|perhaps|let|mr|ms|mrs|dr|\w+ing|\w+ly|{'|'.join(MONTHS)})(?:'\w+)?",
    re.I,
)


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
    is_fraction = abs(number) <= 1 and not re.search(r"%|per ?cent", f"{prompt} {task.answer}", re.I)
    given = claim(text, Sought(cache(partial(find_numbers, percent_as_fraction=is_fraction)), prompt))
    # A hair more than the tolerance, because 0.1 + 0.2 is not 0.3 in binary.
    allowed = (task.tolerance or 0) + 8 * math.ulp(number)
    return any(abs(reading - number) <= allowed for reading in given.readings)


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
    wanted, text = _unaccented(wanted), _unaccented(text)
    sought = Sought(cache(partial(_find_phrases, wanted)), _unaccented(tidy(task.prompt)), is_text=True)
    return claim(text, sought).readings == (wanted,)


def _find_phrases(wanted: str, text: str) -> list[Mention]:
    """The wanted phrase, and whatever else looks like an answer of its kind."""
    right = [
        Mention(*match.span(), (wanted,))
        for match in re.finditer(_phrase_pattern(wanted), text, _case(wanted))
    ]
    others = []
    for start, end in _look_alikes(wanted, text):
        overlapped = [mention for mention in right if mention.start < end and start < mention.end]
        if not overlapped:
            others.append(Mention(start, end, (text[start:end].casefold(),)))
        elif " " not in wanted and wanted.istitle() and text[start:end].split()[0] in _QUALIFIERS:
            right.remove(overlapped[0])
    return sorted(right + others, key=lambda mention: mention.start)


_QUALIFIERS = ("New", "North", "South", "East", "West")
"""West Virginia is not Virginia."""


def _look_alikes(wanted: str, text: str) -> list[tuple[int, int]]:
    if "@" in wanted:
        return [match.span() for match in re.finditer(r"[\w.+-]+@[\w.-]*\w", text)]
    if " " not in wanted and (wanted.isupper() or re.search(r"\d", wanted)):
        shape = re.sub(r"\d+", r"\\d+", re.sub("[A-Za-z]", "[A-Za-z]", re.escape(wanted.lstrip("#"))))
        shape = shape.replace("a-z", "") if wanted.isupper() else shape
        return [match.span() for match in re.finditer(rf"#?(?<![\w-]){shape}(?![\w-])", text)]
    spans = []
    for name in _NAME.finditer(text) if wanted[:1].isupper() else ():
        words = [word for word in name[0].split() if not _NOT_A_NAME.fullmatch(word)]
        if len(words) >= min(len(wanted.split()), 2) and not text.startswith(":", name.end()):
            spans.append((text.index(words[0], name.start()), name.end()))
    return spans or _list_items(text)


def _list_items(text: str) -> list[tuple[int, int]]:
    """Plain words show that they are candidates only by standing in a list, or on both sides of "or"."""
    word = r"[^\W\d][\w-]*"
    items = list(re.finditer(rf"\b(?!and\b){word}(?: (?!or\b|and\b){word})?", text))
    rest = re.sub(rf"\b(?!and\b){word}(?: (?!or\b|and\b){word})?", "x", text)
    if re.fullmatch(r"\W*x(?:(?:[,/] ?| )(?:and |x )?x)*\W*", rest) and re.search(
        r"^\W*x\W*$|[,/]|and", rest
    ):
        return [item.span() for item in items if not _NOT_A_NAME.fullmatch(item[0].split()[0])]
    pairs = re.finditer(rf"({word}),?(?: or (?:maybe |possibly |perhaps )?|/)({word})", text)
    return [pair.span(side) for pair in pairs for side in (1, 2)]


def _phrase_pattern(wanted: str) -> str:
    """Punctuation between words is free, a leading article optional, and "Ito, Ava" is Ava Ito."""
    words = re.findall(r"[^\W_]+[+#]*|&", re.sub(r"^(?:the|an?) ", "", wanted, flags=re.I))
    if not words:
        return re.escape(wanted)
    spelled = ["(?:&|and)" if word in ("&", "and") else re.escape(word) for word in words]
    forms = [r"[\W_]{0,3}".join(spelled)]
    if re.fullmatch(r"[\d.]+", wanted):
        forms = [re.escape(wanted)]
    elif len(words) == 2 and wanted.istitle():
        forms += [f"{spelled[1]}, {spelled[0]}", rf"{spelled[0]} [A-Z]\.? {spelled[1]}"]
    return rf"(?<!\w)(?<!\w[-.@])(?:{'|'.join(forms)})(?![\w+]|[-.@]\w)"


def _case(wanted: str) -> re.RegexFlag:
    """A short code such as OR or IT is also a word."""
    return re.NOFLAG if wanted.isupper() and len(wanted) <= 2 else re.IGNORECASE


def _unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def _matches_list(expected: tuple[Scalar, ...], text: str, task: Task) -> bool:
    """Every item once, and nothing more; in any order unless the prompt asks for one."""
    if len(expected) == 1:
        return _matches(expected[0], text, task)
    bullets = re.findall(r"^ *(?:[-*•+]|\d{1,2}[.)]) +(.+)", text, re.M)
    paragraph = re.sub(r"^[^:\n]*[A-Za-z*]:\s+", "", text).split("\n\n")[0]
    listing = re.sub(r" ?\([^()]*\)", "", "\n".join(bullets) or paragraph)
    if re.search(r"\bor\b", listing) and not re.search(r"\bor\b", str(expected)):
        raise Unclear("gives several candidates")
    for separator in _LIST_SEPARATORS:
        items = [item.strip(" []\"'") for item in re.split(separator, listing) if item.strip()]
        if len(items) == len(expected) and _pairs_up(expected, items, task):
            return True
    return False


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
