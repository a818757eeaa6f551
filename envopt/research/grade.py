"""Grading one submission, outside any run."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput
from envopt.core.flags import takes
from envopt.core.keywords import GradeKeywords
from envopt.core.scratch import temporary_folder
from envopt.core.text import decode, is_binary, read_bytes
from envopt.research.freeze import freeze
from envopt.research.gpus import gpu_devices
from envopt.research.grader import Grader, Grading
from envopt.research.options import GradeOptions
from envopt.research.problem import find_problem, store_problem
from envopt.research.records import Grade
from envopt.store.blobs import Blobs
from envopt.workspace.manifest import Entry, write_manifest
from envopt.workspace.paths import require_folder


@takes(GradeOptions)
def grade(
    problem: str | Path,
    submission: str | Path,
    *,
    workspace: str | Path | None = None,
    final: bool = False,
    gpu: str | None = None,
    **options: Unpack[GradeKeywords],
) -> Grade:
    """Score a file with a problem's evaluator. An invalid submission is a result, not an error.

    The file may be a `result.jsonl` of EurekAgent's, whose `solution` is then graded.
    `workspace` is a folder of files that the submission refers to. `final` asks for the held-out score.
    The submission is the caller's own, so where the machine has no isolation it is graded without.
    """
    folder, path = find_problem(problem), Path(submission)
    data = read_bytes(path)
    if path.suffix.lower() in ("", ".json", ".txt", ".csv") and not is_binary(data):
        data = decode(data).encode()
    claim = ""
    if path.suffix.lower() == ".jsonl" and (record := _unwrap(path, decode(data))):
        data, claim = record
        path = path.with_name("submission.json")
    with temporary_grader(folder, **options) as grader:
        root = require_folder(workspace) if workspace else None
        inside = root and path.resolve().is_relative_to(root)
        file = path.resolve().relative_to(root).as_posix() if root and inside else path.name
        files = (freeze(root, grader.blobs) if root else {}) | {file: Entry(grader.blobs.put(data))}
        devices = gpu_devices(gpu) if gpu else ()
        result = run_to_completion(
            _grade(grader, Grading(write_manifest(grader.blobs, files), file, "", final, devices))
        )
    return result.model_copy(update={"message": f"{result.message} {claim}".strip()}) if claim else result


def _unwrap(path: Path, text: str) -> tuple[bytes, str] | None:
    """Of a record as EurekAgent writes them: its `solution`, digit for digit, and what it claims."""
    decoder = json.JSONDecoder(parse_constant=str)
    try:
        records = [decoder.decode(line) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError):
        return None
    if not records or not all(
        isinstance(one, dict) and "score" in one and isinstance(one.get("solution"), dict) for one in records
    ):
        return None
    if len(records) > 1:
        raise BadInput(f"{path} holds {len(records)} results: put the line to grade in a file of its own")
    for key in re.finditer(r'"solution"\s*:\s*(?={)', text):
        solution, end = decoder.raw_decode(text, key.end())
        if solution == records[0]["solution"]:
            return text[key.end() : end].encode(), f"(The file claims {records[0]['score']}.)"
    return None


@contextmanager
def temporary_grader(folder: Path, **options: Any) -> Iterator[Grader]:
    parsed = GradeOptions.parse(**options | {"allow_unisolated": True})
    with temporary_folder() as scratch:
        blobs = Blobs(scratch / "blobs")
        yield Grader(blobs, store_problem(folder, blobs), parsed.sandbox_settings(), parsed.grade_time)


async def _grade(grader: Grader, grading: Grading) -> Grade:
    result = await grader.grade(grading)
    if result.detail:
        await grader.direction()  # An evaluator that cannot even be loaded is no fault of the submission's.
    return result
