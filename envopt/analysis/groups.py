"""Logged spending by project, model, week and harness, and on either side of a date."""

from datetime import UTC, date, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

from envopt.analysis.avoidable import Audit
from envopt.analysis.breakdown import Tally
from envopt.analysis.meter import UNNAMED, Meter
from envopt.core.values import Value
from envopt.trajectory.logs.reader import Logged
from envopt.trajectory.tokens import TokenCounter

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Grouping = Literal["project", "model", "week", "harness"]

UNKNOWN = "(unknown)"


class Tokens(Value):
    """Disjoint; output includes reasoning."""

    input: int
    cache_read: int
    cache_write: int
    output: int


class Group(Value):
    name: str
    sessions: int
    model_calls: int
    tokens: Tokens
    cost: float
    cost_per_session: float
    unpriced_calls: int
    """Calls whose money is missing from `cost`."""


class Change(Value):
    """Spending before a date and from it on. Other things change with time too, so it shows no cause."""

    date: date
    before: Group | None
    after: Group | None
    change: float | None
    """In cost a session, as a fraction of that before."""
    observational: Literal[True] = True


_CALLS = """
create table calls (
    session bigint, project text, model text, harness text, day date,
    input bigint, cache_read bigint, cache_write bigint, output bigint, cost double, unpriced boolean
)"""
_GROUPS = """
select coalesce((%s)::text, $unknown) as name, count(distinct session) as sessions, count(*),
    {input: sum(input), cache_read: sum(cache_read), cache_write: sum(cache_write), output: sum(output)},
    sum(cost) as total, total / sessions, count_if(unpriced)
from calls group by name order by %s, name"""
"""Takes what to group by and what to sort by, and gives the fields of a `Group` in order."""
_BATCH = 20_000


class Spending:
    """The breakdown and the groups of many conversations, in one unit of cost."""

    def __init__(
        self, counter: TokenCounter, meter: Meter | None, by: list[Grouping], day: date | None
    ) -> None:
        self.tally = Tally(counter, meter)
        self.audit = Audit()
        self.sessions: set[int] = set()
        self.has_undated_calls = False
        self._by, self._day, self._in_dollars = by, day, meter is not None and meter.unit == "usd"
        self._batch: list[tuple[object, ...]] = []

    def add(self, logged: Logged) -> None:
        session = hash(logged.trajectory.session_id or len(self.sessions))
        bills = self.tally.add(logged.trajectory, partial(self.audit.add, logged))
        for call, bill in zip(logged.trajectory.calls(), bills, strict=True):
            usage = bill.usage
            if not (usage.prompt or usage.output):
                continue
            self.sessions.add(session)
            if self._by or self._day:
                day = _day_of(call.timestamp)
                self.has_undated_calls |= day is None
                names = (logged.project or UNKNOWN, call.model or UNNAMED, logged.trajectory.harness)
                tokens = (usage.input, usage.cache_read, usage.cache_write, usage.output)
                unpriced = self._in_dollars and call.cost_usd is None
                self._batch.append((session, *names, day, *tokens, bill.cost, unpriced))
        if len(self._batch) >= _BATCH:
            self._store_batch()

    def groups(self) -> dict[Grouping, tuple[Group, ...]]:
        """Weeks, named by their Monday, in order; the others by falling cost."""
        weeks = ("date_trunc('week', day)::date", "name")
        return {by: self._grouped(*weeks) if by == "week" else self._grouped(by) for by in self._by}

    def change(self) -> Change | None:
        if self._day is None:
            return None
        side = f"case when day < '{self._day}' then 'before' when day is not null then 'after' end"
        sides = {group.name: group for group in self._grouped(side)}
        before, after = sides.get("before"), sides.get("after")
        change = None
        if before and after and before.cost and not (before.unpriced_calls or after.unpriced_calls):
            change = after.cost_per_session / before.cost_per_session - 1
        return Change(date=self._day, before=before, after=after, change=change)

    def _grouped(self, key: str, order: str = "total desc") -> tuple[Group, ...]:
        self._store_batch()
        rows = self._database.execute(_GROUPS % (key, order), {"unknown": UNKNOWN}).fetchall()
        return tuple(Group(**dict(zip(Group.model_fields, row, strict=True))) for row in rows)

    def _store_batch(self) -> None:
        import pandas as pd

        if self._batch:
            self._database.append("calls", pd.DataFrame(self._batch))
            self._batch = []

    @cached_property
    def _database(self) -> "DuckDBPyConnection":
        import duckdb

        # One thread adds in one order, so that the same logs always give the same digits.
        return duckdb.connect(config={"threads": 1}).execute(_CALLS)


def _day_of(time: str | None) -> date | None:
    """In UTC."""
    try:
        moment = datetime.fromisoformat(time or "")
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError):
        return None
