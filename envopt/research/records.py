"""What a research run records. These are its official scores: no sandbox can reach them."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field

from envopt.core.frames import frame_of
from envopt.core.values import Json, Value
from envopt.store.run import Run

if TYPE_CHECKING:
    from pandas import DataFrame


class Record(Value):
    kind: ClassVar[str]
    id: str

    def save(self, run: Run, **changes: object) -> Self:
        record = self.model_copy(update=changes)
        run.put(self.kind, self.id, record.model_dump(mode="json"))
        return record

    @classmethod
    def get(cls, run: Run, id: str) -> Self:
        return cls.model_validate(run.get(cls.kind, id))

    @classmethod
    def every(cls, run: Run) -> list[Self]:
        return [cls.model_validate(value) for value in run.all(cls.kind).values()]


class Grade(Value):
    valid: bool
    score: float | None = None
    """None if the submission is invalid, or the evaluator could only check it."""
    message: str = ""
    target_met: bool = False
    metrics: Json = Field(default_factory=dict)
    detail: str = ""
    """What a failing evaluator printed. It may quote the evaluator, so no agent sees it."""


Role = Literal["prepare", "propose", "implement"]

State = Literal["waiting", "working", "asking", "done", "stopped", "time", "budget", "error"]


class Assignment(Record):
    """One agent's job: to prepare, to propose a round's approaches, or to implement one of them."""

    kind = "assignment"
    role: Role
    round: int = 0
    name: str
    hypothesis: str = ""
    state: State = "waiting"
    detail: str = ""
    """Why it ended as it did."""
    notes: str = ""
    """The agent's last answer."""
    messages: tuple[str, ...] = ()
    """From a person."""
    seconds: float = 0.0
    """Of its time limit. Pauses, waiting for an answer and downtime do not count."""
    contexts: int = 0
    spent_before: float = 0.0
    """By the run, when this was assigned. Its share is a part of the rest."""
    share_usd: float | None = None
    spent_usd: float = 0.0
    files: str | None = None
    commit: str | None = None
    """The manifest and the Git commit of its folder, as last seen."""

    @property
    def open(self) -> bool:
        return self.state in ("waiting", "working", "asking")

    def transcripts(self, run: Path) -> list[Path]:
        """An ATIF file for each context, kept up to date while the agent works."""
        return [run / "transcripts" / f"{self.id}.{number + 1}.json" for number in range(self.contexts)]


class Round(Record):
    kind = "round"
    insights: str
    """What the proposer made of the rounds before."""
    approaches: tuple[str, ...]


class Submission(Record):
    kind = "submission"
    assignment: str
    round: int
    time: float
    description: str
    file: str
    sha256: str
    """Of the bytes that were graded, which are the blob of that name."""
    files: str
    commit: str
    """The manifest and the Git commit of the folder that it came from, at that moment."""
    gpu: bool = False
    grade: Grade | None = None
    """None until it is graded."""

    @property
    def score(self) -> float | None:
        return self.grade.score if self.grade else None


class Question(Record):
    kind = "question"
    text: str
    options: tuple[str, ...] = ()
    answer: str | None = None
    """Empty if nobody answered in time."""
    delivered: bool = False


class Visit(Record):
    """A request to the web."""

    kind = "visit"
    assignment: str
    url: str
    """Of HTTPS, the proxy sees only the host, unless the page came through `research fetch`."""
    allowed: bool = True
    page: str | None = None
    """The blob of what `research fetch` got."""


class Winner(Value):
    approach: str
    submission: str
    score: float
    """The final measurement: on held-out data, where the evaluator has any."""
    submitted_score: float
    remeasured: tuple[float, ...]
    message: str
    commit: str
    sha256: str
    folder: str
    doubts: tuple[str, ...] = ()
    """Why it may have fooled the evaluator."""


class ResearchResult(Value):
    run: str
    problem: str
    stop_reason: str
    stop_detail: str = ""
    """What became of the last round's agents, where they did not all finish."""
    rounds: int
    submissions: int
    spent_usd: float
    unsettled_usd: float = 0.0
    estimated: bool
    """An agent was not metered, so neither the budget nor isolation was enforced on that agent itself."""
    reference_cost: float | None = None
    """Of the transcripts of agents that were not metered."""
    isolated: bool = True
    layer_hash: str | None = None
    """Of the layer that the agents had, as it was built on the problem."""
    best: Winner | None

    def to_frame(self) -> "DataFrame":
        """A row for each submission, read from the run's folder."""
        with Run.open(Path(self.run)) as run:
            return frame_of(Submission, Submission.every(run))


def ranked(run: Run) -> list[Submission]:
    """The scored submissions, best first by the evaluator's `is_better`. A tie goes to the earlier."""
    ranking = run.get("run", "ranking") or ()  # First, since a grade is recorded before it is ranked.
    submissions = {submission.id: submission for submission in Submission.every(run)}
    return [submissions[id] for id in ranking]


def best_of_each(run: Run) -> dict[str, Submission]:
    """By assignment, best first."""
    best: dict[str, Submission] = {}
    for submission in ranked(run):
        best.setdefault(submission.assignment, submission)
    return best


def open_questions(run: Run) -> list[Question]:
    return [question for question in Question.every(run) if question.answer is None]
