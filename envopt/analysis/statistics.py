"""Two arms compared task by task. Repeats are averaged first; a task's group is the unit of chance."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple, TypeVar

from pydantic import ValidationInfo, field_validator

from envopt.analysis.intervals import Interval, change_interval, saving_interval, wilcoxon_p
from envopt.core.grouping import group_by
from envopt.core.values import CostUnit, Value
from envopt.store.records import Rollout

MAX_DROPPED = 0.05
"""Above this share of pairs dropped, no saving is claimed."""

MAX_PASS_DROP = 0.02

_ROUNDING = 1e-9


class Outcome(Value):
    """One task in one arm, its repeats averaged."""

    cost: float
    passed: float | None
    """The share of repeats that passed; None without a verdict."""
    rollouts: tuple[str, ...]
    unclear: int = 0


class Pair(Value):
    task: str
    group: str
    baseline: Outcome
    optimized: Outcome


class Arm(Value):
    cost: float | None = None
    """Mean a task; None where no task counts."""
    pass_rate: float | None = None
    """Among the tasks that have a verdict."""
    cost_per_solved: float | None = None
    """Mean cost of the tasks with a verdict, over the pass rate: failures are paid for too."""
    unclear: int = 0
    """Replies that did not pass because nothing could tell whether they were right."""


class BothSolved(Value):
    """The tasks that both arms pass in most repeats, which tells cheaper success from cheaper failure."""

    pairs: int
    baseline_cost: float
    optimized_cost: float
    saving: float | None
    interval: Interval | None


class Comparison(Value):
    """Rates, savings and changes are fractions. What the pairs cannot tell is None."""

    baseline: Arm = Arm()
    optimized: Arm = Arm()
    cost_unit: CostUnit | None = None
    saving: float | None = None
    """1 - optimized / baseline, of the mean costs."""
    interval: Interval | None = None
    """With one group there is no spread to measure, and it is `intervals.ANYTHING`."""
    p_value: float | None = None
    """Two-sided Wilcoxon signed-rank test of the cost differences, one a group."""
    pass_change: float | None = None
    pass_interval: Interval | None = None
    possible_pass_loss: float | None = None
    """The largest fall in pass rate that cannot be ruled out; 0 where even the worst case is a gain."""
    both_solved: BothSolved | None = None
    pairs: int = 0
    """Tasks that count in both arms."""
    groups: int = 0
    dropped: int = 0
    """Pairs of rollouts (a task and a repeat) left out because one side ended in `error` or `budget`."""
    dropped_share: float = 0.0
    unpaired: int = 0
    """Tasks that only one arm was given. They are ignored."""
    cheaper: bool = False
    """The interval is above zero, and few enough pairs were dropped."""
    max_pass_drop: float = MAX_PASS_DROP
    """A measured fall in pass rate beyond this is a loss of answers, even if noise could explain it."""
    proven: bool = False
    """`cheaper` than bare, with some tasks solved and no loss of answers. The probe never proves a saving."""
    control: Arm | None = None
    """The advice alone. None where it was not measured."""
    saving_over_control: float | None = None
    interval_over_control: Interval | None = None
    pass_interval_over_control: Interval | None = None
    dropped_share_over_control: float = 0.0
    proven_over_control: bool = False
    """`proven` against the control, with no loss of answers against bare either."""
    control_left_out: str | None = None
    """Why a control that was asked for is missing."""
    unreliable: str | None = None
    """Why the probe's saving says nothing about this workspace. Summaries then show no percentage."""

    @field_validator("proven")
    @classmethod
    def _needs_answers(cls, proven: bool, info: ValidationInfo) -> bool:
        """A stored result may have been written under a laxer rule."""
        so_far = cls.model_construct(**info.data)
        return proven and not (so_far.loses_answers or so_far.solves_nothing)

    @property
    def loses_answers(self) -> bool:
        return self._falls_from(self.baseline)

    @property
    def loses_answers_to_control(self) -> bool:
        return self.control is not None and self._falls_from(self.control)

    @property
    def solves_nothing(self) -> bool:
        return self.optimized.pass_rate == 0

    def _falls_from(self, arm: Arm) -> bool:
        before, after = arm.pass_rate, self.optimized.pass_rate
        return before is not None and after is not None and before - after > self.max_pass_drop + _ROUNDING


class _Score(NamedTuple):
    """As much of a rollout as statistics need: its prompt and answer would fill memory."""

    id: str
    task: str
    group: str
    repeat: int
    agent: str
    cost: float
    cost_unit: CostUnit
    passed: bool | None
    unclear: bool
    counts: bool


_R = TypeVar("_R", Rollout, _Score)


def compare(
    baseline: Iterable[Rollout],
    other: Iterable[Rollout],
    *,
    control: Iterable[Rollout] | None = None,
    max_pass_drop: float = MAX_PASS_DROP,
    confidence: float = 0.95,
) -> Comparison:
    """The same rollouts always give the same result, in whatever order they come."""
    after = _scores(other)
    found = _compare(_scores(baseline), after, max_pass_drop, confidence)
    if control is None:
        return found
    advised = _compare(_scores(control), after, max_pass_drop, confidence)
    return found.model_copy(
        update={
            "control": advised.baseline,
            "saving_over_control": advised.saving,
            "interval_over_control": advised.interval,
            "pass_interval_over_control": advised.pass_interval,
            "dropped_share_over_control": advised.dropped_share,
            "proven_over_control": advised.proven and not found.loses_answers,
        }
    )


def _compare(
    before: list[_Score], after: list[_Score], max_pass_drop: float, confidence: float
) -> Comparison:
    units = {rollout.cost_unit for rollout in before + after if rollout.counts}
    if len(units) > 1:
        raise ValueError("cannot compare dollars with reference cost")
    pairs = _pair_up(before, after)
    lost = _lost(before + after)
    kept = {(r.task, r.repeat) for r in before} & {(r.task, r.repeat) for r in after} - lost
    dropped_share = len(lost) / (len(lost) + len(kept)) if lost else 0.0
    saving, interval = saving_of(pairs, confidence)
    change, pass_interval = _pass_change(pairs, confidence)
    cheaper = interval is not None and interval[0] > _ROUNDING and dropped_share <= MAX_DROPPED
    groups = _by_group(pairs)
    by_probe = any(rollout.agent.partition(":")[0] == "probe" for rollout in after)
    return Comparison(
        baseline=_arm([pair.baseline for pair in pairs]),
        optimized=_arm([pair.optimized for pair in pairs]),
        cost_unit=next(iter(units), None),
        saving=saving,
        interval=interval,
        p_value=wilcoxon_p([fmean(p.baseline.cost - p.optimized.cost for p in group) for group in groups]),
        pass_change=change,
        pass_interval=pass_interval,
        possible_pass_loss=max(0.0, -pass_interval[0]) if pass_interval else None,
        both_solved=_both_solved(pairs, confidence),
        pairs=len(pairs),
        groups=len(groups),
        dropped=len(lost),
        dropped_share=dropped_share,
        unpaired=len({r.task for r in before} ^ {r.task for r in after}),
        cheaper=cheaper,
        max_pass_drop=max_pass_drop,
        proven=cheaper and not by_probe,
    )


def summarize(rollouts: Iterable[Rollout]) -> Arm:
    """One arm by itself, over the rollouts that count."""
    return _arm([_outcome(repeats) for repeats in _by_task(_scores(rollouts)).values()])


def pair_up(baseline: Sequence[Rollout], other: Sequence[Rollout]) -> list[Pair]:
    """By task id. A rollout that does not count takes the other arm's of the same repeat with it."""
    return _pair_up(_scores(baseline), _scores(other))


def _pair_up(baseline: Sequence[_Score], other: Sequence[_Score]) -> list[Pair]:
    lost = _lost([*baseline, *other])
    arms = ([r for r in arm if (r.task, r.repeat) not in lost] for arm in (baseline, other))
    return [
        Pair(task=before[0].task, group=before[0].group, baseline=_outcome(before), optimized=_outcome(after))
        for before, after in paired_repeats(*arms)
    ]


def paired_repeats(baseline: Iterable[_R], other: Iterable[_R]) -> list[tuple[list[_R], list[_R]]]:
    """Each task's repeats that count, in the two arms, for the tasks that have some in both."""
    before, after = _by_task(baseline), _by_task(other)
    return [(repeats, after[task]) for task, repeats in before.items() if task in after]


def saving_of(pairs: Sequence[Pair], confidence: float = 0.95) -> tuple[float | None, Interval | None]:
    groups = _by_group(pairs)
    before = [sum(pair.baseline.cost for pair in group) for group in groups]
    after = [sum(pair.optimized.cost for pair in group) for group in groups]
    if not sum(before):
        return (0.0, (0.0, 0.0)) if pairs and not sum(after) else (None, None)
    return 1 - sum(after) / sum(before), saving_interval(before, after, confidence)


def _scores(rollouts: Iterable[Rollout]) -> list[_Score]:
    scores = (_Score(*fields) for fields in map(attrgetter(*_Score._fields), rollouts))
    return sorted(scores, key=attrgetter("task", "repeat"))


def _lost(rollouts: Iterable[_Score]) -> set[tuple[str, int]]:
    return {(rollout.task, rollout.repeat) for rollout in rollouts if not rollout.counts}


def _by_task(rollouts: Iterable[_R]) -> dict[str, list[_R]]:
    return group_by((rollout for rollout in rollouts if rollout.counts), lambda rollout: rollout.task)


def _by_group(pairs: Iterable[Pair]) -> list[list[Pair]]:
    return list(group_by(pairs, lambda pair: pair.group).values())


def _outcome(repeats: Sequence[_Score]) -> Outcome:
    verdicts = [rollout.passed for rollout in repeats if rollout.passed is not None]
    return Outcome(
        cost=fmean([rollout.cost for rollout in repeats]),
        passed=fmean(verdicts) if verdicts else None,
        rollouts=tuple(rollout.id for rollout in repeats),
        unclear=sum(rollout.unclear for rollout in repeats),
    )


def _arm(outcomes: Sequence[Outcome]) -> Arm:
    if not outcomes:
        return Arm()
    verdicts = [outcome.passed for outcome in outcomes if outcome.passed is not None]
    judged_cost = sum(outcome.cost for outcome in outcomes if outcome.passed is not None)
    return Arm(
        cost=fmean([outcome.cost for outcome in outcomes]),
        pass_rate=fmean(verdicts) if verdicts else None,
        cost_per_solved=judged_cost / sum(verdicts) if sum(verdicts) else None,
        unclear=sum(outcome.unclear for outcome in outcomes),
    )


def _pass_change(pairs: Sequence[Pair], confidence: float) -> tuple[float | None, Interval | None]:
    by_group = defaultdict(list)
    for pair in pairs:
        if pair.baseline.passed is not None and pair.optimized.passed is not None:
            by_group[pair.group].append(pair.optimized.passed - pair.baseline.passed)
    if not by_group:
        return None, None
    changes = list(by_group.values())
    return fmean([change for group in changes for change in group]), change_interval(changes, confidence)


def _both_solved(pairs: Sequence[Pair], confidence: float) -> BothSolved | None:
    solved = [pair for pair in pairs if min(pair.baseline.passed or 0, pair.optimized.passed or 0) > 0.5]
    if not solved:
        return None
    saving, interval = saving_of(solved, confidence)
    return BothSolved(
        pairs=len(solved),
        baseline_cost=fmean([pair.baseline.cost for pair in solved]),
        optimized_cost=fmean([pair.optimized.cost for pair in solved]),
        saving=saving,
        interval=interval,
    )
