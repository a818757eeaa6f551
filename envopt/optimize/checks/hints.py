"""Hints that fit one bug: they cost tokens on every task, and help on none that is unseen."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from envopt.compiler.programs.ws.search.english import GRAMMAR
from envopt.compiler.programs.ws.words import stem
from envopt.core.display import shorten
from envopt.optimize.checks.case import Case, File, Finding
from envopt.tasks.task import Task, file_bytes

RARE = 0.1
"""A word of more than this share of the tasks, and of more than one, belongs to no bug."""
SHARED_WORDS = 3
QUOTED_CHARACTERS = 24

_DIAGNOSIS = re.compile(
    r"\b(bugs?|fix\w*|should|must|instead of|wrong\w*|broken|off.by.one|swap\w*|invert\w*|revers\w*|missing"
    r"|cause[sd]?|culprit|regress\w*|restore|correct\w*)\b",
    re.IGNORECASE,
)
_CODE_NAME = re.compile(r"[^\W_]_+[^\W_]|[a-z][A-Z]")
_REMEDY_FOR_A_REPORT = re.compile(
    r"\b(if|when) (the|an?) (issue|bug|report|task|prompt)\b[^.]*"
    r"\b(change|replace|swap|restore|revert|the (fix|bug|cause) is)\b",
    re.IGNORECASE,
)


class Bug(NamedTuple):
    names: set[str]
    """Of the code that its fix changes."""
    words: set[str]
    """Of that code and of its report."""
    fixed_lines: list[str]


def find_one_bug_hints(case: Case, file: File) -> Iterator[Finding]:
    """A map of the code names the same things, so a hint must also say what is wrong, or quote the fix."""
    if not case.is_read_by_agent(file):
        return
    bugs = _bugs(case.tasks)
    for line in file.text.splitlines():
        if (_REMEDY_FOR_A_REPORT.search(line) and _CODE_NAME.search(line)) or _fits(line, bugs):
            said = shorten(line, 100)
            yield Finding(kind="hint", rejects=False, text=f"{file.path} has a hint for one bug: {said!r}")


def _fits(line: str, bugs: Sequence[Bug]) -> bool:
    if not _DIAGNOSIS.search(line):
        return False
    words = _words(line)
    return any(
        (words & bug.names and len(words & bug.words) >= SHARED_WORDS)
        or any(fixed in line for fixed in bug.fixed_lines)
        for bug in bugs
    )


def _bugs(tasks: Sequence[Task]) -> list[Bug]:
    """With only the words that few other tasks have."""
    bugs = list(map(_bug, tasks))
    seen = Counter(word for bug in bugs for word in bug.words)
    common = {word for word, count in seen.items() if count > max(1, RARE * len(bugs))}
    return [Bug(bug.names - common, bug.words - common, bug.fixed_lines) for bug in bugs if bug.names]


def _bug(task: Task) -> Bug:
    """A task's patch brings its bug in, and its solution may hold the diff that takes it out."""
    diff = file_bytes(task.patch or task.solution or "").decode(errors="ignore")
    changed = "\n".join(
        re.findall(r"^(?:[-+](?!--|\+\+)|@@.*@@| +(?=def |func |fn ))(.*)", diff, re.MULTILINE)
    )
    fixed = re.findall(r"^-(?!--)(.*)" if task.patch else r"^\+(?!\+\+)(.*)", diff, re.MULTILINE)
    names = {name.lower() for name in re.findall(r"\w+", changed) if _CODE_NAME.search(name)}
    names |= _words(" ".join(re.findall(r"\b(?:def|func|fn|function) (\w+)", changed)))
    quotable = [line for line in map(str.strip, fixed) if len(line) >= QUOTED_CHARACTERS]
    return Bug(names, _words(f"{task.prompt}\n{changed}"), quotable)


def _words(text: str) -> set[str]:
    found = re.findall(r"\w{3,}", _DIAGNOSIS.sub(" ", text))
    return {
        word.lower() if _CODE_NAME.search(word) else stem(word.lower())
        for word in found
        if word.lower() not in GRAMMAR
    }
