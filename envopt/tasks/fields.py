"""The names that people give a task's fields."""

import difflib
import re

from envopt.core.values import Json
from envopt.tasks.task import Task

ALIASES = {
    "id": ("task_id", "question_id", "qid", "instance_id", "uid"),
    "prompt": ("question", "instruction", "query", "input", "task", "problem", "problem_statement",
               "prompts", "questions", "instructions", "question_text"),
    "answer": ("expected_answer", "correct_answer", "final_answer", "gold_answer", "reference_answer",
               "expected", "expected_output", "expected_result", "ground_truth", "target", "ideal", "gold",
               "answers"),
    "tolerance": ("tol",),
    "check": ("check_command",),
    "setup": ("setup_command",),
    "evidence": ("evidence_files", "evidence_paths", "source_files", "data_sources"),
    "rubric": ("rubrics",),
    "pages": ("evidence_pages",),
    "timeout": ("timeout_seconds", "time_limit"),
}  # fmt: skip
"""In order of preference. A field's own name comes before them all."""

_SPELLINGS = {
    spelling.replace("_", ""): (field, rank)
    for field in Task.model_fields
    for rank, spelling in enumerate((field, *ALIASES.get(field, ())))
}
_WORDS_OF_THEIR_OWN = ("checked", "checker", "answered", "answerer", "file", "step", "title", "evident",
                       "path", "paths", "batch", "match", "watch", "catch", "pitch", "project",
                       "page", "ages", "wages", "paged", "pager", "passes", "solutions")  # fmt: skip


def field_name(key: str) -> str | None:
    return _SPELLINGS.get(squeeze(key), (None, 0))[0]


def known_fields(record: Json) -> Json:
    """The record's values under the fields' own names. Other keys are dropped, unless they look mistyped."""
    fields: Json = {}
    spellings: dict[str, str] = {}
    for key in sorted(filter(field_name, record), key=lambda key: _SPELLINGS[squeeze(key)][1]):
        if (earlier := spellings.setdefault(squeeze(key), key)) != key and record[earlier] != record[key]:
            raise ValueError(f"{earlier!r} and {key!r} name the same field")
        if record[key] is not None and str(record[key]).strip():
            fields.setdefault(_SPELLINGS[squeeze(key)][0], record[key])
    absent = [field for field in Task.model_fields if field not in map(field_name, record)]
    for key in record:
        if not field_name(key) and (meant := _near_miss(key, absent)):
            raise ValueError(f"{key!r} is not a field: did you mean {meant!r}?")
    return fields


def _near_miss(key: str, fields: list[str]) -> str | None:
    word = squeeze(key)
    if word in _WORDS_OF_THEIR_OWN:
        return None
    close = [field for field in fields if abs(len(field) - len(word)) <= 1 and len(field) > 2]
    return next(iter(difflib.get_close_matches(word, close, n=1, cutoff=0.8)), None)


def squeeze(key: str) -> str:
    """`Expected answer (optional)`, `expected_answer` and `expectedAnswer` are one name."""
    return re.sub(r"\(.*\)|[\W_]", "", key.casefold())
