"""A task file's records, each with its place in the file, whatever the file's format."""

import ast
import datetime
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from envopt.core.errors import BadInput
from envopt.core.grid import ZIP_MAGIC, Grid, Quantity
from envopt.core.tables import OLE_MAGIC, WORKBOOK_SUFFIXES, read_grids
from envopt.core.text import read_bytes, read_text, strict_json
from envopt.core.values import Json
from envopt.core.workers import Workers
from envopt.tasks.fields import field_name

WRAPPERS = ("tasks", "questions", "data", "items", "examples", "samples", "records", "rows")

_BETWEEN = re.compile(r"(?:[\s,\ufeff]|(?://|#)[^\n]*|/\*.*?\*/)*", re.DOTALL)


@dataclass
class Record:
    place: str
    """Such as `line 3`."""
    fields: Any
    untyped: bool = False
    """Whether the format leaves it open which values are numbers."""
    decimal_comma: bool = False


def read_records(path: Path) -> list[Record]:
    suffix = path.suffix.lower()
    if suffix in (*WORKBOOK_SUFFIXES, ".csv", ".tsv", ".tab"):
        return _table_records(path)
    text = read_text(path)
    if suffix in (".yaml", ".yml"):
        return list(_yaml_records(path, text))
    if suffix in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(("{", "[")):
        return list(_json_records(path, text))
    if suffix == ".txt":
        return _table_records(path)
    raise BadInput(f"{path}: tasks are read from .jsonl, .json, .yaml, .csv and .xlsx files")


def unpacked(value: Any) -> Any:
    """A cell may hold a list or a mapping, as JSON or as pandas saves one."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError):
                return parse(value)
    return value


def _json_records(path: Path, text: str) -> Iterator[Record]:
    """Any sequence of JSON values, so a .json that holds lines and a .jsonl that holds a list both work."""
    text = strict_json(text)
    line, counted_to = 1, 0
    for start, value in _json_values(path, text, 0, len(text)):
        line, counted_to = line + text.count("\n", counted_to, start), start
        yield Record(f"line {line}", value)


def _json_values(path: Path, text: str, at: int, stop: int) -> Iterator[tuple[int, Any]]:
    # pandas writes an empty cell as NaN.
    decoder = json.JSONDecoder(
        object_pairs_hook=_without_repeats, parse_constant={"Infinity": math.inf, "-Infinity": -math.inf}.get
    )
    while (gap := _BETWEEN.match(text, at, stop)) and (at := gap.end()) < stop:
        try:
            value, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{path}, {_json_problem(text, at, error)}") from error
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            yield from _json_values(path, text, at + 1, end - 1)
        elif key := _wrapper(value):
            opening = re.compile(rf"{re.escape(json.dumps(key))}\s*:\s*(?=\[)").search(text, at)
            inner = opening.end() if opening else at
            if opening and (found := decoder.raw_decode(text, inner))[0] == value[key]:
                yield from _json_values(path, text, inner, found[1])
            else:
                yield from ((at, item) for item in value[key])
        else:
            yield at, value
        at = end


def _json_problem(text: str, start: int, error: Exception) -> str:
    line = text.count("\n", 0, start) + 1
    if not isinstance(error, json.JSONDecodeError):
        return f"line {line}: {error}"
    # A line that is cut short is noticed only where the next one starts.
    if text[: error.pos].rstrip().count("\n") >= line:
        line = error.lineno
    return f"line {line}: not valid JSON ({error.msg.removesuffix(' at')})"


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    fields: Json = {}
    for key, value in pairs:
        if fields.setdefault(key, value) != value:
            raise ValueError(f"{key!r} is given twice")
    return fields


def _wrapper(value: object) -> str | None:
    """The key under which a document such as {"tasks": [...]} lists its tasks."""
    if not isinstance(value, dict):
        return None
    lists = [key for key in value if isinstance(value[key], list)]
    if any(field_name(key) == "prompt" for key in value if key not in lists):
        return None
    return next((key for key in lists if key.lower() in WRAPPERS or len(value) == 1), None)


def _yaml_records(path: Path, text: str) -> Iterator[Record]:
    try:
        for document in yaml.compose_all(text, yaml.SafeLoader):
            node = document
            if key := _wrapper(_yaml_value(document)):
                node = next(value for name, value in document.value if name.value == key)
            for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
                if (fields := _yaml_value(item)) is not None:
                    yield Record(f"line {item.start_mark.line + 1}", fields, untyped=True)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(f"{path}, line {line}: not valid YAML ({error.problem})") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{path}: not valid YAML ({error})") from error


def _yaml_value(node: yaml.Node) -> Any:
    """Scalars stay as written: YAML's own types would read 007 as 7, 12:30 as 750 and NO as false."""
    if isinstance(node, yaml.SequenceNode):
        return [_yaml_value(item) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag.endswith(":null") else node.value
    pairs = [(str(key.value), _yaml_value(value)) for key, value in node.value]
    try:
        fields = _without_repeats(pairs)
    except ValueError as error:
        raise yaml.MarkedYAMLError(problem=str(error), problem_mark=node.start_mark) from error
    merged = fields.pop("<<", [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if isinstance(defaults, dict):
            fields = defaults | fields
    return fields


def _table_records(path: Path) -> list[Record]:
    grids = [grid for grid in _grids(path) if not grid.hidden and any(map(any, grid.rows))]
    headers = [(grid, at) for grid in grids if (at := _header_row(grid)) is not None]
    if grids and not headers:
        first = next(row for row in grids[0].rows if any(row))
        found = ", ".join(str(cell) for cell in first if cell != "")
        raise BadInput(f"{path} has no column named prompt (or question); its first row is: {found[:200]}")
    for warning in (warning for grid, _ in headers for warning in grid.warnings if "quotes" in warning):
        raise BadInput(f"{path}: {warning.partition(';')[0]}")
    return [record for grid, at in headers for record in _rows(path, grid, at)]


def _grids(path: Path) -> list[Grid]:
    """A workbook's parser is native, so it runs in a process that may crash."""
    if not read_bytes(path).startswith((ZIP_MAGIC, OLE_MAGIC)):
        return read_grids(path)
    with Workers() as workers:
        if (grids := workers.call(read_grids, path)) is None:
            raise BadInput(f"{path}: its reader crashed or took too long; save it again, or as CSV")
    return grids


def _header_row(grid: Grid) -> int | None:
    """The first row that names the most fields, so that a title such as "Task" is not taken for it."""
    names = [{field_name(str(cell)) for cell in row} - {None} for row in grid.rows[:30]]
    candidates = [at for at, row in enumerate(names) if "prompt" in row]
    return max(candidates, key=lambda at: len(names[at]), default=None)


def _rows(path: Path, grid: Grid, header_at: int) -> Iterator[Record]:
    for top, left, bottom, _ in grid.merged:
        for row in grid.rows[top + 1 : bottom + 1] if top > header_at else []:
            row[left] = grid.rows[top][left]
    header = [str(cell).strip() for cell in grid.rows[header_at]]
    width = max(at for at, name in enumerate(header) if name) + 1
    line = 1
    for at, row in enumerate(grid.rows):
        place = f"sheet {grid.name!r}, row {at + 1}" if grid.name else f"line {line}"
        line += 1 + sum(str(cell).count("\n") for cell in row)
        cells = [_cell(cell) for cell in row]
        if at <= header_at or not any(cells) or cells == header:
            continue
        if grid.separator and any(cells[width:]):
            raise BadInput(
                f"{path}, {place}: more cells than the header; quote text that holds {grid.separator!r}"
            )
        try:
            fields = _without_repeats([pair for pair in zip(header, cells, strict=True) if all(pair)])
        except ValueError as error:
            raise BadInput(f"{path}, {place}: {error}") from error
        yield Record(place, fields, untyped=True, decimal_comma=grid.separator == ";")


def _cell(cell: object) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    if isinstance(cell, Quantity) and cell.unit == "%":
        return f"{cell * 100:.13g}%"
    if isinstance(cell, float):
        return f"{cell:.15g}" if abs(cell) < 1e15 else f"{cell:.0f}"
    return str(cell).strip()
