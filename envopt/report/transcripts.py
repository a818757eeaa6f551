"""A run's stored trajectories: read for their costs, and cut to size for a page."""

import functools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic_core import from_json

from envopt.analysis.breakdown import Breakdown, Tally, break_down
from envopt.analysis.caching import CacheUse, Scenario, cache_scenarios, cache_use, harness_scenarios
from envopt.analysis.meter import Meter
from envopt.budget.prices import Prices
from envopt.core.display import counted, plain
from envopt.core.errors import BadInput
from envopt.core.secrets import mask
from envopt.core.values import Json
from envopt.report.figures import money
from envopt.store.records import Rollout
from envopt.store.run import Run
from envopt.trajectory.atif import from_atif
from envopt.trajectory.model import Trajectory
from envopt.trajectory.reference import call_text
from envopt.trajectory.tokens import ESTIMATE, TokenCounter, token_counter

Key = TypeVar("Key")

_ALWAYS_WHOLE = 500
_MOST_ROLLOUTS = 1000
_MOST_BYTES = 10_000_000
"""Beyond `_ALWAYS_WHOLE` rollouts, a breakdown takes a sample of the tasks within these two limits."""

_PAGE_CHARACTERS = 12_000_000
_SHORTEST_ENTRY, _LONGEST_ENTRY = 100, 6000


@dataclass
class Costs:
    breakdowns: list[Breakdown | None] = field(default_factory=list)
    caching: list[Scenario] = field(default_factory=list)
    estimates: list[Scenario] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def load(run: Run, rollout: Rollout) -> Trajectory | None:
    """None where the rollout has none, or its blob is lost."""
    try:
        return from_atif(from_json(run.blobs.get(rollout.trajectory))) if rollout.trajectory else None
    except (OSError, ValueError, BadInput):
        return None


def study_costs(run: Run, arms: Sequence[Sequence[Rollout]], control: Sequence[Rollout] = ()) -> Costs:
    """The breakdown of each arm and, for two arms, what their saving owes to the cache and the harness."""
    costs = Costs()
    counter = _counter(run, costs.notes)
    *arms, control = _sample(run, [*arms, control], costs.notes)
    metered = any(rollout.cost_unit == "usd" for arm in arms for rollout in arm)
    meter = Meter(Prices(run.config["options"].get("price", ()))) if metered else None
    uses: dict[str, CacheUse] = {}
    calls: dict[str, int] = {}
    lost = harness_tokens = 0
    for arm in (*arms, control):
        tally = Tally(counter, meter)
        for rollout in arm:
            if (trajectory := load(run, rollout)) is None:
                lost += 1
                continue
            calls[rollout.id], harness_tokens = len(trajectory.calls()), trajectory.harness_tokens
            if arm is not control:
                tally.add(trajectory)
            if meter and (use := cache_use(trajectory, meter)):
                uses[rollout.id] = use
        if arm is not control:
            breakdown = tally.breakdown()
            costs.breakdowns.append(breakdown if breakdown.model_calls else None)
    if lost:
        costs.notes.append(
            f"The breakdown leaves out {counted(lost, 'rollout')} with no readable transcript."
        )
    if len(arms) == 2 and all(rollout.id in uses for arm in (*arms, control) for rollout in arm):
        costs.caching = cache_scenarios(arms[0], arms[1], uses, control)
    elif len(arms) == 2 and not (metered or lost):
        costs.estimates = harness_scenarios([*arms, control], calls, harness_tokens)
    return costs


def break_down_groups(
    run: Run, groups: Mapping[Key, Iterable[Trajectory | None]], price: Sequence[str], notes: list[str]
) -> dict[Key, Breakdown]:
    """Of each group that made a call: in dollars where it was metered. None stands for a lost transcript."""
    counter, prices, found, lost = _counter(run, notes), Prices(price), {}, 0
    for key, group in groups.items():
        trajectories = list(group)
        lost += sum(trajectory is None for trajectory in trajectories)
        if (breakdown := break_down(filter(None, trajectories), counter, prices)).model_calls:
            found[key] = breakdown
    if lost:
        notes.append(f"The breakdown leaves out {counted(lost, 'session')} with no readable transcript.")
    return found


def _counter(run: Run, notes: list[str]) -> TokenCounter:
    name = run.get("run", "tokens") or ESTIMATE
    try:
        counter = token_counter(name)
    except BadInput:
        counter = token_counter(ESTIMATE)
        notes.append(f"The run's own counter, {name}, is not on this machine, so totals may differ.")
    # Every rollout repeats the harness's prompt and the guide.
    return TokenCounter(counter.name, functools.lru_cache(maxsize=256)(counter.count))


def _sample(run: Run, arms: Sequence[Sequence[Rollout]], notes: list[str]) -> Sequence[Sequence[Rollout]]:
    if sum(map(len, arms)) <= _ALWAYS_WHOLE:
        return arms
    by_task = defaultdict(list)
    for arm in arms:
        for rollout in arm:
            by_task[rollout.task].append(rollout)
    chosen: set[str] = set()
    rollouts = size = 0
    for task in random.Random(0).sample(sorted(by_task), len(by_task)):
        if rollouts >= _MOST_ROLLOUTS or (size >= _MOST_BYTES and rollouts >= _ALWAYS_WHOLE / 2):
            notes.append(
                f"The breakdown and the cache figures are of {len(chosen):,} "
                f"of the {len(by_task):,} tasks, drawn at random."
            )
            break
        chosen.add(task)
        rollouts += len(by_task[task])
        paths = [run.blobs.path(rollout.trajectory) for rollout in by_task[task] if rollout.trajectory]
        size += sum(path.stat().st_size for path in paths if path.exists())
    return [[rollout for rollout in arm if rollout.task in chosen] for arm in arms]


def show(run: Run, rollout: Rollout, among: int) -> Json:
    """A transcript for an `Explorer` that holds `among` of them. The more there are, the shorter each."""
    trajectory = load(run, rollout)
    listed = list(entries(trajectory)) if trajectory else []
    room = min(_LONGEST_ENTRY, max(_SHORTEST_ENTRY, _PAGE_CHARACTERS // among // (len(listed) or 1)))
    no, yes = ("evidence not found", "evidence found") if rollout.agent == "probe" else ("failed", "passed")
    verdict = {True: yes, False: no, None: "no verdict"}[rollout.passed]
    facts = [rollout.status, verdict, f"cost {money(rollout.cost, rollout.cost_unit)}"]
    if trajectory is None:
        facts.append("no transcript")
    elif rollout.agent in ("probe", "explorer"):  # They have no model.
        facts.append(counted(sum(len(turn.tool_calls) for turn in trajectory.turns), "command"))
    else:
        facts.append(counted(len(trajectory.calls()), "model call"))
    return {
        "summary": plain(" · ".join(filter(None, [*facts, rollout.detail[:300]]))),
        "entries": [(kind, plain(label), plain(clip(mask(text), room))) for kind, label, text in listed],
    }


def entries(trajectory: Trajectory) -> Iterator[tuple[str, str, str]]:
    """The kind, label and text of each thing that a reader should see."""
    for label, text in (("Guide", trajectory.guide), ("Brief", trajectory.brief)):
        if text:
            yield "system", label, text
    for turn in trajectory.turns:
        if turn.source == "user":
            has_task = trajectory.task and trajectory.task in turn.message
            yield "user", "Task" if has_task else "User", trajectory.task if has_task else turn.message
        elif turn.source == "agent":
            for label, text in (("Reasoning", turn.reasoning), ("Agent", turn.message)):
                if text:
                    yield "agent", label, text
            for call in turn.tool_calls:
                yield "call", call.name[:80], call_text(call)
                if call.result is not None:
                    yield (
                        "failed" if call.failed else "result",
                        f"Result, {len(call.result):,} characters",
                        call.result,
                    )
    for subagent in trajectory.subagents:
        yield "system", "Another conversation of this session", subagent.model or ""
        yield from entries(subagent)


def clip(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}\n… {len(text) - room:,} more characters in the run"
