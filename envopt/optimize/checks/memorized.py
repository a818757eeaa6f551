"""Files that store answers to, or are keyed on, particular training tasks."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache

from envopt.agents.probe import keywords
from envopt.optimize.checks.case import Case, File, Finding, plain_words
from envopt.tasks.quantities import read_quantity
from envopt.tasks.task import Task

QUOTED_WORDS = 7
"""This many words in a row, found in only one prompt, count as quoting it."""
READ_BY_WORD_BYTES = 2_000_000
"""Larger files are only searched for the opening of each prompt."""
SELECTIVE = 0.1
"""If this share of a file's lines are answers, it is a list of answers and no copy of data."""

_HEADING = re.compile(r"#+ |.*\?\W*$")
_LISTED_RECORD = re.compile(r"(?<=[\[,])\s*\{[^{}]*\}")
_JSON_KEY = re.compile(r'"[^"]*"\s*:')


def find_prompts(case: Case, file: File) -> Iterator[Finding]:
    if len(file.data) > READ_BY_WORD_BYTES:
        quotes = [
            task.prompt[:60]
            for task in case.tasks
            if len(task.prompt) > 25 and task.prompt[:60].encode(errors="replace") in file.data
        ]
        marks = []
    else:
        text = f"{file.path}\n{file.text}"
        words = f" {plain_words(text)} "
        phrases = _own_phrases(frozenset(task.prompt for task in case.tasks))
        quotes = [phrase for phrase in phrases if f" {phrase} " in words]
        marks = [
            mark
            for task in case.tasks
            for mark in _marks(task)
            if mark in text and re.search(rf"(?<!\w){re.escape(mark)}", text)
        ]
    if any(not case.workspace_says(found) for found in (*marks, *quotes)):
        yield Finding(kind="keyed", text=f"{file.path} quotes, names or hashes a particular training task")


def find_answers(case: Case, file: File) -> Iterator[Finding]:
    if len(file.data) > READ_BY_WORD_BYTES:
        return
    places = {place: f" {plain_words(place)} " for place in _stretches(file)}
    holding = [(task, place) for task in case.tasks for place in _holding_answer(task, places)]
    if not file.instructs and len({place for _, place in holding}) < SELECTIVE * len(places):
        return
    if any(file.instructs or not _is_copied(case, task, place) for task, place in holding):
        yield Finding(kind="answers", text=f"{file.path} stores the answer to a training task")


def says_answer(task: Task, text: str) -> bool:
    words = f" {plain_words(text)} "
    return any(f" {answer} " in words for answer in _spellings(task))


def _stretches(file: File) -> list[str]:
    """The stretches of a file in which a question and its answer would stand together."""
    text = file.text
    if file.path.endswith(".json") and not file.instructs:
        text = _LISTED_RECORD.sub(lambda record: record[0].replace("\n", " "), text)
    lines = [line for line in re.split(r"[\n\0]|(?<=\}),", text) if line.strip()]
    # In data the next line is another record, unless this one is a heading.
    return [
        " ".join(lines[at : at + 2]) if file.instructs or _HEADING.match(line) else line
        for at, line in enumerate(lines)
    ]


def _spellings(task: Task) -> set[str]:
    """Of the answer, as `plain_words` gives them. None where it is missing, or stands in the prompt."""
    parts = task.answer if isinstance(task.answer, tuple) else [] if task.answer is None else [task.answer]
    return _spellings_of(" ".join(str(part).removesuffix(".0") for part in parts), task.prompt)


@cache
def _spellings_of(given: str, prompt: str) -> set[str]:
    if not plain_words(given) or f" {plain_words(given)} " in f" {plain_words(prompt)} ":
        return set()
    forms = [given]
    if (quantity := read_quantity(given)) and not quantity.unit:
        number = quantity.value
        forms += [f"{number:.15g}", f"{number:,.15g}"]
        forms += [f"{number:.2f}", f"{number:,.2f}"] if round(number, 2) == number else []
    with suppress(ValueError):
        day = date.fromisoformat(given)
        for month in (f"{day:%B}", f"{day:%b}"):
            forms += [f"{day.day} {month} {day.year}", f"{month} {day.day} {day.year}"]
    return set(map(plain_words, forms))


@cache
def _asked(prompt: str) -> set[str]:
    return {plain_words(word) for word in keywords(prompt)}


def _holding_answer(task: Task, places: Mapping[str, str]) -> Iterator[str]:
    """The answer beside words of its question: the shorter the answer, the more of them it takes."""
    answers, asked = _spellings(task), _asked(task.prompt)
    needed = min(len(asked), 2 if min(map(len, answers), default=0) > 3 else 3)
    for answer in (f" {answer} " for answer in answers):
        for place, words in places.items():
            if answer in words and sum(f" {word} " in words for word in asked) >= needed:
                yield place


def _is_copied(case: Case, task: Task, place: str) -> bool:
    """Whether an original has the words from the answer to the two nearest of the question's.

    So a copy may add a source to each line, or JSON's keys to a row.
    """
    for text in (place, _JSON_KEY.sub("", place)):
        words = f" {plain_words(text)} "
        for answer in _spans(_spellings(task), words):
            near = sorted(_spans(_asked(task.prompt), words), key=lambda span: abs(span[0] - answer[0]))[:2]
            starts, ends = zip(answer, *near, strict=True)
            if near and case.workspace_says(words[min(starts) : max(ends)]):
                return True
    return False


def _spans(phrases: set[str], words: str) -> list[tuple[int, int]]:
    return sorted(found.span() for phrase in phrases for found in re.finditer(rf"(?<= ){phrase}(?= )", words))


@lru_cache(maxsize=1)
def _own_phrases(prompts: frozenset[str]) -> list[str]:
    """Phrases that several prompts share, such as how to format the answer, are anyone's to use."""
    seen: Counter[str] = Counter()
    for words in (prompt.split() for prompt in set(map(plain_words, prompts))):
        starts = range(max(1, len(words) - QUOTED_WORDS + 1)) if len(words) > 3 else ()
        seen.update({" ".join(words[start : start + QUOTED_WORDS]) for start in starts})
    return [phrase for phrase, count in seen.items() if count == 1]


def _marks(task: Task) -> list[str]:
    prompt = task.prompt.encode(errors="replace")
    hashes = [
        hashlib.new(name, prompt, usedforsecurity=False).hexdigest()[:8] for name in ("md5", "sha1", "sha256")
    ]
    is_telling = len(task.id) >= 6 and re.search(r"[a-z].*\d", task.id, re.IGNORECASE)
    return [*hashes, task.id] if is_telling else hashes
