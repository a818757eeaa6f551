"""A tool's result in few tokens, with every value kept: records become rows under one header."""

from __future__ import annotations

import json
import re
from itertools import groupby
from typing import Any

_NEEDS_QUOTES = re.compile(r'[|\x00-\x1f]|^[\s"]|\s$|^$')
_FEWEST_ROWS_TO_SHARE = 3


class Number(str):
    """A number as the service wrote it: 1.10 stays 1.10."""


def value_of(result: dict[str, Any]) -> Any:
    """What a result holds: parsed where it is JSON, and a list where it came in several such blocks."""
    texts = [
        block.get("text", block.get("resource", {}).get("text", as_json(_label(block))))
        for block in result.get("content", ())
    ]
    structured = result.get("structuredContent")
    if isinstance(structured, dict) and list(structured) == ["result"]:  # How the SDK wraps a list.
        structured = structured["result"]
    try:
        values = [json.loads(text, parse_float=Number) for text in texts]
    except (ValueError, RecursionError):
        text = "\n".join(texts)
        if isinstance(structured, list) and structured == texts:
            return structured
        return text if structured in (None, text) else {"text": text, "data": structured}
    if not values:
        return [] if structured is None else structured
    return values[0] if len(values) == 1 and structured != values else values


def as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(key)}:{as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def compact(value: Any) -> str:
    if isinstance(value, str):
        return value
    if is_table(value):
        return _table([_flat(row) for row in value])
    if isinstance(value, list):
        return "\n".join(map(_cell, value)) if value else "(none)"
    if isinstance(value, dict) and len(value) > 2 and all(map(_is_daily_figure, value.items())):
        return _by_month(value)
    if isinstance(value, dict) and value:
        return "\n".join(
            f"{name}:\n{compact(item)}\n" if is_table(item) else f"{name}: {_cell(item)}".rstrip()
            for name, item in _flat(value).items()
        ).rstrip()
    return as_json(value)


def is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) and row for row in value)


def records(value: Any) -> list[Any]:
    """The things found, also where they come inside an envelope with a count or a cursor."""
    if isinstance(value, dict):
        inner = [item for item in value.values() if isinstance(item, list)]
        is_envelope = len(inner) == 1 and not any(isinstance(item, str) for item in value.values())
        return inner[0] if is_envelope else [value]
    return value if isinstance(value, list) else [value]


def _label(block: dict[str, Any]) -> dict[str, Any]:
    """A picture, a sound or a link, without its bytes."""
    return {key: value for key, value in block.get("resource", block).items() if key not in ("data", "blob")}


def _table(rows: list[dict[str, Any]]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = {name: [_cell(row.get(name)) for row in rows] for name in names}
    shared = [name for name in names[1:] if len(rows) >= _FEWEST_ROWS_TO_SHARE and len({*columns[name]}) == 1]
    varying = [name for name in names if name not in shared]
    lines = ["|".join(map(_cell, varying)), *map("|".join, zip(*(columns[name] for name in varying)))]
    if shared:
        lines.insert(0, "in all rows: " + "|".join(f"{name}={columns[name][0]}" for name in shared))
    return "\n".join(lines)


def _is_daily_figure(item: tuple[str, Any]) -> bool:
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", item[0])) and isinstance(item[1], (int, float, Number))


def _by_month(series: dict[str, Any]) -> str:
    """A date costs three times the tokens of its day."""
    return "\n".join(
        f"{month} day=value: " + " ".join(f"{day[8:]}={as_json(series[day])}" for day in days)
        for month, days in groupby(series, lambda day: day[:7])
    )


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for name, value in record.items():
        inner = _flat(value) if isinstance(value, dict) else {}
        dotted = {f"{name}.{key}": item for key, item in inner.items()}
        flat.update(dotted if dotted and dotted.keys().isdisjoint(record) else {name: value})
    return flat


def _cell(value: Any) -> str:
    """Null is empty. Text is quoted only where it could be misread."""
    if value is None:
        return ""
    return value if isinstance(value, str) and not _NEEDS_QUOTES.search(value) else as_json(value)
