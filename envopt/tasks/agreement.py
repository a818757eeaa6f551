"""Whether two answers say the same, for tasks that have no verifier. It cannot tell which is right."""

import re

from envopt.core.values import Verdict

SHARED_WORDS = 0.5


def judge_agreement(reference: str, answer: str) -> Verdict:
    """The shorter answer's numbers must all be in the longer; with no numbers, half of its words."""
    numbers = [
        set(map(float, re.findall(r"\d+(?:\.\d+)?", text.replace(",", "")))) for text in (reference, answer)
    ]
    words = [set(re.findall(r"\w+", text.casefold())) for text in (reference, answer)]
    fewer, more = sorted(numbers, key=len)
    short, long = sorted(words, key=len)
    if numbers[0]:
        agree = bool(fewer) and fewer <= more
    else:
        agree = short == long or (bool(short) and len(short & long) >= SHARED_WORDS * len(short))
    return Verdict(
        passed=agree, detail=f"{'agrees with' if agree else 'differs from'} the bare workspace's answer"
    )
