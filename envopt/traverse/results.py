"""The episodes of `traverse`, and how each variant compares with its baseline in each environment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from pydantic import Field

from envopt.analysis.intervals import Interval, change_interval, saving_interval
from envopt.budget.ledger import Ledger
from envopt.core.frames import frame_of
from envopt.core.grouping import group_by
from envopt.core.values import CostUnit, Json, Status, Value
from envopt.store.run import Run

if TYPE_CHECKING:
    from pandas import DataFrame


class Episode(Value):
    """One variant in one game, finished."""

    id: str
    environment: str
    game: str = ""
    variant: str
    repeat: int = 0
    against: str | None = None
    """The variant that it is compared with."""
    reference: bool = False
    """Its variant is this environment's own, which the general ones are measured against."""
    status: Status
    ending: str
    """terminal, stuck, actions, time, cost, crashes, budget, outage, fault or unplayable."""
    detail: str = ""
    solved: bool = False
    score: float = 0.0
    metric: str
    best_score: float
    details: Json = Field(default_factory=dict)
    """The environment's own figures."""
    actions: int = 0
    resets: int = 0
    """The actions that the controller took."""
    replayed: int = 0
    """The actions from before a `resume`. Their cost is counted, but `trajectory` starts after them."""
    transitions: tuple[str, ...] = ()
    """Why each message was sent: begin, resume, continue, remind, reset, recover or restart."""
    cost: float = 0.0
    cost_unit: CostUnit
    cost_tokens: float | None = None
    curve: tuple[tuple[float, float], ...] = ()
    """The cost so far and the new score, whenever the score changed."""
    seconds: float = 0.0
    agent_files: str = ""
    """The hash of the client and the variant's prompts."""
    trajectory: str | None = None
    action_log: str | None = None
    """Blobs: the ATIF trajectory, and the accepted actions as JSON lines."""

    @property
    def counts(self) -> bool:
        return self.status in ("done", "limit")

    def score_at(self, cap: float) -> float:
        """What it would have scored had it been stopped at this cost."""
        return next((score for cost, score in reversed(self.curve) if cost <= cap), 0.0)


Pair = tuple[Episode, Episode]


class Summary(Value):
    """One variant in one environment: means over the episodes that count."""

    environment: str
    variant: str
    metric: str
    episodes: int
    solved: float
    score: float
    actions: float
    cost: float


class Difference(Value):
    baseline: float
    variant: float
    change: float
    interval: Interval


class EqualSpend(Difference):
    """The dearer side's episodes are cut at `cap`, where its mean cost falls to the other's, `spend`."""

    spend: float
    cap: float | None
    """None when both sides cost the same."""


class Contrast(Value):
    environment: str
    variant: str
    baseline: str
    metric: str
    pairs: int
    dropped: int
    """Pairs that an outage or the run's budget left incomplete."""
    score: Difference
    worse: bool
    """The whole interval is below zero."""
    cost_change: float | None
    """As a share of the baseline's cost."""
    cost_interval: Interval | None
    equal_spend: EqualSpend
    gap_closed: float | None
    """The share of the reference variant's lead over the baseline, where it has one."""


class TraverseResult(Value):
    run: str
    agent: str
    estimated: bool
    cost_unit: CostUnit
    spent_usd: float
    unsettled_usd: float
    stop_reason: str
    """`done`; or `budget`, `errors` or `unfinished`, after which `resume` plays the rest."""
    planned: int
    episodes: list[Episode]
    summaries: list[Summary]
    comparisons: list[Contrast]
    worse: dict[str, list[str]]
    """For each compared variant, the environments where it is shown to be worse."""

    def to_frame(self) -> "DataFrame":
        """A row for each episode."""
        return frame_of(Episode, self.episodes)


def read_traverse(run: Run, redact: Callable[[Episode], Episode] | None = None) -> TraverseResult:
    """What a run has recorded so far, in the order of its plan."""
    plan, records = run.get("run", "plan") or [], run.all("episode")
    episodes = [Episode(**records[id]) for id in plan if id in records]
    episodes = list(map(redact, episodes)) if redact else episodes
    comparisons = contrast_episodes(episodes)
    statuses = {episode.status for episode in episodes}
    whole = bool(plan) and len(episodes) == len(plan)
    finished = ("errors" if "error" in statuses else "done") if whole else "unfinished"
    totals = Ledger(run).totals("")
    return TraverseResult(
        run=str(run.path),
        agent=run.config["agent"],
        estimated=run.config["cost_unit"] != "usd",
        cost_unit=run.config["cost_unit"],
        spent_usd=totals.spent_usd,
        unsettled_usd=totals.unsettled_usd,
        stop_reason="budget" if "budget" in statuses else finished,
        planned=len(plan),
        episodes=episodes,
        summaries=summarize_episodes(episodes),
        comparisons=comparisons,
        worse={
            variant: [c.environment for c in comparisons if c.variant == variant and c.worse]
            for variant in dict.fromkeys(c.variant for c in comparisons)
        },
    )


def summarize_episodes(episodes: Iterable[Episode]) -> list[Summary]:
    arms = group_by((e for e in episodes if e.counts), lambda e: (e.environment, e.variant)).values()
    return [
        Summary(
            environment=arm[0].environment,
            variant=arm[0].variant,
            metric=arm[0].metric,
            episodes=len(arm),
            solved=fmean(e.solved for e in arm),
            score=fmean(e.score for e in arm),
            actions=fmean(e.actions for e in arm),
            cost=fmean(e.cost for e in arm),
        )
        for arm in arms
    ]


def contrast_episodes(episodes: Iterable[Episode]) -> list[Contrast]:
    """Compare each variant with its baseline, paired by game and repeat."""
    contrasts = []
    for played in group_by(episodes, lambda e: e.environment).values():
        arms = group_by(played, lambda e: e.variant)
        reference = [e for e in played if e.reference]
        for arm in arms.values():
            before = arms.get(arm[0].against or "", [])
            if pairs := _pair(before, arm):
                tried = len({(e.game, e.repeat) for e in before + arm})
                contrasts.append(_contrast(pairs, tried - len(pairs), reference))
    return contrasts


def spend_curve(episodes: Sequence[Episode]) -> list[tuple[float, float]]:
    """Mean cost and mean score, as a cap on each episode rises from nothing until it cuts none."""
    caps = {0.0, *(e.cost for e in episodes), *(cost for e in episodes for cost, _ in e.curve)}
    return [
        (fmean(min(e.cost, cap) for e in episodes), fmean(e.score_at(cap) for e in episodes))
        for cap in sorted(caps)
    ]


def _pair(before: Iterable[Episode], after: Iterable[Episode]) -> list[Pair]:
    first = {(e.game, e.repeat): e for e in before if e.counts}
    return [(first[e.game, e.repeat], e) for e in after if e.counts and (e.game, e.repeat) in first]


def _contrast(pairs: list[Pair], dropped: int, reference: list[Episode]) -> Contrast:
    first, other = pairs[0]
    score = _difference(pairs, [(a.score, b.score) for a, b in pairs])
    before, after = ([sum(pairs[i][side].cost for i in group) for group in _groups(pairs)] for side in (0, 1))
    low, high = saving_interval(before, after) if sum(before) else (0.0, 0.0)
    return Contrast(
        environment=first.environment,
        variant=other.variant,
        baseline=first.variant,
        metric=first.metric,
        pairs=len(pairs),
        dropped=dropped,
        score=score,
        worse=score.interval[1] < 0,
        cost_change=sum(after) / sum(before) - 1 if sum(before) else None,
        cost_interval=(-high, -low) if sum(before) and len(before) > 1 else None,
        equal_spend=_equal_spend(pairs),
        gap_closed=None if other.reference else _gap_closed(pairs, reference),
    )


def _groups(pairs: Sequence[Pair]) -> list[list[int]]:
    """Positions of the independent samples: by game if there are several, otherwise by repeat."""
    by_game = defaultdict(list)
    for position, (episode, _) in enumerate(pairs):
        by_game[episode.game].append(position)
    return list(by_game.values()) if len(by_game) > 1 else [[position] for position in range(len(pairs))]


def _difference(pairs: Sequence[Pair], scores: Sequence[tuple[float, float]]) -> Difference:
    changes = [after - before for before, after in scores]
    span = max(pairs[0][0].best_score, *map(abs, changes))
    low, high = change_interval([[changes[i] / span for i in group] for group in _groups(pairs)])
    return Difference(
        baseline=fmean(before for before, _ in scores),
        variant=fmean(after for _, after in scores),
        change=fmean(changes),
        interval=(low * span, high * span),
    )


def _equal_spend(pairs: Sequence[Pair]) -> EqualSpend:
    costs = [[pair[side].cost for pair in pairs] for side in (0, 1)]
    total = min(map(sum, costs))
    before, after = (_cap_for(side, total) for side in costs)
    scores = [
        (a.score if before is None else a.score_at(before), b.score if after is None else b.score_at(after))
        for a, b in pairs
    ]
    cap = after if before is None else before
    return EqualSpend(**dict(_difference(pairs, scores)), spend=total / len(pairs), cap=cap)


def _cap_for(costs: Sequence[float], total: float) -> float | None:
    """The cap on each episode under which these would cost `total` together, if they need one."""
    if sum(costs) <= total * (1 + 1e-9):
        return None
    for position, cost in enumerate(sorted(costs)):
        if cost * (len(costs) - position) >= total:
            break
        total -= cost
    return total / (len(costs) - position)


def _gap_closed(pairs: Sequence[Pair], reference: Iterable[Episode]) -> float | None:
    best = {(e.game, e.repeat): e.score for e in reference if e.counts}
    complete = [(a.score, b.score, best[a.game, a.repeat]) for a, b in pairs if (a.game, a.repeat) in best]
    gap = sum(goal - before for before, _, goal in complete)
    return sum(after - before for before, after, _ in complete) / gap if gap > 1e-9 else None
