"""Whether real content of a task's evidence files was seen."""

import functools
import glob
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from envopt.core.values import Verdict
from envopt.tasks.originals import PAGED_SUFFIXES, read_originals
from envopt.tasks.task import Task

PHRASE_WORDS = 4
PHRASE_CHARACTERS = 14
"""Shorter phrases, such as "0 0 1 0", stand in too many files."""
PHRASES_NEEDED = 3

Phrase = tuple[str, ...]

_MIRROR_LEAD = re.compile(r"^(p|slide)\d+ ", re.MULTILINE)


def judge_evidence(task: Task, trees: Sequence[Path], seen: str) -> Verdict:
    """Passes when `seen` holds phrases of the evidence that neither the prompt nor any path gives."""
    if not task.evidence:
        return Verdict(passed=None)
    given = set(_words(" ".join(task.evidence)))
    phrases = set(_phrases(_words(_MIRROR_LEAD.sub("", seen)))) - set(_phrases(_words(task.prompt)))
    phrases = {phrase for phrase in phrases if _is_telling(phrase, given)}
    files = {file: name for name in task.evidence for file in _files(name, trees)}
    for file, name in files.items():
        pages = task.pages if file.suffix.lower() in PAGED_SUFFIXES else ()
        if len(_shared(phrases, _page_words(file), pages)) >= PHRASES_NEEDED:
            return Verdict(passed=True, detail=f"saw {name}")
    if files and not any(map(_page_words, files)):
        return Verdict(passed=None, detail="no evidence file could be read")
    return Verdict(passed=False, detail=f"saw no content of an evidence {'page' if task.pages else 'file'}")


def _shared(phrases: set[Phrase], document: list[list[str]], pages: Sequence[int]) -> set[Phrase]:
    """With `pages`, a phrase that other pages have too, such as a running head, does not count."""
    wanted: set[Phrase] = set()
    elsewhere: set[Phrase] = set()
    for number, words in enumerate(document, 1):
        found = wanted if number in pages or not pages else elsewhere
        found |= phrases.intersection(_phrases(words))
    return wanted - elsewhere


def _is_telling(phrase: Phrase, path_words: set[str]) -> bool:
    return len(set(phrase) - path_words) >= 2 and len(" ".join(phrase)) >= PHRASE_CHARACTERS


def _files(name: str, trees: Sequence[Path]) -> list[Path]:
    for tree in reversed(trees):
        path = tree / name
        if not path.exists():  # Some task sets leave out the suffix.
            path = min(path.parent.glob(f"{glob.escape(path.name)}.*"), default=path)
        if path.exists():
            found = sorted(path.rglob("*")) if path.is_dir() else [path]
            return [file for file in found if file.is_file() and file.resolve().is_relative_to(tree)]
    return []


def _words(text: str) -> list[str]:
    """Alike from any reader: ligatures are spelled out, and decimals, which copies round, are left out."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=\d)\.\d+", "", unicodedata.normalize("NFKC", text).lower()))


def _phrases(words: list[str]) -> Iterator[Phrase]:
    return zip(*(islice(words, start, None) for start in range(PHRASE_WORDS)), strict=False)


@functools.lru_cache(maxsize=32)
def _page_words(path: Path) -> list[list[str]]:
    (pages,) = read_originals([path])
    return [_words(page) for page in pages]
