"""Whether two answers say the same, for tasks that have no verifier. It cannot tell which is right."""

import re

from envopt.core.values import Verdict

SHARED_WORDS = 0.5


def judge_agreement(prompt: str, reference: str, answer: str) -> Verdict:
    """The shorter answer's own numbers must all be in the longer; with no numbers, half of its words."""
    numbers = [_numbers(text) - _numbers(prompt) for text in (reference, answer)]
    words = [set(re.findall(r"\w+", text.casefold())) for text in (reference, answer)]
    fewer, more = sorted(numbers, key=len)
    short, long = sorted(words, key=len)
    if more:
        agree = bool(fewer) and fewer <= more
    else:
        agree = short == long or (bool(short) and len(short & long) >= SHARED_WORDS * len(short))
    return Verdict(
        passed=agree, detail=f"{'agrees with' if agree else 'differs from'} the bare workspace's answer"
    )


def _numbers(text: str) -> set[float]:
    return set(map(float, re.findall(r"(?:(?<!\w)-)?\d+(?:\.\d+)?", text.replace(",", ""))))
