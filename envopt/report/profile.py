"""`profile`: a user's logs as a terminal summary and an HTML page."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from envopt.analysis import profile as analysis
from envopt.analysis.avoidable import Avoidable
from envopt.analysis.breakdown import CATEGORIES
from envopt.analysis.groups import Change, Group
from envopt.analysis.profile import Profile
from envopt.core.display import counted, shorten
from envopt.core.errors import BadInput
from envopt.core.files import write_atomically
from envopt.core.frames import frame_of
from envopt.core.values import CostUnit
from envopt.report.charts import bars_chart
from envopt.report.content import masked
from envopt.report.costs import CARRIED_NOTE, carried_tables, cost_columns, waste_table
from envopt.report.document import (
    Block,
    Bullets,
    Chart,
    Column,
    Document,
    Fold,
    Prose,
    Section,
    Table,
    Text,
    Tile,
)
from envopt.report.figures import UNKNOWN, money, percent, whole
from envopt.report.redaction import redacted
from envopt.report.text import terminal

_NAMED = 8
_FIXES = 3
_TOKENS_NOTE = (
    "What the model writes is billed as output, and again as input to its next call. "
    "So a category can hold more tokens than were written."
)
_CARRIED_NOTE = f"{CARRIED_NOTE} So these include history, and one result can stand in each table."


def profile(
    logs: str | Path | Iterable[str | Path] | None = None,
    *,
    by: str | Sequence[str] = (),
    split_at: str | date | None = None,
    price: Iterable[str] = (),
    model: str | None = None,
    out: str | Path | None = None,
    redact: bool = False,
) -> Profile:
    """Break down the cost in files and folders of logs; by default, in those of the agents on this machine.

    `by` takes any of project, model, week and harness. `model` stands in where a log names none.
    `out` is the HTML page to write, or a folder for it. `redact` leaves only figures and public names.
    """
    path = _page_path(Path(out).expanduser()) if out else None
    found = analysis.profile(logs, by=by, split_at=split_at, price=price, model=model)
    result: Profile = redacted(found) if redact else masked(found)
    if path is None:
        return result
    from envopt.report.page import page

    try:
        write_atomically(path, page(_document(result, is_page=True)).encode(errors="replace"))
    except OSError as error:
        raise BadInput(f"cannot write {path} ({error.strerror}): choose another place with --out") from error
    return result.model_copy(update={"page": path.name if redact else str(path)})


def _page_path(out: Path) -> Path:
    if out.is_dir() or not out.suffix:
        return out / "profile.html"
    if out.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"--out writes an HTML page: name a folder or a .html file, not {out}")
    return out


def profile_text(profile: Profile) -> str:
    return terminal(_document(profile))


def _document(profile: Profile, is_page: bool = False) -> Document:
    unit = profile.cost_unit
    sections = [Section("Where it went", _categories(profile))] if profile.model_calls else []
    if carried := carried_tables(profile, _NAMED):
        sections.append(Section("What was read", [Text(_CARRIED_NOTE), *carried]))
    if profile.waste:
        sections.append(Section("Waste", [waste_table(profile)]))
    sections += [
        Section(f"By {name}", [_groups(name, groups, unit)]) for name, groups in profile.groups.items()
    ]
    if profile.before_after:
        sections.append(_change(profile.before_after, unit))
    notes = [
        note.message
        + (f" ({note.count:,} times)" if note.count > 1 else "")
        + "".join(f": {f}" for f in note.files[:1])
        for note in profile.notes
    ]
    if notes:
        sections.append(Section("Notes", [Bullets(notes)]))
    if profile.model_calls:  # A page is read from its top, and a terminal from its end.
        sections.insert(0 if is_page else len(sections), Section("What to fix first", _fixes(profile)))
    return Document("Profile", _headline(profile), _lead(profile), tiles=_tiles(profile), sections=sections)


def _tiles(profile: Profile) -> list[Tile]:
    if not profile.sessions:
        return []
    unit, tokens = profile.cost_unit, profile.tokens
    read = tokens.input + tokens.cache_read + tokens.cache_write
    average = "at least, on average" if unit == "usd" and profile.cost_usd is None else "on average"
    tiles = [
        Tile("A session", money(profile.cost / profile.sessions, unit), average),
        Tile("From the cache", percent(tokens.cache_read / read if read else None), "of the tokens read"),
    ]
    return tiles + [
        Tile("Largest avoidable cost", money(a.cost, unit), a.title) for a in profile.avoidable[:1]
    ]


def _fixes(profile: Profile) -> list[Block]:
    if not profile.avoidable:
        return [Text("Nothing: these logs show none of the avoidable costs that envopt looks for.")]
    caution = Text("Each figure is the most that its fix could save, and two may overlap.", aside=True)
    fixes = [_fix(rank, one, profile.cost_unit) for rank, one in enumerate(profile.avoidable, 1)]
    first, rest = ([block for fix in part for block in fix] for part in (fixes[:_FIXES], fixes[_FIXES:]))
    return [caution, *first, *([Fold("Smaller ones", rest)] if rest else [])]


def _fix(rank: int, one: Avoidable, unit: CostUnit) -> list[Block]:
    dearest = "; ".join(f"{shorten(row.name, 70)} ({money(row.cost, unit)})" for row in one.examples)
    return [
        Text(f"{rank}. {money(one.cost, unit)}, {percent(one.share)} of the cost. {one.title}."),
        Bullets(
            [f"{counted(one.calls, 'call')}. Most of all: {dearest}."] * bool(dearest)
            + [Prose(f"Fix: {one.fix}")]
        ),
    ]


def _headline(profile: Profile) -> str:
    work = f"{counted(profile.sessions, 'session')} and {counted(profile.model_calls, 'model call')}"
    if profile.estimated:
        cost = money(profile.cost, "reference")
        return f"Estimated from the text, as these logs hold no usage: reference cost {cost} for {work}."
    if profile.cost_usd is not None:
        return f"{money(profile.cost_usd)} at API prices for {work}."
    if profile.cost_unit == "usd":
        return f"At least {money(profile.cost)} at API prices for {work}. The notes say what is missing."
    return f"The price of {work} is unknown (see the notes), so their tokens are weighed as reference cost."


def _lead(profile: Profile) -> list[Block]:
    tokens = profile.tokens
    lines = [
        f"Tokens: {tokens.input:,} input, {tokens.cache_read:,} cache read, "
        f"{tokens.cache_write:,} cache write, {tokens.output:,} output.",
        f"A layer could touch {percent(profile.touchable.share)} of the cost: "
        "the calls that search and read, with their results. That is no forecast of a saving.",
    ]
    if places := profile.places:
        more = f" and {len(places) - 3:,} more" if len(places) > 3 else ""
        lines.append(f"Read {counted(profile.logs, 'log')} in {', '.join(places[:3])}{more}.")
    if profile.unmetered:
        sessions, cost = (
            counted(profile.unmetered.trajectories, "session"),
            money(profile.unmetered.cost, "reference"),
        )
        lines.append(f"Left out, for lack of usage: {sessions}, estimated at reference cost {cost}.")
    return [Bullets(lines)] if profile.model_calls else []


def _categories(profile: Profile) -> list[Block]:
    named: list[Column] = [("Category", "name", CATEGORIES.__getitem__), ("Tokens", "tokens", whole)]
    costs = {"Cost": [part.cost for part in profile.categories.values()]}
    chart = Chart(
        "Cost by category.", partial(bars_chart, list(CATEGORIES.values()), costs, profile.cost_unit)
    )
    table = Table.of(profile.to_frame(), *named, *cost_columns(profile.cost_unit))
    tokens = sum(part.tokens for part in profile.categories.values())
    total = ("Total", whole(tokens), money(profile.cost, profile.cost_unit), "")
    return [chart, replace(table, rows=[*table.rows, total]), Text(_TOKENS_NOTE, aside=True)]


def _groups(title: str, groups: Sequence[Group], unit: CostUnit) -> Table:
    frame = frame_of(Group, groups)
    frame["tokens"] = frame.filter(like="tokens.").sum(axis="columns")
    for column in ("cost", "cost_per_session"):
        written = frame[column].map(partial(money, unit=unit)).astype(str)
        written = written.mask(frame.unpriced_calls > 0, "at least " + written)
        frame[column] = written.mask(frame.unpriced_calls == frame.model_calls, UNKNOWN)
    return Table.of(
        frame,
        (title.capitalize(), "name", str),
        ("Sessions", "sessions", whole),
        ("Model calls", "model_calls", whole),
        ("Tokens", "tokens", whole),
        ("Cost", "cost", str),
        ("A session", "cost_per_session", str),
    )


def _change(change: Change, unit: CostUnit) -> Section:
    sides = [side for side in (change.before, change.after) if side]
    said = "The two sides cannot be compared: each needs calls with a time and a price."
    if change.change is not None:
        said = (
            f"Cost a session changed by {change.change:+.1%}. The work differed too, so this shows no cause."
        )
    return Section(
        f"Before {change.date} and from then on (observational)", [_groups("Period", sides, unit), Text(said)]
    )
