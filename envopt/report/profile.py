"""The terminal summary of `profile`."""

from collections.abc import Sequence

from envopt.analysis.breakdown import CATEGORIES
from envopt.analysis.groups import Change, Group
from envopt.analysis.profile import Profile
from envopt.core.display import counted
from envopt.core.values import CostUnit
from envopt.report.costs import CARRIED_NOTE, carried_table, waste_table
from envopt.report.document import Block, Bullets, Document, Section, Table, Text
from envopt.report.figures import UNKNOWN, money, percent
from envopt.report.text import terminal

_NAMED = 8


def profile_text(profile: Profile) -> str:
    unit = profile.cost_unit
    sections = [Section("Where it went", _categories(profile))] if profile.model_calls else []
    lists = {"File": profile.files, "Command": profile.commands, "Tool": profile.tools}
    carried = [carried_table(title, rows[:_NAMED], unit) for title, rows in lists.items() if rows]
    if carried:
        sections.append(Section("What was read", [Text(CARRIED_NOTE), *carried]))
    if profile.waste:
        sections.append(Section("Waste", [waste_table(profile.waste, unit)]))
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
    rows = [
        (CATEGORIES[name], f"{part.tokens:,}", money(part.cost, profile.cost_unit), percent(part.share))
        for name, part in profile.categories.items()
    ]
    return [Table(("Category", "Tokens", "Cost", "Share"), rows)]


def _groups(title: str, groups: Sequence[Group], unit: CostUnit) -> Table:
    def known(cost: float, group: Group) -> str:
        if group.unpriced_calls == group.model_calls:
            return UNKNOWN
        return ("at least " if group.unpriced_calls else "") + money(cost, unit)

    rows = [
        (
            group.name,
            f"{group.sessions:,}",
            f"{group.model_calls:,}",
            f"{sum(dict(group.tokens).values()):,}",
            known(group.cost, group),
            known(group.cost_per_session, group),
        )
        for group in groups
    ]
    return Table((title.capitalize(), "Sessions", "Model calls", "Tokens", "Cost", "A session"), rows)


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
