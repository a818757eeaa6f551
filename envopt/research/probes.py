"""Submissions that an evaluator must refuse, made from a valid one or from the format page's example."""

import json
import re
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import cycle, islice
from typing import Any

from envopt.core.values import Json

MALFORMED = {"an empty object": ["{}"], "a list": ["[]"], "text that is not JSON": ["not JSON"]}
MOST_SIZES = 3
LONGEST_LIST = 10_000


def corruptions(submissions: list[Any]) -> dict[str, list[str]]:
    """By name: the submissions, with one key's numbers at a time made NaN or infinite."""
    found = defaultdict(list)
    for submission in submissions:
        for key, value in submission.items() if isinstance(submission, dict) else ():
            for name in ("NaN", "Infinity"):
                if isinstance(value, list) and (changed := _with_numbers(value, float(name))) != value:
                    found[f"{name} in {key}"].append(json.dumps(submission | {key: changed}))
    return found


def examples(page: str) -> list[Json]:
    """The page's first JSON object with a list, as written and at the sizes that the page names most.

    An example is usually cut short, and an evaluator looks at the shape before the numbers.
    """
    for start in re.finditer(r'\{\s*"', page):
        with suppress(ValueError, RecursionError):
            text = re.sub(r",\s*(\.\.\.|…)", "", page[start.start() :])
            example, _ = json.JSONDecoder().raw_decode(text)
            if corruptions([example]):
                return [example, *(_resized(example, size) for size in _sizes(page))]
    return []


def _sizes(page: str) -> list[int]:
    named = re.findall(r"(?<![\w.])\d+(?:,\d{3})*(?!\w|\.\d)", re.sub(r"(?m)^\s*\d+\. ", "", page))
    counts = Counter(int(number.replace(",", "")) for number in named if len(number) < 10)
    return [size for size, _ in counts.most_common() if 1 < size <= LONGEST_LIST][:MOST_SIZES]


def _resized(example: Json, size: int) -> Json:
    """A whole number that equals a list's length is taken to be that length."""
    lengths = {len(value) for value in example.values() if isinstance(value, list)}

    def resized(value: Any) -> Any:
        if isinstance(value, list):
            return list(islice(cycle(value), size))
        return size if type(value) is int and value in lengths else value

    return {key: resized(value) for key, value in example.items()}


def _with_numbers(value: Any, number: float) -> Any:
    if isinstance(value, list):
        return [_with_numbers(item, number) for item in value]
    return number if type(value) in (int, float) else value
