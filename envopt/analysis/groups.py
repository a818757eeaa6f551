"""Logged spending by project, model, week and harness, and on either side of a date."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from envopt.analysis.breakdown import Tally
from envopt.analysis.charges import Bill
from envopt.analysis.meter import UNNAMED, Meter
from envopt.core.values import Value
from envopt.trajectory.logs.reader import Logged
from envopt.trajectory.model import Turn
from envopt.trajectory.tokens import TokenCounter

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


@dataclass
class _Spending:
    sessions: set[object] = field(default_factory=set)
    tokens: Counter[str] = field(default_factory=Counter)
    cost: float = 0.0
    calls: int = 0
    unpriced: int = 0

    def add(self, session: object, bill: Bill, *, priced: bool) -> None:
        self.sessions.add(session)
        for bucket in _BUCKETS:
            self.tokens[bucket] += getattr(bill.usage, bucket)
        self.cost += bill.cost
        self.calls += 1
        self.unpriced += not priced

    def group(self, name: str) -> Group:
        return Group(
            name=name,
            sessions=len(self.sessions),
            model_calls=self.calls,
            tokens=Tokens(**self.tokens),
            cost=self.cost,
            cost_per_session=self.cost / len(self.sessions),
            unpriced_calls=self.unpriced,
        )


_BUCKETS = tuple(Tokens.model_fields)


class Books:
    """The breakdown and the groups, in one unit of cost."""

    def __init__(
        self, counter: TokenCounter, meter: Meter | None, by: list[Grouping], day: date | None
    ) -> None:
        self.tally = Tally(counter, meter)
        self.sessions: set[object] = set()
        self.sums: dict[str, dict[str, _Spending]] = defaultdict(lambda: defaultdict(_Spending))
        self._by, self._day, self._in_dollars = by, day, meter is not None and meter.unit == "usd"

    def add(self, logged: Logged) -> None:
        session = logged.trajectory.session_id or len(self.sessions)
        bills = self.tally.add(logged.trajectory)
        if any(bill.usage.prompt or bill.usage.output for bill in bills):
            self.sessions.add(session)
        if not (self._by or self._day):
            return
        for call, bill in zip(logged.trajectory.calls(), bills, strict=True):
            if bill.usage.prompt or bill.usage.output:
                priced = call.cost_usd is not None or not self._in_dollars
                for grouping, name in self._names(logged, call).items():
                    self.sums[grouping][name].add(session, bill, priced=priced)

    def _names(self, logged: Logged, call: Turn) -> dict[str, str]:
        day = _day_of(call.timestamp)
        names = {
            "project": logged.project or UNKNOWN,
            "model": call.model or UNNAMED,
            "harness": logged.trajectory.harness,
            "week": str(day - timedelta(days=day.weekday())) if day else UNKNOWN,
        }
        chosen: dict[str, str] = {grouping: names[grouping] for grouping in self._by}
        if self._day:
            chosen["date"] = UNKNOWN if day is None else "before" if day < self._day else "after"
        return chosen

    def groups(self) -> dict[Grouping, tuple[Group, ...]]:
        """Weeks, named by their Monday, in order; the others dearest first."""
        return {
            grouping: tuple(
                sorted(
                    (spending.group(name) for name, spending in self.sums[grouping].items()),
                    key=lambda group: (0 if grouping == "week" else -group.cost, group.name),
                )
            )
            for grouping in self._by
        }

    def change(self) -> Change | None:
        if self._day is None:
            return None
        sides = {name: spending.group(name) for name, spending in self.sums["date"].items()}
        before, after = sides.get("before"), sides.get("after")
        change = None
        if before and after and before.cost and not (before.unpriced_calls or after.unpriced_calls):
            change = after.cost_per_session / before.cost_per_session - 1
        return Change(date=self._day, before=before, after=after, change=change)


def _day_of(time: str | None) -> date | None:
    """In UTC."""
    try:
        moment = datetime.fromisoformat(time or "")
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError):
        return None
