"""Task files: JSONL, JSON, YAML, CSV, a workbook, or a folder of JSON files or Harbor tasks."""

import json
import math
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from envopt.core.errors import BadInput, explain
from envopt.core.files import digest_json
from envopt.core.numbers import parse_number
from envopt.core.values import Json, Value
from envopt.sandbox.base import SandboxSettings
from envopt.tasks import cells
from envopt.tasks.attachments import Attachments
from envopt.tasks.fields import known_fields
from envopt.tasks.harbor import find_harbor_tasks
from envopt.tasks.harbor_folder import harbor_records
from envopt.tasks.quantities import read_quantity
from envopt.tasks.records import Record, read_records, unpacked
from envopt.tasks.swe import applying, swe_fields
from envopt.tasks.task import Task

SPLIT_ALIASES = {"training": "train", "val": "validation", "valid": "validation", "dev": "validation",
                 "testing": "test", "holdout": "test", "held-out": "test"}  # fmt: skip


class TaskFile(Value):
    """A task file as it was understood."""

    tasks: tuple[Task, ...]
    warnings: tuple[str, ...] = ()


def read_tasks(path: str | Path, settings: SandboxSettings | None = None) -> list[Task]:
    """At least one task, with distinct ids. BadInput names the line of the first problem.

    The `settings` of the run decide which Harbor tasks get their own image.
    """
    return _read(Path(path), [], settings)


def hidden_paths(path: str | Path) -> list[Path]:
    """What a snapshot must hide: the task file, and the files behind its patches and `check_files`."""
    if Path(path).is_dir() and (folders := find_harbor_tasks(Path(path))):
        return folders
    sources = _task_files(Path(path))
    _read(Path(path), sources)
    return list(dict.fromkeys(sources))


def check_tasks(path: str | Path) -> TaskFile:
    """Read a task file, and say what in it would weaken a measurement."""
    tasks = read_tasks(path)
    prompts = Counter(map(prompt_key, tasks))
    doubts = {
        "no answer, check or rubric, so an agent's work cannot be judged": [
            task for task in tasks if task.answer is None and not task.check and not task.rubric
        ],
        "no evidence, so the probe gives no verdict": [task for task in tasks if not task.evidence],
        "a prompt that another task repeats": [task for task in tasks if prompts[prompt_key(task)] > 1],
        "check_files but no check": [task for task in tasks if task.check_files and not task.check],
    }
    warnings = [
        f"{len(found)} of {len(tasks)} tasks have {doubt} (first: {found[0].id})"
        for doubt, found in doubts.items()
        if found
    ]
    return TaskFile(tasks=tuple(tasks), warnings=tuple(warnings))


def prompt_key(task: Task) -> str:
    """Equal for tasks that ask the same of the same files."""
    fields = {"files", "setup", "patch"} if task.patch else {"files", "setup"}
    return digest_json([task.prompt.casefold().split(), task.model_dump(include=fields)])


def _read(path: Path, sources: list[Path], settings: SandboxSettings | None = None) -> list[Task]:
    """Adds to `sources` the files behind patches, solutions and `check_files`."""
    tasks: list[Task] = []
    places: dict[str, str] = {}
    for file in _task_files(path):
        hidden = Attachments(file.parent)
        for record in harbor_records(file, settings) if file.is_dir() else read_records(file):
            try:
                task = _task(record, hidden)
            except (ValueError, OSError) as error:
                problem = explain(error) if isinstance(error, ValidationError) else error
                raise BadInput(f"{file}, {record.place}: {problem}") from error
            if task.id in places:
                raise BadInput(f"{file}, {record.place}: {_repeated(task, places[task.id])}")
            places[task.id] = record.place if file == path else f"{record.place} of {file.relative_to(path)}"
            tasks.append(task)
        sources += hidden.sources
    if not tasks:
        raise BadInput(f"{path} holds no tasks")
    return tasks


def _task_files(path: Path) -> list[Path]:
    """A folder that holds no Harbor task stands for its JSON files, or else for those one level down."""
    if not path.is_dir() or find_harbor_tasks(path):
        return [path]
    for pattern in ("[!.]*.[jJ][sS][oO][nN]", "[!._]*/[!.]*.[jJ][sS][oO][nN]"):
        if found := sorted(path.glob(pattern)):
            return found
    raise BadInput(
        f"{path} is a folder with no Harbor task (no task.toml) and no .json file: name a task file"
    )


def _repeated(task: Task, first: str) -> str:
    advice = "Give each task its own id, or leave the ids out to have them made from the prompts"
    if task.id == _made_id(task):
        advice = "The prompt is the same too: remove one, or give each its own id"
    return f"duplicate id {task.id!r}, first on {first}. {advice}"


def _made_id(task: Task) -> str:
    """By content, so that sorting the file or correcting an answer changes no id."""
    return f"task-{prompt_key(task)[:8]}"


def _task(record: Record, hidden: Attachments) -> Task:
    if not isinstance(record.fields, dict):
        raise ValueError("a task must be an object with a prompt")
    json.dumps(record.fields, ensure_ascii=False).encode()  # Refuses half of a surrogate pair.
    given = known_fields(record.fields)
    if "prompt" not in given:
        raise ValueError("the task has no prompt")
    if "check" not in given:
        given.pop("solution", None)  # Question sets keep their working under this name.
    fields: Json = {}
    for name, value in given.items():
        try:
            if name == "evidence":
                fields = cells.evidence(value) | fields
            elif name == "solution" and re.match(r"diff --git |--- |\S+\.(diff|patch)$", str(value)):
                fields[name] = applying(str(hidden.read_patch(value)))
            else:
                fields[name] = _field(name, value, record, hidden)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    if _plain(fields.get("tolerance", "-")).lower() in ("-", "n/a", "nan"):
        fields.pop("tolerance", None)
    else:
        fields["tolerance"] = _tolerance(fields, record)
    task = Task.model_validate({"id": "unnamed"} | swe_fields(record.fields, fields, hidden))
    return task if "id" in fields else task.model_copy(update={"id": _made_id(task)})


def _field(name: str, value: Any, record: Record, hidden: Attachments) -> Any:
    match name:
        case "answer":
            return _answer(unpacked(value) if record.untyped else value, record)
        case "protect":
            return cells.paths(value)
        case "files":
            return Attachments(hidden.folder).read(cells.paths(value))
        case "patch":
            return hidden.read_patch(value)
        case "check_files":
            return hidden.read(cells.paths(value))
        case "check" | "setup" | "solution" if isinstance(value, list):
            return " &&\n".join(f"{{ {command}\n}}" for command in value) or None
        case "rubric" if isinstance(criteria := unpacked(value), list):
            return cells.rubric(criteria)
        case "split":
            return SPLIT_ALIASES.get(word := _plain(value).lower().rstrip("."), word)
        case "timeout":
            grouped = record.decimal_comma and parse_number(_plain(value), ",")  # 1.200 is 20 minutes there.
            return grouped.value if grouped else _number(value, record)
        case "tolerance" | "harbor" | "pages":
            return value
    if isinstance(value, dict | list):
        raise ValueError("must be text")
    return str(value).strip()


def _answer(value: Any, record: Record) -> Any:
    if isinstance(value, list) and value and not any(isinstance(item, dict | list | None) for item in value):
        return [_answer(item, record) for item in value]
    if isinstance(value, dict | list):
        raise ValueError("must be a number, text, or a list of those; use a check for anything else")
    if isinstance(value, float) and math.isinf(value):
        raise ValueError("must be a finite number")
    if not isinstance(value, str):
        return value
    text = value.strip()
    if not record.untyped:
        return text
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    numeral = text.replace(",", ".") if record.decimal_comma and re.fullmatch(r"-?\d+,\d+", text) else text
    # Only where nothing is lost: 007 and 3.10 stay as they are.
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", numeral) and str(json.loads(numeral)) == numeral:
        return json.loads(numeral)
    return text


def _tolerance(fields: Json, record: Record) -> float:
    """`2%` is relative to the answer, unless that is a percentage itself."""
    given, answer = (
        str(fields["tolerance"]).strip().removeprefix("±").removeprefix("+/-"),
        fields.get("answer"),
    )
    try:
        amount = _number(given.removesuffix("%"), record)
    except ValueError as error:
        raise ValueError(f"tolerance: {error}") from error
    if not given.endswith("%") or "%" in str(answer):
        return amount
    if (quantity := read_quantity(_plain(answer))) is None:
        raise ValueError("tolerance: a percentage needs an answer that is one number")
    return abs(quantity.value) * amount / 100


def _number(value: object, record: Record) -> float:
    text = _plain(value)
    has_decimal_comma = text.startswith("0,") or (record.decimal_comma and "," in text)
    if (number := parse_number(text, "," if has_decimal_comma else ".")) is None:
        raise ValueError(f"{text!r} is not a number")
    return number.value


def _plain(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip()
