"""The breakdown of what a user has already spent, from the logs that their agents left."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from envopt.analysis.avoidable import Avoidable
from envopt.analysis.breakdown import Breakdown, Shares
from envopt.analysis.groups import Change, Group, Grouping, Spending, Tokens
from envopt.analysis.meter import Meter
from envopt.budget.prices import Prices, Rates
from envopt.core.display import plain
from envopt.core.errors import BadInput
from envopt.core.frames import frame_of
from envopt.core.values import Usage
from envopt.trajectory.logs.places import usual_logs
from envopt.trajectory.logs.read import Logs, Note
from envopt.trajectory.logs.reader import NOT_BILLED, Logged
from envopt.trajectory.model import Turn
from envopt.trajectory.tokens import ESTIMATE, TokenCounter, token_counter

if TYPE_CHECKING:
    from pandas import DataFrame

_LARGE_BYTES = 50_000_000
"""Counting tokens would take most of the time on larger logs. There, providers' totals are shared out by the
length of text, and logs without usage get the estimate."""
_BY_LENGTH = TokenCounter("length", lambda text: (len(text) + 2) // 3)

# Claude's prices in proportion, to share out a total that Claude Code priced and we cannot.
_CLAUDE_SHAPE = Rates(input=1, output=5, cache_read=0.1, cache_write=1.25, cache_write_1h=2)


class Profile(Shares):
    estimated: bool
    """True when no log holds usage: tokens are then counted from the text, and priced at reference cost."""
    tokens: Tokens
    cost_usd: float | None
    """None unless every call has usage and a price."""
    logs: int
    sessions: int
    groups: dict[Grouping, tuple[Group, ...]]
    before_after: Change | None
    unmetered: Breakdown | None
    """Sessions without usage, when others have it. They are estimated, and are no part of the rest."""
    notes: tuple[Note, ...]
    avoidable: tuple[Avoidable, ...] = ()
    """The largest first."""
    places: tuple[str, ...] = ()
    """Where the logs were found, if none were named."""
    redacted: bool = False
    page: str | None = None
    """Where `out` put the HTML page."""

    def to_frame(self, table: str = "categories") -> "DataFrame":
        """The `categories`, `files`, `commands`, `tools`, `waste` or `avoidable`, or a grouping of `by`."""
        if table == "avoidable":
            return frame_of(Avoidable, self.avoidable)
        if table in get_args(Grouping):
            if table not in self.groups:
                raise BadInput(f"this profile is not grouped by {table}: make it with by={table!r}")
            return frame_of(Group, self.groups[table])
        return super().to_frame(table)


def profile(
    logs: str | Path | Iterable[str | Path] | None = None,
    *,
    by: str | Sequence[str] = (),
    split_at: str | date | None = None,
    price: Iterable[str] = (),
    model: str | None = None,
) -> Profile:
    """Read files and folders of logs, holding one conversation at a time.

    `by` takes any of project, model, week and harness. `model` stands in where a log names none.
    """
    groupings = _groupings([by] if isinstance(by, str) else by)
    day = _date(split_at)
    usual = usual_logs() if logs is None else []
    paths = [logs] if isinstance(logs, str | Path) else [*usual, *(logs or ())]
    if run := next((path for path in paths if Path(path, "run.db").is_file()), None):
        raise BadInput(f"{run} is a run, not an agent's logs: `envopt report {run}` breaks its cost down")
    source = Logs(paths)
    is_large = sum(path.stat().st_size for path in source.files) > _LARGE_BYTES
    counter = token_counter(ESTIMATE if is_large else None)
    pricing = Pricing(source, Prices(price), model)
    sharing = _BY_LENGTH if is_large else counter
    dollars, weighed = (Spending(sharing, meter, groupings, day) for meter in (pricing.meter, Meter(None)))
    estimated = Spending(counter, None, groupings, day)
    for logged in source:
        if not logged.metered:
            estimated.add(logged)
            continue
        pricing.settle(logged)
        dollars.add(logged)
        if not pricing.any_priced:
            weighed.add(logged)
    spending = dollars if pricing.any_priced else weighed
    if estimated.sessions and not (pricing.any_priced or weighed.sessions):
        spending = estimated
    if day and spending.has_undated_calls:
        source.note("calls without a time are on neither side of the date")
    places = tuple(plain(str(path)) for path in usual)
    return _profile(source, spending, pricing, estimated).model_copy(update={"places": places})


def _groupings(names: Sequence[str]) -> list[Grouping]:
    known: dict[str, Grouping] = {name: name for name in get_args(Grouping)}
    if unknown := [name for name in names if name not in known]:
        raise BadInput(f"cannot group by {unknown[0]!r}: use {', '.join(known)}")
    return [known[name] for name in dict.fromkeys(names)]


def _date(value: str | date | None) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    try:
        return date.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        raise BadInput(f"{value!r} is not a date: write it as YYYY-MM-DD") from None


class Pricing:
    """The user's price comes first, then the cost that the log records, then the listed price."""

    def __init__(self, source: Logs, prices: Prices, model: str | None) -> None:
        self.meter = Meter(prices)
        self.any_priced = False
        self.complete = True
        self._source, self._listed, self._model = source, Meter(Prices()), model

    def settle(self, logged: Logged) -> None:
        for call in logged.trajectory.calls():
            call.model = call.model or self._model
            if call.usage is None:
                self._source.note("gap: a call was logged without its usage, and is not counted")
                self.complete = False
            elif call.usage.prompt or call.usage.output:
                self._price(call, call.usage, logged.trajectory.session_id)
            elif call.usage is not NOT_BILLED:
                self._source.note("a call's usage is zero or unreadable, and adds nothing")

    def _price(self, call: Turn, usage: Usage, session: str | None) -> None:
        if call.cost_usd is not None and self.meter.rates(call) != self._listed.rates(call):
            call.cost_usd = None
        call.cost_usd = self.meter.cost(call)
        if call.cost_usd is None and (stated := self._source.stated_price(session, call.model)):
            call.cost_usd = stated[1] * _CLAUDE_SHAPE.cost(usage) / (_CLAUDE_SHAPE.cost(stated[0]) or 1)
            self._source.note(f"{call.model} has no listed price, so Claude Code's own figure is used")
        if call.cost_usd is not None:
            self.any_priced = True
            return
        self.complete = False
        if call.model:
            self._source.note(f"gap: {call.model} has no known price; add --price {call.model}=IN,OUT")
        else:
            self._source.note("gap: the log names no model, so its calls have no price; add --model NAME")


def _profile(source: Logs, spending: Spending, pricing: Pricing, estimated: Spending) -> Profile:
    breakdown = spending.tally.breakdown()
    beside = spending is not estimated and bool(estimated.sessions)
    return Profile(
        **{name: getattr(breakdown, name) for name in Shares.model_fields if name != "unpriced_models"},
        estimated=spending is estimated,
        tokens=Tokens(**breakdown.usage.model_dump(include=set(Tokens.model_fields))),
        cost_usd=breakdown.cost if pricing.any_priced and pricing.complete else None,
        logs=source.files_read,
        sessions=len(spending.sessions),
        groups=spending.groups(),
        before_after=spending.change(),
        unpriced_models=tuple(sorted(pricing.meter.unpriced)),
        unmetered=estimated.tally.breakdown() if beside else None,
        notes=tuple(source.notes),
        avoidable=spending.audit.avoidable(breakdown.cost),
    )
