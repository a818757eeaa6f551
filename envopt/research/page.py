"""The report on a research run: the snapshot of its `watch` page, and its scores as data."""

from envopt.core.frames import frame_of
from envopt.core.values import Value
from envopt.report.content import Content, Report
from envopt.report.document import Document, Section, Table, Tile
from envopt.report.figures import money
from envopt.report.live.snapshot import snapshot
from envopt.report.live.status import read_status
from envopt.research.board import board
from envopt.research.records import Assignment, Submission
from envopt.store.run import Run


class Score(Value):
    submission: str
    round: int
    approach: str
    valid: bool | None
    score: float | None
    description: str = ""
    commit: str = ""
    sha256: str = ""


class ResearchReport(Report):
    final_score: float | None
    spent_usd: float
    scores: tuple[Score, ...]


def content(run: Run, name: str, redacted: bool) -> Content:
    status, result = read_status(run), run.get("run", "result") or {}
    final = (result.get("best") or {}).get("score")
    numbers = {assignment.id: number for number, assignment in enumerate(Assignment.every(run), 1)}
    scores = [
        _score(submission, f"approach {numbers[submission.assignment]}" if redacted else None)
        for submission in Submission.every(run)
    ]
    document = _figures_only(final, status.spent_usd, scores) if redacted else snapshot(run, board(run))
    report = ResearchReport(
        pipeline="research",
        finished=bool(result),
        redacted=redacted,
        verdict=(document.verdict,),
        summary="",
        final_score=final,
        spent_usd=status.spent_usd,
        scores=tuple(scores),
    )
    return Content(report, document, frame_of(Score, scores))


def _score(submission: Submission, alias: str | None) -> Score:
    return Score(
        submission=submission.id,
        round=submission.round,
        approach=alias or submission.assignment,
        valid=submission.grade.valid if submission.grade else None,
        score=submission.score,
        **({} if alias else submission.model_dump(include={"description", "commit", "sha256"})),
    )


def _figures_only(final: float | None, spent_usd: float, scores: list[Score]) -> Document:
    table = Table.of(
        frame_of(Score, scores),
        *((name.capitalize(), name, str) for name in ("approach", "round", "submission")),
        ("Score", "score", lambda score: "" if score is None else str(score)),
    )
    return Document(
        title="envopt research",
        verdict="There is no final score." if final is None else f"Best score: {final}.",
        tiles=[Tile("Spent", money(spent_usd))],
        sections=[Section("Submissions", [table])],
    )
