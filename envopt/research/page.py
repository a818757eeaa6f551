"""The report on a research run: the snapshot of its `watch` page, its costs, and its scores as data."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from envopt.analysis.breakdown import Breakdown
from envopt.core.errors import BadInput
from envopt.core.frames import frame_of
from envopt.core.values import Value
from envopt.report.content import Aliases, Content, Report
from envopt.report.costs import TITLE, breakdown_blocks, method_note, redact_breakdown
from envopt.report.document import Block, Document, Section, Table, Text, Tile
from envopt.report.figures import money
from envopt.report.live.snapshot import snapshot
from envopt.report.live.status import read_status
from envopt.report.transcripts import break_down_groups
from envopt.research.board import board
from envopt.research.records import Assignment, Role, Submission
from envopt.research.text import DOUBTED
from envopt.store.run import Run
from envopt.trajectory.atif import from_atif
from envopt.trajectory.model import Trajectory

ROLES: dict[Role, str] = {"implement": "Implementing", "propose": "Proposing", "prepare": "Preparing"}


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
    doubts: tuple[str, ...] = ()
    breakdowns: dict[Role, Breakdown] = Field(default_factory=dict)
    """Sums over the sessions of each role."""


def content(run: Run, name: str, redacted: bool) -> Content:
    status, result = read_status(run), run.get("run", "result") or {}
    best = result.get("best") or {}
    final, doubts = best.get("score"), tuple(best.get("doubts", ()))
    numbers = {assignment.id: number for number, assignment in enumerate(Assignment.every(run), 1)}
    scores = [
        _score(submission, f"approach {numbers[submission.assignment]}" if redacted else None)
        for submission in Submission.every(run)
    ]
    notes: list[str] = []
    breakdowns = break_down_groups(run, _sessions(run), run.config["options"]["price"], notes)
    if redacted:
        alias = Aliases()
        breakdowns = {role: redact_breakdown(breakdown, alias) for role, breakdown in breakdowns.items()}
        document = _figures_only(final, doubts, status.spent_usd, scores, _costs(breakdowns, notes))
    else:
        document = snapshot(run, board(run), _costs(breakdowns, notes))
    report = ResearchReport(
        pipeline="research",
        finished=bool(result),
        redacted=redacted,
        verdict=(document.verdict,),
        summary="",
        final_score=final,
        spent_usd=status.spent_usd,
        scores=tuple(scores),
        doubts=doubts,
        breakdowns=breakdowns,
    )
    return Content(report, document, frame_of(Score, scores))


def _sessions(run: Run) -> dict[Role, list[Trajectory | None]]:
    sessions: dict[Role, list[Trajectory | None]] = {role: [] for role in ROLES}
    for assignment in Assignment.every(run):
        sessions[assignment.role] += [
            _read(path) for path in assignment.transcripts(run.path) if path.exists()
        ]
    return sessions


def _read(path: Path) -> Trajectory | None:
    try:
        return from_atif(json.loads(path.read_bytes()))
    except (OSError, ValueError, BadInput):
        return None


def _costs(breakdowns: dict[Role, Breakdown], notes: list[str]) -> list[Section]:
    """Dollars and estimates are never set side by side."""
    blocks: list[Block] = []
    for unit, name in (("usd", "cost"), ("reference", "estimated cost")):
        if arms := {ROLES[role]: one for role, one in breakdowns.items() if one.cost_unit == unit}:
            blocks.append(method_note(next(iter(arms.values())), notes))
            blocks += breakdown_blocks(arms, name, "session", mean=False)
    return [Section(TITLE, blocks)] if blocks else []


def _score(submission: Submission, alias: str | None) -> Score:
    return Score(
        submission=submission.id,
        round=submission.round,
        approach=alias or submission.assignment,
        valid=submission.grade.valid if submission.grade else None,
        score=submission.score,
        **({} if alias else submission.model_dump(include={"description", "commit", "sha256"})),
    )


def _figures_only(
    final: float | None, doubts: Sequence[str], spent_usd: float, scores: list[Score], costs: list[Section]
) -> Document:
    table = Table.of(
        frame_of(Score, scores),
        *((name.capitalize(), name, str) for name in ("approach", "round", "submission")),
        ("Score", "score", lambda score: "" if score is None else str(score)),
    )
    return Document(
        title="envopt research",
        verdict="There is no final score."
        if final is None
        else f"Best score: {final}." + DOUBTED * bool(doubts),
        lead=[Text(doubt) for doubt in doubts],
        tiles=[Tile("Spent", money(spent_usd))],
        sections=[Section("Submissions", [table]), *costs],
    )
