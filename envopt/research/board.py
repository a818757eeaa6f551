"""A research run, as `watch` and its report show it."""

from pathlib import Path

from envopt.core.display import counted
from envopt.core.text import decode, is_binary
from envopt.report.document import Block, Code, Fold, Section, Table, Text, Tile
from envopt.report.figures import money
from envopt.report.live.board import Board, Curve, Point, transcript_blocks
from envopt.report.live.status import Status, read_status
from envopt.research.records import Assignment, ResearchResult, Round, Submission, Visit, best_of_each, ranked
from envopt.research.text import conclusions, spoken_seconds
from envopt.store.run import Run
from envopt.workspace.manifest import read_manifest

SHOWN_FILES = 20
LARGEST_SHOWN_BYTES = 50_000
STATES = {"time": "out of time", "budget": "out of money", "error": "failed", "asking": "asking you"}


def board(run: Run) -> Board:
    status, assignments, best = read_status(run), Assignment.every(run), best_of_each(run)
    result = ResearchResult(**run.get("run", "result")) if run.get("run", "result") else None
    header = ("Approach", "State", "Best score", "Submissions", "Time", "Spent", "Id")
    submissions = Submission.every(run)
    rows = [
        (
            a.name,
            _state(a, status),
            _score(best[a.id].score) if a.id in best else "",
            str(sum(submission.assignment == a.id for submission in submissions) or ""),
            spoken_seconds(a.seconds),
            "not metered" if a.share_usd is None and a.contexts else money(a.spent_usd),
            a.id,
        )
        for a in assignments
    ]
    visits = [(v.assignment, v.url, "allowed" if v.allowed else "refused") for v in Visit.every(run)]
    return Board(
        title=f"envopt research: {Path(run.config['problem']).name}",
        curve=Curve(
            title=f"Score ({run.config['better']} is better)", x_label="Submission", points=_points(run)
        ),
        listed="Approaches",
        table=Table(header, rows, labels=2),
        ids=[assignment.id for assignment in assignments],
        titles=[f"{assignment.name}, {assignment.id}" for assignment in assignments],
        detail=lambda id: _detail(run, Assignment.get(run, id)),
        tiles=_tiles(run, result, len(submissions)),
        sections=[Section("The web", [Table(("By", "Request", ""), visits, labels=3)], False)]
        if visits
        else [],
        conclusions=conclusions(result) if result else [],
        tone="unsure" if result and result.best and result.best.doubts else "plain",
    )


def _state(assignment: Assignment, status: Status) -> str:
    """The record of one that was at work stays open, however the run has fared since."""
    if assignment.open and status.state != "running":
        return "paused" if status.live else "interrupted"
    if assignment.open and any(path.startswith(f"{assignment.id}/") for path in status.failing_calls):
        return "calls failing"
    return STATES.get(assignment.state, assignment.state)


def _score(score: float | None) -> str:
    return "" if score is None else f"{score:.10g}"


def _points(run: Run) -> tuple[Point, ...]:
    points: list[Point] = []
    for submission in ranked(run):
        assert submission.score is not None
        # Best first, so it led in its time if it came before all that are better.
        led = all(int(submission.id) < point.x for point in points)
        points.append(Point(x=int(submission.id), y=submission.score, on_line=led))
    return tuple(sorted(points, key=lambda point: point.x))


def _tiles(run: Run, result: ResearchResult | None, submissions: int) -> list[Tile]:
    if result and result.best:
        score = Tile("Final score", _score(result.best.score), result.best.approach)
    elif leaders := ranked(run):
        score = Tile("Best score", _score(leaders[0].score), leaders[0].assignment)
    else:
        score = Tile("Best score", "none yet")
    number = max((assignment.round for assignment in Assignment.every(run)), default=0)
    return [
        score,
        Tile("Round", f"{number} of {run.config['options']['rounds']}", counted(submissions, "submission")),
        Tile("Time", spoken_seconds(run.get("run", "seconds") or 0), "without pauses and downtime"),
    ]


def _detail(run: Run, assignment: Assignment) -> list[Block]:
    proposal = run.get(Round.kind, str(assignment.round)) if assignment.role == "propose" else None
    texts = {
        "Plan": assignment.hypothesis,
        "Insights": proposal["insights"] if proposal else "",
        "Ended": assignment.detail,
        "Its report": assignment.notes,
    }
    blocks: list[Block] = [Text(f"{name}: {text}") for name, text in texts.items() if text]
    submissions = [s for s in Submission.every(run) if s.assignment == assignment.id]
    if submissions:
        rows = [
            (
                s.id,
                _score(s.score),
                s.description,
                s.grade.message if s.grade else "being graded",
                s.commit[:10],
            )
            for s in submissions
        ]
        blocks.append(
            Table(("Submission", "Score", "What it is", "The evaluator says", "Commit"), rows, labels=5)
        )
    for submission in submissions:
        if submission.grade and submission.grade.detail:
            title = f"How the evaluator failed on submission {submission.id}"
            blocks.append(Fold(title, [Code(submission.grade.detail)], "bad"))
    if assignment.files:
        commit = Text(f"At commit {(assignment.commit or '')[:10]}.", aside=True)
        blocks.append(Fold("Files", [commit, *_files(run, assignment.files)]))
    for number, path in enumerate(assignment.transcripts(run.path)):
        if path.exists():
            blocks += [Text("The agent starts a fresh context.")] if number else []
            blocks += transcript_blocks(path.read_bytes())
    return blocks


def _files(run: Run, manifest: str) -> list[Block]:
    paths = {name: run.blobs.path(e.blob) for name, e in read_manifest(run.blobs, manifest).items() if e.blob}
    small = [name for name, path in paths.items() if path.stat().st_size <= LARGEST_SHOWN_BYTES]
    contents = {name: paths[name].read_bytes() for name in small[:SHOWN_FILES]}
    blocks: list[Block] = [
        Fold(name, [Code(decode(data))]) for name, data in contents.items() if not is_binary(data)
    ]
    left_out = len(paths) - len(blocks)
    return [*blocks, Text(f"{counted(left_out, 'file')} not shown.", aside=True)] if left_out else blocks
