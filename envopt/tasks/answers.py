"""Compares the value that a reply states with a task's answer: it is the same, another, or unclear."""

import re
import unicodedata
from contextlib import suppress

from envopt.core.display import shorten
from envopt.core.values import Verdict
from envopt.tasks.moments import read_moments, same_moment
from envopt.tasks.quantities import read_quantity, same_quantity
from envopt.tasks.replies import DOUBT, Unclear, plain, readings, statement
from envopt.tasks.task import Answer, Scalar, Task

ANSWER_REQUEST = "End your reply with a line `Answer: ...` that holds only the answer."

_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_LEADING_TRUTH = re.compile(r"(yes|true|no|false)(?:$| ?[-—,.:;!\n](?!\w)| \()(?P<rest>.*)", re.I | re.S)
_RANGE = re.compile(r"(?:between |from )?(\d[\d.]*) ?(?:-|to|and) ?(\d[\d.]*)( ?[^\d ]+)?", re.I)
_ORDERED = re.compile(
    r"\b(?:in (?:\w+ )?order(?! to| \W?\w*\d)|ordered by|sorted|alphabetically|chronologically"
    r"|(?:a|de)scending|(?:\w+est|most) (?:first|to (?:\w+est|least)))\b",
    re.I,
)
_SEPARATORS = (r"\n", r"; ", r", ", r",? (?:and|&) |, ", r"[,;]", r" [/|] ")
_BULLET = re.compile(r"^ *(?:[-•+]|\d{1,2}[.)]) +", re.M)


def asked(task: Task) -> str:
    """The prompt as a model is given it, the same in every arm."""
    return task.prompt if task.answer is None else f"{task.prompt}\n\n{ANSWER_REQUEST}"


def judge_answer(task: Task, answer: str) -> Verdict:
    """No verdict where the task has no answer. An unclear reply does not pass, and is marked."""
    if task.answer is None:
        return Verdict(passed=None)
    # The detail never tells the right answer, since a researcher may be shown it.
    try:
        if is_same(task.answer, statement(answer), plain(task.prompt), task.tolerance or 0):
            return Verdict(passed=True)
    except Unclear:
        return Verdict(passed=False, unclear=True, detail=f"the reply is unclear: {shorten(answer, 120)!r}")
    return Verdict(passed=False, detail=f"the reply gives another value: {shorten(answer, 120)!r}")


def is_same(wanted: Answer, stated: str, prompt: str, tolerance: float = 0) -> bool:
    """The longest reading that is clear decides. Unclear if there is none."""
    for text in readings(stated, prompt):
        with suppress(Unclear):
            if isinstance(wanted, tuple):
                return _same_list(wanted, text, prompt, tolerance)
            return _same_value(plain(str(wanted)), text, prompt, tolerance)
    raise Unclear


def read_truth(text: str) -> bool | None:
    """Of "yes", "False" or "No, it closed in May". None for "No idea" and "Yes, it is not"."""
    found = _LEADING_TRUTH.fullmatch(text)
    if not found or DOUBT.search(found["rest"]) or _LEADING_TRUTH.match(found["rest"].strip()):
        return None
    truth = _TRUTHS[found[1].lower()]
    return None if truth and re.match(r"\W*(?:\w+ ){1,3}?\w*(?:n't|\bnot)\b", found["rest"]) else truth


def _same_value(wanted: str, text: str, prompt: str, tolerance: float) -> bool:
    text = re.sub(r"""^(["'\[])(.*)["'\]]$""", r"\2", text)
    fold = str if re.fullmatch(r"[\d,.]+ ?[A-Za-z]{2}", wanted) else str.casefold  # 5 MW is not 5 mW.
    if not text or fold(text) == fold(wanted).removesuffix("."):
        return bool(text)
    if wanted in ("Y", "N") and read_truth(text) is not None:  # Otherwise it may be a grade, or north.
        return read_truth(text) == (wanted == "Y")
    if (truth := _TRUTHS.get(wanted.lower().removesuffix("."))) is not None:
        if (given_truth := read_truth(text)) is None:
            raise Unclear
        return truth == given_truth
    if moments := read_moments(wanted):
        return same_moment(moments, read_moments(text), prompt)
    # "12 Main Street" is text.
    if (quantity := read_quantity(wanted)) and not re.search(r"[A-Z][a-z]{2}", quantity.unit):
        return same_quantity(quantity, read_quantity(text), prompt, tolerance)
    if (span := _RANGE.fullmatch(wanted)) and (other := _RANGE.fullmatch(text)):
        ends = [(f"{span[end]}{span[3] or ''}", f"{other[end]}{other[3] or ''}") for end in (1, 2)]
        return all(_same_value(*pair, prompt, tolerance) for pair in ends)
    with suppress(Unclear):
        if len(items := re.split(r"[;,] ", wanted)) > 1 and _same_list(tuple(items), text, prompt, tolerance):
            return True
    return _same_text(wanted, text)


def _same_text(wanted: str, text: str) -> bool:
    """Another short phrase is another value. One that shares a word may be the same, and is unclear."""
    ours, theirs = _words(wanted), _words(text)
    if ours and "".join(ours) == "".join(theirs):
        return True
    overlaps = any(one.startswith(other) or other.startswith(one) for one in ours for other in theirs)
    if overlaps or len(theirs) > len(ours) + 1:
        raise Unclear
    return False


def _words(text: str) -> list[str]:
    """Without case, accents, an article, or the punctuation that does not tell C from C++ or 1.2 from 12."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)).casefold().replace("&", " and ")
    text = re.sub(r"^the ", "", text)
    return re.findall(r"(?:(?<!\w)-(?=\d))?(?:[^\W_]|(?<=\d)\W(?=\d))+(?:[+#]+|-$)?|[<>≤≥$€£¥%~?]", text)


def _same_list(wanted: tuple[Scalar, ...], text: str, prompt: str, tolerance: float) -> bool:
    """Every item once, and nothing more; in any order unless the prompt asks for one."""
    text = _BULLET.sub("", re.sub(r"^\[(.*)\]$", r"\1", text, flags=re.S)).strip()
    if len(wanted) == 1:
        return is_same(wanted[0], text, prompt, tolerance)
    splits = [[item.strip(" ,") for item in re.split(separator, text)] for separator in _SEPARATORS]
    for items in splits:
        if len(items) == len(wanted) and _pairs_up(wanted, items, prompt, tolerance):
            return True
    for item in max(splits, key=len):
        verdicts = [_verdict(one, item, prompt, tolerance) for one in wanted]
        if None in verdicts and True not in verdicts:
            raise Unclear
    return False


def _pairs_up(wanted: tuple[Scalar, ...], items: list[str], prompt: str, tolerance: float) -> bool:
    left = list(wanted)
    for item in items:
        allowed = left[:1] if _ORDERED.search(prompt) else left
        if not (found := [one for one in allowed if _verdict(one, item, prompt, tolerance)]):
            return False
        left.remove(found[0])
    return True


def _verdict(wanted: Scalar, text: str, prompt: str, tolerance: float) -> bool | None:
    """None where it is unclear."""
    try:
        return is_same(wanted, text, prompt, tolerance)
    except Unclear:
        return None
