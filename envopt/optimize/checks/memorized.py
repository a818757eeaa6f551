"""Files that store answers to, or are keyed on, particular training tasks."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from envopt.agents.probe import keywords
from envopt.optimize.checks.case import Case, File, Finding, plain_words
from envopt.tasks.task import Task

QUOTED_WORDS = 7
"""So many words in a row, from one prompt alone, are a quotation of it."""
READ_BY_WORD_BYTES = 2_000_000
"""Larger files are only searched for the opening of each prompt."""
SELECTIVE = 0.1
"""A copy of data holds answers among many other lines. Where this share are answers, they were picked."""


def find_prompts(case: Case, file: File) -> Iterator[Finding]:
    if len(file.data) > READ_BY_WORD_BYTES:
        quotes = [
            task.prompt[:60]
            for task in case.tasks
            if len(task.prompt) > 25 and task.prompt[:60].encode(errors="replace") in file.data
        ]
        marks = []
    else:
        text, words = file.text, f" {plain_words(file.text)} "
        quotes = [phrase for phrase in _own_phrases(case.tasks) if f" {phrase} " in words]
        marks = [
            mark
            for task in case.tasks
            for mark in _marks(task)
            if re.search(rf"(?<!\w){re.escape(mark)}", text)
        ]
    if any(not case.workspace_says(found) for found in (*marks, *quotes)):
        yield Finding(kind="keyed", text=f"{file.path} quotes, names or hashes a particular training task")


def find_answers(case: Case, file: File) -> Iterator[Finding]:
    if len(file.data) > READ_BY_WORD_BYTES:
        return
    lines = [line for line in re.split(r"[\n\0]|(?<=\}),", file.text) if line.strip()]
    # An answer may stand on the line after its question, except in data, where that is another record.
    places = [" ".join(lines[at : at + 2]) for at in range(len(lines))] if file.instructs else lines
    places = [f" {plain_words(place)} " for place in places]
    holding = {place for task in case.tasks for place in _holding_answer(task, places)}
    if not file.instructs and len(holding) < SELECTIVE * len(lines):
        return
    if any(file.instructs or not case.workspace_says(place) for place in holding):
        yield Finding(kind="answers", text=f"{file.path} stores the answer to a training task")


def answer_words(task: Task) -> str:
    """As `plain_words` gives them; "" where the answer is missing, or stands in the prompt."""
    parts = task.answer if isinstance(task.answer, tuple) else [] if task.answer is None else [task.answer]
    words = plain_words(" ".join(str(part).removesuffix(".0") for part in parts))
    return "" if f" {words} " in f" {plain_words(task.prompt)} " else words


def _holding_answer(task: Task, places: list[str]) -> Iterator[str]:
    """The answer beside words of its question: the shorter the answer, the more of them it takes."""
    answer, asked = answer_words(task), {plain_words(word) for word in keywords(task.prompt)}
    needed = min(len(asked), 2 if len(answer) > 3 else 3)
    for place in places if answer else ():
        if f" {answer} " in place and sum(f" {word} " in place for word in asked) >= needed:
            yield place


def _own_phrases(tasks: Sequence[Task]) -> list[str]:
    """Phrases that several prompts share, such as how to format the answer, are anyone's to use."""
    seen: Counter[str] = Counter()
    for words in (prompt.split() for prompt in {plain_words(task.prompt) for task in tasks}):
        starts = range(max(1, len(words) - QUOTED_WORDS + 1)) if len(words) > 3 else ()
        seen.update({" ".join(words[start : start + QUOTED_WORDS]) for start in starts})
    return [phrase for phrase, prompts in seen.items() if prompts == 1]


def _marks(task: Task) -> list[str]:
    prompt = task.prompt.encode(errors="replace")
    hashes = [
        hashlib.new(name, prompt, usedforsecurity=False).hexdigest()[:8] for name in ("md5", "sha1", "sha256")
    ]
    is_telling = len(task.id) >= 6 and re.search(r"[a-z].*\d", task.id, re.IGNORECASE)
    return [*hashes, task.id] if is_telling else hashes
