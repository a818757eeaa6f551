"""Where a run stands, and what a person can ask of it, from the page or the terminal alike."""

from typing import Literal

from pydantic import ValidationError

from envopt.budget.ledger import Ledger
from envopt.core.errors import BadInput, explain
from envopt.core.values import Json, Value
from envopt.store.controls import Control, is_running, send_control
from envopt.store.research import Assignment, Question, ranked
from envopt.store.run import Run

ORDERS = "pause | continue | budget USD | message ID TEXT | stop ID | answer TEXT"

State = Literal["running", "paused", "finished", "interrupted"]


class Status(Value):
    run: str
    pipeline: str
    state: State
    stage: str
    spent_usd: float
    unsettled_usd: float
    budget: float | None
    questions: tuple[Question, ...]
    """Those that wait for an answer."""
    assignments: tuple[Assignment, ...]
    best_score: float | None

    @property
    def live(self) -> bool:
        return self.state in ("running", "paused")


def read_status(run: Run) -> Status:
    # The coordinator still holds the lock while it writes the snapshot of its finished run.
    last = run.db.execute("select kind from events order by id desc limit 1").fetchone()
    if is_running(run.path) and last != ("finished",):
        state: State = "paused" if run.get("run", "paused") else "running"
    else:
        state = "finished" if run.get("run", "result") else "interrupted"
    totals, leader = Ledger(run).totals(), next(iter(ranked(run)), None)
    return Status(
        run=str(run.path),
        pipeline=run.pipeline,
        state=state,
        stage=_stage(run),
        spent_usd=totals.spent_usd,
        unsettled_usd=totals.unsettled_usd,
        budget=(run.get("run", "budget") or {}).get("cap"),
        questions=tuple(question for question in Question.every(run) if question.answer is None),
        assignments=tuple(Assignment.every(run)),
        best_score=leader.score if leader else None,
    )


def read_order(line: str) -> Json:
    """A control's fields, from words such as `budget 20`."""
    action, rest = _first_word(line)
    if action in ("pause", "continue") and not rest:
        return {"action": action}
    if action == "budget":
        return {"action": action, "usd": rest.removeprefix("$")}
    if action == "answer":
        return {"action": action, "text": rest}
    if action in ("message", "stop"):
        return {"action": action, **dict(zip(("target", "text"), _first_word(rest), strict=True))}
    raise BadInput(f"cannot read {line.strip()!r}: write {ORDERS}")


def act(run: Run, fields: Json) -> Control:
    """Hand a control to the coordinator. Bad input if it could have no effect."""
    status = read_status(run)
    if not status.live:
        raise BadInput(f"nothing is working on this run: use `envopt resume {run.path}`")
    action, target = fields.get("action"), str(fields.get("target") or "")
    if action == "answer":
        target = _one_of([question.id for question in status.questions], target, "open question")
    elif action in ("message", "stop") and target:
        target = _one_of([a.id for a in status.assignments if a.open], target, "research agent at work")
    try:
        control = Control.model_validate(fields | {"target": target})
    except ValidationError as error:
        raise BadInput(explain(error)) from error
    send_control(run.path, control)
    return control


def _one_of(ids: list[str], start: str, what: str) -> str:
    found = [start] if start in ids else [id for id in ids if id.startswith(start)]
    if len(found) != 1:
        raise BadInput(f"name one {what}: {', '.join(ids)}" if ids else f"there is no {what}")
    return found[0]


def _first_word(text: str) -> tuple[str, str]:
    first, _, rest = text.strip().partition(" ")
    return first, rest.strip()


def _stage(run: Run) -> str:
    [last] = run.db.execute("select max(id) from events where kind = 'stage'").fetchone()
    if last is None:
        return "Starting"
    stage, *since = run.events(after=last - 1)
    done, total = sum(event.kind in ("rollout", "progress") for event in since), stage.data.get("total")
    return str(stage.data.get("title", "")) + (f": {done} of {total}" if total else "")
