"""Task files: JSONL, JSON, YAML, CSV, a workbook, or a folder of Harbor tasks, read into tasks."""

import ast
import json
import math
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from envopt.core.errors import BadInput, explain
from envopt.core.files import digest_json
from envopt.core.values import Json, Value
from envopt.tasks.attachments import Attachments
from envopt.tasks.fields import known_fields
from envopt.tasks.harbor import find_harbor_tasks
from envopt.tasks.harbor_folder import harbor_records
from envopt.tasks.quantities import read_quantity
from envopt.tasks.records import Record, read_records
from envopt.tasks.task import Task

SPLIT_ALIASES = {"training": "train", "val": "validation", "valid": "validation", "dev": "validation",
                 "testing": "test", "holdout": "test", "held-out": "test"}  # fmt: skip


class TaskFile(Value):
    """A task file as it was understood."""

    tasks: tuple[Task, ...]
    warnings: tuple[str, ...] = ()


def read_tasks(path: str | Path) -> list[Task]:
    """At least one task, with distinct ids. BadInput names the line of the first problem."""
    return _read(Path(path), Attachments(Path(path).parent))


def hidden_paths(path: str | Path) -> list[Path]:
    """What a snapshot must hide: the task file, and the files behind its patches and `check_files`."""
    if Path(path).is_dir():
        return find_harbor_tasks(Path(path))
    check_files = Attachments(Path(path).parent)
    _read(Path(path), check_files)
    return [Path(path), *dict.fromkeys(check_files.sources)]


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


def _read(path: Path, check_files: Attachments) -> list[Task]:
    tasks: list[Task] = []
    places: dict[str, str] = {}
    for record in harbor_records(path) if path.is_dir() else read_records(path):
        try:
            task = _task(record, check_files)
        except (ValueError, OSError) as error:
            problem = explain(error) if isinstance(error, ValidationError) else error
            raise BadInput(f"{path}, {record.place}: {problem}") from error
        if task.id in places:
            raise BadInput(f"{path}, {record.place}: duplicate id {task.id!r}, first on {places[task.id]}")
        places[task.id] = record.place
        tasks.append(task)
    if not tasks:
        raise BadInput(f"{path} holds no tasks")
    return tasks


def _task(record: Record, check_files: Attachments) -> Task:
    if not isinstance(record.fields, dict):
        raise ValueError("a task must be an object with a prompt")
    json.dumps(record.fields, ensure_ascii=False).encode()  # Refuses half of a surrogate pair.
    fields = known_fields(record.fields)
    if "prompt" not in fields:
        raise ValueError("the task has no prompt")
    for name, value in fields.items():
        try:
            fields[name] = _field(name, value, record, check_files)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    if _plain(fields.get("tolerance", "-")).lower() in ("-", "n/a", "nan"):
        fields.pop("tolerance", None)
    else:
        fields["tolerance"] = _tolerance(fields, record)
    task = Task.model_validate({"id": "unnamed"} | fields)
    # By content, so that sorting the file or correcting an answer changes no id.
    return task if "id" in fields else task.model_copy(update={"id": f"task-{prompt_key(task)[:8]}"})


def _field(name: str, value: Any, record: Record, check_files: Attachments) -> Any:
    match name:
        case "answer":
            return _answer(_unpacked(value) if record.untyped else value, record)
        case "evidence" | "protect":
            return _paths(value)
        case "files":
            return Attachments(check_files.folder).read(_paths(value))
        case "patch":
            return check_files.read_patch(value)
        case "check_files":
            return check_files.read(_paths(value))
        case "check" | "setup" if isinstance(value, list):
            return " &&\n".join(f"{{ {command}\n}}" for command in value) or None
        case "rubric" if isinstance(value, list):
            return "\n".join(f"- {criterion}" for criterion in value) or None
        case "split":
            return SPLIT_ALIASES.get(word := _plain(value).lower().rstrip("."), word)
        case "timeout":
            return _number(value, record)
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
    try:
        return float(text.replace(",", ".") if record.decimal_comma or text.startswith("0,") else text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def _plain(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip()


def _paths(value: Any) -> Any:
    """In one cell, paths stand on lines of their own or between semicolons or bars."""
    value = _unpacked(value)
    if not isinstance(value, str):
        return value
    parts = re.split(r"[;|\n]|(?:(?<=\.\w\w)|(?<=\.\w{3})|(?<=\.\w{4})),", value)
    return [part.strip().replace("\\", "/") for part in parts if part.strip()]


def _unpacked(value: Any) -> Any:
    """A cell may hold a list or a mapping, as JSON or as pandas saves one."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError):
                return parse(value)
    return value
