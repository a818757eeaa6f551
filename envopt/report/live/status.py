"""Where a run stands: its state, its stage and its spend."""

from typing import Literal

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
    totals = Ledger(run).totals()
    return Status(
        run=str(run.path),
        pipeline=run.pipeline,
        state=state,
        stage=_stage(run),
        spent_usd=totals.spent_usd,
        unsettled_usd=totals.unsettled_usd,
        budget=(run.get("run", "budget") or {}).get("cap"),
    )


def _stage(run: Run) -> str:
    [last] = run.db.execute("select max(id) from events where kind = 'stage'").fetchone()
    if last is None:
        return "Starting"
    stage, *since = run.events(after=last - 1)
    done, total = sum(event.kind in ("rollout", "progress") for event in since), stage.data.get("total")
    return str(stage.data.get("title", "")) + (f": {done} of {total}" if total else "")
