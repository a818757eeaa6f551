"""Starting a problem folder, and checking its evaluator."""

import json
from pathlib import Path
from typing import Any, Unpack

from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput
from envopt.core.flags import takes
from envopt.core.keywords import GradeKeywords
from envopt.core.text import read_text
from envopt.core.values import Value
from envopt.research.grade import temporary_grader
from envopt.research.grader import Grader, Grading
from envopt.research.options import GradeOptions
from envopt.research.problem import EVALUATOR, FORMAT, STATEMENT, find_problem
from envopt.research.records import Grade
from envopt.workspace.manifest import Entry, read_manifest, write_manifest

STARTER = Path(__file__).with_name("starter")
SAMPLE = "submission.json"


class Check(Value):
    name: str
    passed: bool
    detail: str


class Scaffold(Value):
    problem: str
    written: tuple[str, ...]
    better: str
    """`higher` or `lower`."""
    checks: tuple[Check, ...]
    ok: bool


@takes(GradeOptions)
def init_problem(folder: str | Path, **options: Unpack[GradeKeywords]) -> Scaffold:
    """Add the files that a problem folder lacks, overwriting none, and try to fool its evaluator.

    The checks go furthest where the folder has a valid `submission.json` to corrupt.
    """
    root = Path(folder)
    wanted = [STATEMENT, FORMAT, *([] if (root / EVALUATOR).exists() else [EVALUATOR, SAMPLE])]
    written = tuple(name for name in wanted if not (root / name).exists())
    try:
        for name in written:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes((STARTER / name).read_bytes())
    except OSError as error:
        raise BadInput(f"cannot write a problem in {folder}: {error.strerror}") from error
    sample = read_text(root / SAMPLE) if (root / SAMPLE).is_file() else None
    with temporary_grader(find_problem(root), **options) as grader:
        better = run_to_completion(grader.direction())
        checks = run_to_completion(_check(grader, sample))
    ok = all(check.passed for check in checks)
    return Scaffold(problem=str(root.resolve()), written=written, better=better, checks=tuple(checks), ok=ok)


async def _check(grader: Grader, sample: str | None) -> list[Check]:
    async def grade(text: str) -> Grade:
        files = read_manifest(grader.blobs, grader.problem.public)
        files[SAMPLE] = Entry(grader.blobs.put(text.encode()))
        return await grader.grade(Grading(write_manifest(grader.blobs, files), SAMPLE))

    checks = []
    bad = {"an empty object": "{}", "a list": "[]", "text that is not JSON": "not JSON"}
    if sample is not None:
        first, second = await grade(sample), await grade(sample)
        checks.append(Check(name=f"{SAMPLE} is valid", passed=first.valid, detail=_told(first)))
        steady = "the same score" if first.score == second.score else f"noisy: {first.score}, {second.score}"
        checks.append(Check(name="it grades alike twice", passed=first.valid == second.valid, detail=steady))
        bad |= _corruptions(sample) if first.valid else {}
    for name, text in bad.items():
        result = await grade(text)
        # A NaN score is stopped by envopt, but shows that the evaluator let NaN through.
        fooled = result.valid or "finite number as the score" in result.message
        checks.append(Check(name=f"it refuses {name}", passed=not fooled, detail=_told(result)))
    return checks


def _corruptions(sample: str) -> dict[str, str]:
    """The sample, with one key's numbers at a time made into what a careless evaluator accepts."""
    try:
        submission = json.loads(sample)
    except ValueError:
        return {}
    corruptions = {}
    for key, value in submission.items() if isinstance(submission, dict) else ():
        for name in ("NaN", "Infinity"):
            if isinstance(value, list) and (changed := _with_numbers(value, float(name))) != value:
                corruptions[f"{name} in {key}"] = json.dumps(submission | {key: changed})
    return corruptions


def _with_numbers(value: Any, number: float) -> Any:
    if isinstance(value, list):
        return [_with_numbers(item, number) for item in value]
    return number if type(value) in (int, float) else value


def _told(grade: Grade) -> str:
    return f"score {grade.score}" if grade.valid else grade.message
