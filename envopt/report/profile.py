"""The terminal summary of `profile`."""

from collections.abc import Sequence
from functools import partial

from envopt.analysis.breakdown import CATEGORIES
from envopt.analysis.groups import Change, Group
from envopt.analysis.profile import Profile
from envopt.core.display import counted
from envopt.core.frames import frame_of
from envopt.core.values import CostUnit
from envopt.report.costs import CARRIED_NOTE, carried_tables, cost_columns, waste_table
from envopt.report.document import Block, Bullets, Column, Document, Section, Table, Text
from envopt.report.figures import UNKNOWN, money, percent, whole
from envopt.report.text import terminal

_NAMED = 8


def profile_text(profile: Profile) -> str:
    unit = profile.cost_unit
    sections = [Section("Where it went", _categories(profile))] if profile.model_calls else []
    if carried := carried_tables(profile, _NAMED):
        sections.append(Section("What was read", [Text(CARRIED_NOTE), *carried]))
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
    return terminal(Document("Profile", _headline(profile), _lead(profile), sections=sections))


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
        "what went on searching and reading. That is no forecast of a saving.",
    ]
    if profile.unmetered:
        sessions, cost = (
            counted(profile.unmetered.trajectories, "session"),
            money(profile.unmetered.cost, "reference"),
        )
        lines.append(f"Left out, for lack of usage: {sessions}, estimated at reference cost {cost}.")
    return [Bullets(lines)] if profile.model_calls else []


def _categories(profile: Profile) -> list[Block]:
    named: list[Column] = [("Category", "name", CATEGORIES.__getitem__), ("Tokens", "tokens", whole)]
    return [Table.of(profile.to_frame(), *named, *cost_columns(profile.cost_unit))]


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
