"""The end of a run: measure the leaders again so that a lucky score cannot win, and export the winner."""

import json
import shlex
import statistics
from pathlib import Path

from envopt.core.files import remove_tree, write_atomically
from envopt.research.grader import Grader
from envopt.research.history import standings
from envopt.research.problem import DATA
from envopt.research.records import Grade, Submission, Winner, ranked
from envopt.research.scoreboard import Scoreboard
from envopt.store.run import Run
from envopt.workspace.manifest import copy_entry, materialize, read_manifest
from envopt.workspace.paths import is_under

FINALISTS = 3
REPEATS = 3

README = """# {approach}

Final score: {score} ({message}). Submission {submission}, commit {commit}.
{warning}
- `work/` is the approach's folder as it was when `work/{file}` was submitted (SHA-256 {sha256}).
- `problem/` is the problem as the run saw it, with its evaluator. `shared` is what the prepare stage made.

Grade it again, in this folder:

    envopt grade problem {path} --workspace work --final{gpu}

Its history:

    git -C ../history log -p {commit}
"""


async def choose_winner(run: Run, grader: Grader, scoreboard: Scoreboard) -> Winner | None:
    """The best by the median of fresh measurements. Held-out data only scores it, and never chooses."""
    candidates = ranked(run)
    for start in range(0, len(candidates), FINALISTS):
        measured = [(s, await _remeasure(run, scoreboard, s)) for s in candidates[start : start + FINALISTS]]
        finalists = [(submission, scores) for submission, scores in measured if scores]
        for at in await grader.rank([statistics.median(scores) for _, scores in finalists]):
            submission, scores = finalists[at]
            final = await _measure(run, scoreboard, submission, "final")
            if final.score is not None and submission.score is not None:
                return Winner(
                    approach=submission.assignment,
                    submission=submission.id,
                    score=final.score,
                    submitted_score=submission.score,
                    remeasured=scores,
                    message=final.message,
                    commit=submission.commit,
                    sha256=submission.sha256,
                    folder=str(run.path / "best"),
                )
    return None


def export(run: Run, grader: Grader, winner: Winner | None) -> None:
    write_atomically(run.path / "ranking.json", json.dumps(standings(run), indent=2) + "\n")
    folder = run.path / "best"
    remove_tree(folder)
    if winner is None:
        return
    submission = Submission.get(run, winner.submission)
    for path, entry in read_manifest(run.blobs, submission.files).items():
        copy_entry(run.blobs, entry, folder / "work" / path)
    copy_entry(
        run.blobs, read_manifest(run.blobs, submission.files)[submission.file], folder / _name(submission)
    )
    for path, entry in read_manifest(run.blobs, grader.problem.whole).items():
        if not is_under(path, DATA):
            copy_entry(run.blobs, entry, folder / "problem" / path)
    if (data := materialize(run.blobs, grader.problem.whole) / DATA).is_dir():
        (folder / "problem" / DATA).symlink_to(Path("../..", data.relative_to(run.path)))
        if not (folder / "work" / DATA).exists():
            (folder / "work" / DATA).symlink_to(f"../problem/{DATA}")
    (folder / "shared").symlink_to("../work/prepare")
    (folder / "result.json").write_text(winner.model_dump_json(indent=2) + "\n")
    extras = {"file": submission.file, "path": shlex.quote(f"work/{submission.file}")}
    extras["warning"] = "".join(f"\nCheck it before you believe it. {doubt}\n" for doubt in winner.doubts)
    text = README.format(**dict(winner), **extras, gpu=" --gpu 0" if submission.gpu else "")
    (folder / "README.md").write_text(text, errors="replace")


def _name(submission: Submission) -> str:
    return f"submission{Path(submission.file).suffix}"


async def _remeasure(run: Run, scoreboard: Scoreboard, submission: Submission) -> tuple[float, ...]:
    """Nothing if it fails once. A score that comes out the same again is not noisy, and once is enough."""
    scores: list[float] = []
    while len(scores) < REPEATS and scores != [submission.score]:
        grade = await _measure(run, scoreboard, submission, str(len(scores) + 1))
        if grade.score is None:
            return ()
        scores.append(grade.score)
    return tuple(scores)


async def _measure(run: Run, scoreboard: Scoreboard, submission: Submission, repeat: str) -> Grade:
    key = f"{submission.id}/{repeat}"
    if run.get("measurement", key) is None:
        grade = await scoreboard.measure(submission, final=repeat == "final")
        run.put("measurement", key, grade.model_dump())
        run.emit(
            "measured", submission=submission.id, repeat=repeat, score=grade.score, message=grade.message
        )
    return Grade.model_validate(run.get("measurement", key))
