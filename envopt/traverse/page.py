"""The report on a traverse run."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

from envopt.analysis.breakdown import Breakdown
from envopt.core.display import counted
from envopt.core.values import Value
from envopt.report import charts
from envopt.report.content import Aliases, Content, Report
from envopt.report.costs import TITLE, breakdown_blocks, method_note, redact_breakdown
from envopt.report.document import Block, Bullets, Chart, Document, Explorer, Section, Table, Text, Tile, Tone
from envopt.report.figures import UNITS, UNKNOWN, money
from envopt.report.transcripts import break_down_groups, load, show
from envopt.store.records import Rollout
from envopt.store.run import Run
from envopt.traverse.results import Contrast, Episode, Summary, TraverseResult, read_traverse, spend_curve
from envopt.traverse.text import caveats, comparison_table, summary_table, verdicts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = (
    *("environment", "game", "variant", "repeat", "status", "ending", "solved", "score", "metric"),
    *("actions", "resets", "cost", "cost_unit", "cost_tokens", "seconds"),
)
METRICS = {
    "RHAE70": "RHAE70 is relative human action efficiency, from 0 to 100. An unsolved maze scores 0, and one "
    "solved within 70% of its reference number of steps scores 100. Beyond that the score falls with the "
    "square of the steps: twice as many score 25.",
    "RHAE": "RHAE is relative human action efficiency, from 0 to 100. A completed level scores the square of "
    "a human's actions over the agent's, and later levels weigh more.",
}
HOW_TO_READ = (
    "Episodes are paired by game and repeat. At equal spend, the dearer side's episodes are cut at "
    "the cap that brings its mean cost down to the other's, and scored as they then stood. Gap closed "
    "is the share of the reference variant's lead. Intervals are not widened for how many there are."
)


class VariantCosts(Value):
    """Sums over the episodes that count."""

    environment: str
    variant: str
    breakdown: Breakdown


class TraverseReport(Report):
    agent: str
    spent_usd: float
    episodes: list[Episode]
    summaries: list[Summary]
    comparisons: list[Contrast]
    worse: dict[str, list[str]]
    breakdowns: tuple[VariantCosts, ...] = ()


def content(run: Run, name: str, redacted: bool) -> Content:
    alias = Aliases()
    result = read_traverse(run, partial(_redact, alias) if redacted else None)
    result = result.model_copy(update={"run": "RUN" if redacted else name})
    notes: list[str] = []
    breakdowns = _break_down(run, result.episodes, alias if redacted else None, notes)
    if redacted:
        hidden = [episode.model_copy(update={"trajectory": None}) for episode in result.episodes]
        result = result.model_copy(update={"episodes": hidden})
    document = _document(run, result, _costs(breakdowns, result, notes))
    report = TraverseReport(
        pipeline="traverse",
        finished=result.stop_reason != "unfinished",
        redacted=redacted,
        verdict=(document.verdict, *verdicts(result)),
        breakdowns=breakdowns,
        **{key: value for key, value in result if key in TraverseReport.model_fields},
    )
    return Content(report, document, result.to_frame()[list(COLUMNS)])


def _redact(alias: Aliases, episode: Episode) -> Episode:
    names = {
        "environment": alias("environment", episode.environment),
        "game": episode.game and alias("game", episode.game),
        "against": episode.against and alias("variant", episode.against),
        "variant": alias("variant", episode.variant),
    }
    return episode.model_copy(update=names | {"detail": "", "details": {}})


def _break_down(
    run: Run, episodes: Sequence[Episode], alias: Aliases | None, notes: list[str]
) -> tuple[VariantCosts, ...]:
    arms = defaultdict(list)
    for episode in episodes:
        if episode.counts and episode.trajectory:
            arms[episode.environment, episode.variant].append(_as_rollout(episode))
    groups = {key: map(partial(load, run), rollouts) for key, rollouts in arms.items()}
    found = break_down_groups(run, groups, run.config["grid"]["options"]["price"], notes)
    return tuple(
        VariantCosts(
            environment=environment, variant=variant, breakdown=redact_breakdown(one, alias) if alias else one
        )
        for (environment, variant), one in found.items()
    )


def _costs(breakdowns: Sequence[VariantCosts], result: TraverseResult, notes: list[str]) -> list[Block]:
    if not breakdowns:
        return []
    blocks: list[Block] = [method_note(breakdowns[0].breakdown, notes)]
    for environment in dict.fromkeys(one.environment for one in breakdowns):
        arms = {one.variant: one.breakdown for one in breakdowns if one.environment == environment}
        name = "estimated cost" if result.estimated else "cost"
        blocks += [Text(f"In {environment}:"), *breakdown_blocks(arms, name, "episode")]
    return blocks


def _document(run: Run, result: TraverseResult, costs: list[Block]) -> Document:
    counting = [episode for episode in result.episodes if episode.counts]
    solved = sum(episode.solved for episode in counting)
    headline, *lead = conclusions(result)
    metrics = [
        Text(text, aside=True) for name, text in METRICS.items() if name in {e.metric for e in counting}
    ]
    sections = [Section("Scores", [summary_table(result), *metrics])] if counting else []
    if result.comparisons:
        sections.append(Section("Comparisons", [comparison_table(result), Text(HOW_TO_READ, aside=True)]))
    sections += [Section(TITLE, costs)] if costs else []
    for environment in dict.fromkeys(episode.environment for episode in result.episodes):
        played = [episode for episode in result.episodes if episode.environment == environment]
        sections.append(
            Section(environment, _environment(run, played, len(result.episodes)), in_summary=False)
        )
    cost = money(sum(episode.cost for episode in result.episodes), result.cost_unit)
    return Document(
        title=f"envopt traverse · {result.agent}",
        verdict=headline,
        lead=[Bullets(lead)],
        tone=_headline(result)[1],
        tiles=[
            Tile("Solved", f"{solved} of {len(counting)}", f"{result.planned} planned"),
            Tile("Actions", f"{sum(episode.actions for episode in counting):,}"),
            Tile("Estimated cost" if result.estimated else "Cost", cost, "of all episodes"),
        ],
        sections=sections,
    )


def conclusions(result: TraverseResult) -> list[str]:
    """The verdict in one line, and then all that belongs with it."""
    headline = "The money ran out. " * (result.stop_reason == "budget") + _headline(result)[0]
    return [headline, *verdicts(result), *caveats(result), *[UNITS] * result.estimated]


def _headline(result: TraverseResult) -> tuple[str, Tone]:
    solved = [episode.solved for episode in result.episodes if episode.counts]
    otherwise = f"{sum(solved)} of {counted(len(solved), 'episode')} solved."
    if worse := [contrast for contrast in result.comparisons if contrast.worse]:
        return f"{worse[0].variant} scores worse in {worse[0].environment}.", "bad"
    if better := [contrast for contrast in result.comparisons if contrast.score.interval[0] > 0]:
        return f"{better[0].variant} scores better in {better[0].environment}.", "good"
    return ("No difference in score is proven.", "unsure") if result.comparisons else (otherwise, "plain")


def _environment(run: Run, episodes: Sequence[Episode], among: int) -> list[Block]:
    variants = list(dict.fromkeys(episode.variant for episode in episodes))
    found = {(episode.game, episode.repeat, episode.variant): episode for episode in episodes}
    rows, transcripts = [], []
    for game, repeat in dict.fromkeys((episode.game, episode.repeat) for episode in episodes):
        side_by_side = [found.get((game, repeat, variant)) for variant in variants]
        rows.append((f"{game} repeat {repeat}".strip(), *map(_cell, side_by_side)))
        transcripts.append(
            [show(run, _as_rollout(e, run.config["agent"]), among) if e else None for e in side_by_side]
        )
    shown = transcripts if any(episode.trajectory for episode in episodes) else []
    blocks: list[Block] = [Explorer(Table(("Game", *variants), rows), variants, shown)]
    if counting := [episode for episode in episodes if episode.counts]:
        caption = "Mean score against mean cost, as a cap on each episode's cost rises."
        blocks.insert(0, Chart(caption, partial(charts.svg, partial(_draw_curves, counting))))
    return blocks


def _cell(episode: Episode | None) -> str:
    if episode is None or not episode.counts:
        return episode.status if episode else UNKNOWN
    cost = money(episode.cost, episode.cost_unit)
    return f"{episode.score:.2f} in {counted(episode.actions, 'action')} for {cost}"


def _as_rollout(episode: Episode, agent: str = "") -> Rollout:
    return Rollout(
        **episode.model_dump(include={"id", "repeat", "status", "cost", "cost_unit", "trajectory"}),
        task=episode.game,
        group=episode.game,
        prompt="",
        agent=agent,
        phase="traverse",
        layer=None,
        passed=episode.solved,
        detail=f"ending: {episode.ending} {episode.detail}".strip(),
    )


def _draw_curves(episodes: Sequence[Episode], axes: "Axes") -> None:
    variants = dict.fromkeys(episode.variant for episode in episodes)
    for variant, colour, line in zip(
        variants, cycle(charts.SERIES), cycle(("-", "--", "-.", ":")), strict=False
    ):
        costs, scores = zip(*spend_curve([e for e in episodes if e.variant == variant]), strict=True)
        axes.step(costs, scores, line, where="post", color=colour, linewidth=2, label=charts.label(variant))
        axes.plot(costs[-1:], scores[-1:], "o", color=colour)
    axes.set(xlabel="Mean cost of an episode", ylabel=charts.label(episodes[0].metric), xlim=(0, None))
    axes.legend(loc="upper left")
    charts.cost_ticks(axes.xaxis, episodes[0].cost_unit)
