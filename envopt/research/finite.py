"""Finding NaN and infinity in a submission. Every comparison with NaN is false, so it passes most checks."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from envopt.core.display import shorten
from envopt.core.text import decode, is_binary

_SPELLED = re.compile(r"\s*[+-]?(nan|inf|infinity)\s*", re.IGNORECASE)
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def find_non_finite(name: str, data: bytes, *, nulls_allowed: bool = False) -> str | None:
    """What is wrong with the first such number, for the submitter. A file that cannot be read has none.

    NumPy reads null and the text "nan" as NaN, so among numbers those count too.
    """
    with suppress(ValueError, EOFError, MemoryError, RecursionError, csv.Error):
        for place, value in _search(_read(PurePath(name).suffix.lower(), data), "", nulls_allowed):
            found = f"{shorten(place, 100) or 'the submission'} is {shorten(json.dumps(value), 40)}"
            return f"{found}: every number must be finite, and not too large for a float"
    return None


def _read(suffix: str, data: bytes) -> Any:
    """As lists and dicts."""
    if data.startswith(b"\x93NUMPY"):
        import numpy as np

        array = np.load(io.BytesIO(data), allow_pickle=False)
        wrong: Any = np.argwhere(~np.isfinite(array))[:1] if array.dtype.kind == "f" else []
        return {str(index.tolist()): float(array[tuple(index)]) for index in wrong}
    if is_binary(data):
        return None
    text = decode(data)
    if suffix in _DELIMITERS:
        header, *rows = filter(None, csv.reader(io.StringIO(text), delimiter=_DELIMITERS[suffix]))
        rows = [header, *rows] if all(map(_is_numeric, header)) else rows
        return {
            f"column {at + 1}": [row[at] for row in rows if at < len(row) and row[at]]
            for at in range(len(header))
        }
    # A whole number is finite whatever its length, and Python refuses to read a very long one.
    read = json.JSONDecoder(parse_int=len).decode
    return [read(line) for line in text.split("\n") if line.strip()] if suffix == ".jsonl" else read(text)


def _search(value: Any, place: str, nulls_allowed: bool) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if isinstance(inner, str) and _SPELLED.fullmatch(inner):
                yield f"{place}.{key}".removeprefix("."), inner
            yield from _search(inner, f"{place}.{key}".removeprefix("."), nulls_allowed)
    elif isinstance(value, list) and all(map(_is_numeric, value)):
        for at, item in enumerate(value):
            if not (nulls_allowed if item is None else math.isfinite(float(item))):
                yield f"{place}[{at}]", item
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _search(item, f"{place}[{at}]", nulls_allowed)
    elif isinstance(value, float) and not math.isfinite(value):
        yield place, value


def _is_numeric(item: Any) -> bool:
    try:
        float(0 if item is None else item)
    except (TypeError, ValueError):
        return False
    return True
