"""JSON and JSON Lines, with the comments and trailing commas that settings files have."""

import json
import re
from pathlib import Path
from typing import Any

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers import openapi, slack
from envopt.compiler.readers.text import load_text
from envopt.compiler.shaping.grids import shape_grids
from envopt.compiler.shaping.nested import shape_nested
from envopt.core.display import counted
from envopt.core.grid import Grid

_EXTRAS = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//.*|/\*(?s:.*?)(?:\*/|\Z)')
_TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*[\]}])')
_SPACE = re.compile(r"\s*")


def read(path: Path) -> Content:
    text, notes = load_text(path)
    if not text.strip():
        return Content(notes=["empty file"])
    repeated: list[str] = []
    document, skipped = _parse(text, path.suffix.lower() in (".jsonl", ".ndjson"), repeated)
    content = read_document(document, path)
    if repeated:
        notes.append(f"the key {repeated[0]!r} stands twice in one object; repeats are kept with a number")
    for table in content.tables if skipped else ():
        table.complete = False
        table.warnings.append(
            f"{counted(len(skipped), 'line')} not valid JSON and left out, first line {skipped[0]}"
        )
    content.notes += notes
    return content


def read_document(document: Any, path: Path) -> Content:
    if openapi.is_specification(document):
        return openapi.read_specification(document)
    if slack.is_day(document):
        return Content([slack.message_table({path.parent.name: document}, {})])
    if rows := _rows(document):
        width = max(map(len, rows))
        return shape_grids(
            [Grid("", [[*row, *[""] * (width - len(row))] for row in rows])], stored_numbers=True
        )
    return Content(shape_nested(_records(document), path.stem))


def _parse(text: str, by_line: bool, repeated: list[str]) -> tuple[Any, list[int]]:
    """The document, and the lines that had to be skipped."""

    def keep_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            result = {}
            for at, (key, value) in enumerate(pairs, 1):
                repeated.extend([key] * (key in result))
                result[f"{key} {at}" if key in result else key] = value
        return result

    decoder = json.JSONDecoder(object_pairs_hook=keep_repeats, strict=False)
    try:
        documents = _sequence(decoder, text)
    except json.JSONDecodeError as error:
        try:
            documents = _sequence(decoder, _TRAILING_COMMA.sub(r"\1", _EXTRAS.sub(r"\1", text)))
        except json.JSONDecodeError:
            documents, skipped = _valid_lines(decoder, text)
            if len(documents) < (1 if by_line else 2 * len(skipped)) or not text.lstrip().startswith("{"):
                raise Unreadable(f"damaged: not valid JSON at line {error.lineno} ({error.msg})") from error
            return documents, skipped
    single = len(documents) == 1 and (not by_line or isinstance(documents[0], list))
    return documents[0] if single else documents, []


def _sequence(decoder: json.JSONDecoder, text: str) -> list[Any]:
    documents = []
    at = len(text) - len(text.lstrip())
    while at < len(text):
        document, at = decoder.raw_decode(text, at)
        documents.append(document)
        at = space.end() if (space := _SPACE.match(text, at)) else at
    return documents


def _valid_lines(decoder: json.JSONDecoder, text: str) -> tuple[list[Any], list[int]]:
    documents, skipped = [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            documents += [decoder.decode(line)] if line.strip() else []
        except json.JSONDecodeError:
            skipped.append(number)
    return documents, skipped


def _rows(document: Any) -> list[list[Any]]:
    """A table written as lists of plain cells, with or without {"columns": ..., "data": ...} around it."""
    if isinstance(document, dict) and set(document) == {"columns", "index", "data"}:
        document = _with_index(document)
    if isinstance(document, dict) and set(document) in ({"columns", "data"}, {"columns", "rows"}):
        body = document.get("data", document.get("rows"))
        document = [document["columns"], *body] if isinstance(body, list) else None
    if not isinstance(document, list) or not all(isinstance(row, list) for row in document):
        return []
    return [] if any(isinstance(cell, dict | list) for row in document for cell in row) else document


def _with_index(frame: dict[str, Any]) -> Any:
    """pandas writes the labels of its rows apart."""
    try:
        rows = [[label, *row] for label, row in zip(frame["index"], frame["data"], strict=True)]
        return [["index", *frame["columns"]], *rows] if all(type(x) is list for x in frame["data"]) else None
    except (TypeError, ValueError):
        return None


def _records(document: Any) -> Any:
    """A table written column by column, as records."""
    if not isinstance(document, dict) or len(document) < 2:
        return document
    columns = [_as_list(column) for column in document.values()]
    if not all(isinstance(column, list) and len(column) == len(columns[0]) > 2 for column in columns):
        return document
    if any(isinstance(cell, dict | list) for column in columns for cell in column):
        return document
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _as_list(column: Any) -> Any:
    """By default, pandas writes a column as an object keyed by 0, 1, 2 and so on."""
    is_numbered = isinstance(column, dict) and all(key == str(at) for at, key in enumerate(column))
    return list(column.values()) if is_numbered else column
