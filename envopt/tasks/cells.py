"""A field's value as people write it: paths in one cell, evidence as objects, a rubric as a list."""

import json
import re
from typing import Any

from envopt.core.values import Json
from envopt.tasks.fields import squeeze
from envopt.tasks.records import unpacked

_PATH_KEYS = ("path", "filepath", "file", "filename", "sourcefile", "source", "document", "docname", "name")
_FIRST_PAGE = {"page": 1, "pages": 1, "pagenumber": 1, "evidencepagenum": 0}
"""The last is FinanceBench's, which counts from 0."""
_TEXT_KEYS = ("criterion", "criteria", "rubric", "description", "text")


def paths(value: Any) -> Any:
    """In one cell, paths stand on lines of their own or between semicolons or bars."""
    value = unpacked(value)
    if not isinstance(value, str):
        return value
    parts = re.split(r"[;|\n]|(?:(?<=\.\w\w)|(?<=\.\w{3})|(?<=\.\w{4})),", value)
    return [part.strip().replace("\\", "/") for part in parts if part.strip()]


def evidence(value: Any) -> Json:
    """The fields `evidence` and, if every object names its page, `pages`."""
    items = paths(value)
    if not isinstance(items := [items] if isinstance(items, dict) else items, list):
        return {"evidence": items}
    if not any(isinstance(item, dict) for item in items):
        return {"evidence": items}
    objects = [_squeezed(item if isinstance(item, dict) else {"path": item}) for item in items]
    names = [next((one[key] for key in _PATH_KEYS if key in one), None) for one in objects]
    if not all(isinstance(name, str) for name in names):
        raise ValueError("each object needs the file's name under `path`")
    pages = list(map(_pages, objects))
    found = {"evidence": list(dict.fromkeys(names))}
    return found | {"pages": sorted({page for some in pages for page in some})} if all(pages) else found


def rubric(criteria: list[Any]) -> str | None:
    """An object may say more than its text, such as a weight, so one with other keys is shown whole."""

    def line(criterion: Any) -> str:
        if not isinstance(criterion, dict):
            return str(criterion)
        own = {key: value for key, value in _squeezed(criterion).items() if key != "id"}
        is_text = len(own) == 1 and next(iter(own)) in _TEXT_KEYS
        return str(*own.values()) if is_text else json.dumps(criterion, ensure_ascii=False)

    return "\n".join(f"- {line(criterion)}" for criterion in criteria) or None


def _squeezed(item: Json) -> Json:
    return {squeeze(key): value for key, value in item.items() if value is not None}


def _pages(item: Json) -> list[int]:
    for key, first in _FIRST_PAGE.items():
        given = item[key] if isinstance(item.get(key), list) else [item.get(key)]
        if all(re.fullmatch(r"\d+(\.0)?", str(page)) for page in given):
            return [int(float(str(page))) + 1 - first for page in given]
    return []
