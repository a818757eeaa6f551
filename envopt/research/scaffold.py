"""Starting a problem folder, and checking its evaluator."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput
from envopt.core.flags import takes
from envopt.core.keywords import GradeKeywords
from envopt.core.text import read_text
from envopt.core.values import Value
from envopt.research.grade import temporary_grader
from envopt.research.grader import LARGEST_OUTPUT, Grader, Grading, export_mount_paths
from envopt.research.options import GradeOptions
from envopt.research.probes import MALFORMED, corruptions, examples
from envopt.research.problem import EVALUATOR, FORMAT, STATEMENT, find_problem
from envopt.research.records import Grade
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import Tree
from envopt.workspace.manifest import Entry, materialize, read_manifest, write_manifest

STARTER = Path(__file__).with_name("starter")
SAMPLE = "submission.json"
STARTER_CODE = "initial.py"
STARTER_SECONDS = 60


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
    notes: tuple[str, ...] = ()
    """What the checks could not settle."""


@takes(GradeOptions)
def init_problem(folder: str | Path, **options: Unpack[GradeKeywords]) -> Scaffold:
    """Add the files that a problem folder lacks, overwriting none, and try to fool its evaluator.

    The checks go furthest where the folder has a valid `submission.json` to corrupt, or an `initial.py` that
    writes one. Otherwise they start from the example in SUBMISSION_FORMAT.md.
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
        checks, notes = run_to_completion(_check(grader, sample))
    ok = all(check.passed for check in checks)
    return Scaffold(
        problem=str(root.resolve()),
        written=written,
        better=better,
        checks=tuple(checks),
        ok=ok,
        notes=tuple(notes),
    )


async def _check(grader: Grader, sample: str | None) -> tuple[list[Check], list[str]]:
    async def grade(text: str) -> Grade:
        files = read_manifest(grader.blobs, grader.problem.public)
        files[SAMPLE] = Entry(grader.blobs.put(text.encode()))
        return await grader.ask_evaluator(Grading(write_manifest(grader.blobs, files), SAMPLE))

    checks, notes, valid = [], [], []
    name = SAMPLE if sample is not None else f"what {STARTER_CODE} writes"
    if (sample := sample if sample is not None else await _starters_submission(grader)) is not None:
        first, second = await grade(sample), await grade(sample)
        checks.append(Check(name=f"{name} is valid", passed=first.valid, detail=_told(first)))
        steady = "the same score" if first.score == second.score else f"noisy: {first.score}, {second.score}"
        checks.append(Check(name="it grades alike twice", passed=first.valid == second.valid, detail=steady))
        with suppress(ValueError):
            valid = [json.loads(sample)] if first.valid else []
    corrupt = corruptions(valid or examples(grader.problem.format))
    if not valid and corrupt:
        notes.append(
            f"NaN and infinity were tried in the example of {FORMAT}, which may be refused for another "
            f"reason. A valid {SAMPLE} makes that check sure."
        )
    elif not valid:
        notes.append(f"NaN and infinity were not tried: add a valid {SAMPLE}, or a JSON example to {FORMAT}.")
    for name, texts in (MALFORMED | corrupt).items():
        results = [await grade(text) for text in texts]
        # A NaN score is stopped by envopt, but shows that the evaluator let NaN through.
        fooled = [one for one in results if one.valid or "finite number as the score" in one.message]
        checks.append(
            Check(name=f"it refuses {name}", passed=not fooled, detail=_told((fooled or results)[0]))
        )
    return checks, notes


async def _starters_submission(grader: Grader) -> str | None:
    """Where the starter code names the file, it is run to write one."""
    public = materialize(grader.blobs, grader.problem.public)
    if not (public / STARTER_CODE).is_file() or SAMPLE not in read_text(public / STARTER_CODE):
        return None
    description = replace(grader.description(), trees=(Tree(public),), output_bytes=LARGEST_OUTPUT)
    async with open_sandbox(description) as sandbox:
        export_mount_paths(sandbox)
        result = await sandbox.exec(f"python3 {STARTER_CODE} >&2 && cat {SAMPLE}", timeout=STARTER_SECONDS)
    return None if result.exit_code else result.stdout


def _told(grade: Grade) -> str:
    return f"score {grade.score}" if grade.valid else grade.message
