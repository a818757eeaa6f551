"""Where a run stands: its state, its stage and its spend."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field

from envopt.budget.ledger import Ledger
from envopt.core.values import Value
from envopt.store.controls import is_running
from envopt.store.run import Run

State = Literal["running", "paused", "finished", "interrupted"]


class Status(Value):
    run: str
    pipeline: str
    state: State
    stage: str
    spent_usd: float
    unsettled_usd: float
    budget: float | None
    error: str = ""
    """What ended the run, if it failed."""
    failing_calls: dict[str, str] = Field(default_factory=dict)
    """By account: why its last model call failed, until one succeeds."""

    @property
    def live(self) -> bool:
        return self.state in ("running", "paused")


@contextmanager
def one_moment(run: Run) -> Iterator[Status]:
    """Until it is left, every read sees the records as they were at this status, whatever is written."""
    Ledger(run)  # It may have to make its table, which is a write.
    with run.db.atomic():
        yield read_status(run)


def read_status(run: Run) -> Status:
    # Before any record is read, or a run that has just ended would seem to lack its result.
    locked = is_running(run.path)
    # The coordinator still holds the lock while it writes the snapshot of its finished run.
    last = run.db.execute("select kind from events order by id desc limit 1").fetchone()
    if running := locked and last != ("finished",):
        state: State = "paused" if run.get("run", "paused") else "running"
    else:
        state = "finished" if run.get("run", "result") else "interrupted"
    totals = Ledger(run).totals()
    return Status(
        run=str(run.path),
        pipeline=run.pipeline,
        state=state,
        stage=_stage(run),
        spent_usd=totals.spent_usd,
        unsettled_usd=totals.unsettled_usd,
        budget=(run.get("run", "budget") or {}).get("cap"),
        error="" if running else run.get("run", "error") or "",
        failing_calls=(run.get("run", "failing_calls") or {}) if running else {},
    )


def _stage(run: Run) -> str:
    [last] = run.db.execute("select max(id) from events where kind = 'stage'").fetchone()
    if last is None:
        return "Starting"
    stage, *since = run.events(after=last - 1)
    done, total = sum(event.kind in ("rollout", "progress") for event in since), stage.data.get("total")
    return str(stage.data.get("title", "")) + (f": {done} of {total}" if total else "")
