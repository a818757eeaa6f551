"""Whether two replies say the same, for tasks that have no verifier. It cannot tell which is right."""

from envopt.core.values import Verdict
from envopt.tasks.answers import is_same, read_truth
from envopt.tasks.replies import Unclear, plain, readings, statement


def judge_agreement(prompt: str, reference: str, answer: str) -> Verdict:
    """They agree if they are the same text, or state the same value. Other prose is unclear."""
    try:
        agree = plain(reference) == plain(answer) or _agree(
            plain(prompt), statement(reference), statement(answer)
        )
    except Unclear:
        return Verdict(passed=False, unclear=True, detail="unclear whether it agrees with the bare workspace")
    return Verdict(
        passed=agree, detail=f"{'agrees with' if agree else 'differs from'} the bare workspace's answer"
    )


def _agree(prompt: str, reference: str, answer: str) -> bool:
    if (truth := read_truth(reference)) is not None:
        return is_same(truth, answer, prompt)
    # The shortest reading is the value itself, as a task would give its answer.
    return is_same(min(readings(reference, prompt), key=len), answer, prompt)
