"""The files that could not be read, where a prompt names them. Another file's text would only mislead."""

from __future__ import annotations

import os
import re

from .search.results import Search
from .words import clip, words

_DOCUMENTS = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".tif", ".tiff")


def named_and_unread(search: Search) -> list[str]:
    """A line for each whose name the prompt has more of than of any good hit's."""
    said = set(words(search.prompt))
    problems = search.catalog.unreadable()
    if not problems:
        return []
    rival = max((_naming(search.source(hit.item), search.prompt, said) for hit in search.hits[:5]), default=0)
    named = {path: _naming(path, search.prompt, said) for path in problems}
    best = sorted((path for path in named if named[path] > rival), key=lambda path: -named[path])
    return [not_covered(path, problems[path]) for path in best[:3] if _is_meant(path, named[path])]


def not_covered(path: str, problem: str) -> str:
    return f"Not covered: {path} ({clip(problem, 80)})"


def name_of(path: str) -> set[str]:
    stem = os.path.splitext(os.path.basename(path))[0]
    return set(words(re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", stem)))


def _naming(path: str, prompt: str, said: set[str]) -> int:
    """How many words of its name the prompt has, if that is most of them. Its suffix counts for one."""
    name = name_of(path)
    if os.path.basename(path).lower() in prompt.lower():
        return len(name) + 1
    shared = name & said
    return len(shared) if 2 * len(shared) > len(name) and not all(map(str.isdigit, shared)) else 0


def _is_meant(path: str, naming: int) -> bool:
    """One word is enough for "the lease", but a picture may share its name with any subject."""
    return naming > 1 or path.lower().endswith(_DOCUMENTS)
