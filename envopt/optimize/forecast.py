"""What a run would take, and what its tasks can detect, before anything is spent."""

import math

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.settings import Settings
from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.core.values import Usage, Value
from envopt.optimize.measure.budget_plan import price_of
from envopt.optimize.measure.race import ENTRANTS, FIRST_ROUND, REPEATS
from envopt.optimize.options import OptimizeOptions
from envopt.rollout.options import RolloutOptions
from envopt.tasks.splits import Splits, batches

# Assumptions, since nothing has been measured yet.
SMALLEST_ROLLOUT = Usage(input=300, output=20)
TYPICAL_ROLLOUT = Usage(cache_write=10_000, cache_read=25_000, output=800)
HARNESS_PROMPT = Usage(cache_write=5_000, cache_read=50_000)
TYPICAL_RESEARCHER = Usage(cache_write=80_000, cache_read=1_500_000, output=20_000)
ROLLOUT_SECONDS, PROBE_SECONDS, RESEARCHER_SECONDS = 30, 1, 900
COST_NOISE, PASS_RATE = 0.45, 0.7
STANDARD_ERRORS = 2.8
"""An effect this large is found 80% of the time at the 5% level."""


class Detectable(Value):
    saving: float
    pass_loss: float


class Forecast(Value):
    """Each range runs from every step being decided on one repeat, to every step needing all of them."""

    splits: dict[str, tuple[str, ...]]
    batches: tuple[tuple[str, ...], ...]
    rollouts: tuple[int, int]
    """Without the researcher's own tries."""
    usd: tuple[float, float]
    hours: tuple[float, float]
    validation: Detectable
    test: Detectable


def forecast(
    options: OptimizeOptions, splits: Splits, target: Agent, researcher: Agent | None, *, verified: bool
) -> Forecast:
    prices, repeats = Prices(options.price), options.make_gate(target).repeats
    parts = batches(splits.train, options.steps - options.ready_made_steps, options.seed)
    validation = (options.steps + 1) * len(splits.validation)
    harness = harness_of(target)
    test = (3 if options.control and not harness.model_free else 2) * len(splits.test) * options.test_repeats
    others = (1 + options.candidates) * sum(map(len, parts)) + test
    if not verified and not harness.model_free:  # The reference answers.
        others += len(splits.validation) + len(splits.test)
    fewest, most = (
        others + validation * (repeats if options.gate == "paper" else 1),
        others + validation * repeats,
    )
    if options.compile and options.from_layer is None and not harness.model_free:
        fewest += (ENTRANTS - 1) * min(FIRST_ROUND, len(splits.validation))
        most += (ENTRANTS - 1) * len(splits.validation) * min(REPEATS, repeats)
    rollout_usd = price_of(target, TYPICAL_ROLLOUT + (HARNESS_PROMPT if harness.inside else Usage()), prices)
    if options.judge:
        rollout_usd += price_of(Agent.parse(options.judge), TYPICAL_ROLLOUT, prices)
    rollout_seconds = (PROBE_SECONDS if harness.model_free else ROLLOUT_SECONDS) / options.jobs
    studies = len(parts) if researcher else 0
    study_usd = options.candidates * price_of(researcher, TYPICAL_RESEARCHER, prices) if researcher else 0

    def usd(rollouts: int) -> float:
        return rollouts * rollout_usd + studies * study_usd

    def hours(rollouts: int) -> float:
        return (rollouts * rollout_seconds + studies * RESEARCHER_SECONDS) / 3600

    return Forecast(
        splits={name: tuple(task.id for task in tasks) for name, tasks in splits},
        batches=tuple(tuple(task.id for task in batch) for batch in parts),
        rollouts=(fewest, most),
        usd=(usd(fewest), usd(most)),
        hours=(hours(fewest), hours(most)),
        validation=_detectable(len(splits.validation) * repeats),
        test=_detectable(len(splits.test) * options.test_repeats),
    )


def require_budget(options: OptimizeOptions, splits: Splits, target: Agent, researcher: Agent | None) -> None:
    """Refuse a budget that cannot pay for one step and the test even if every rollout is tiny."""
    if options.budget is None:
        return
    prices = Prices(options.price)
    if researcher:
        _require_room("--step-budget", options.step_budget, options, researcher)
    _require_room("--max-rollout-cost", options.max_rollout_cost, options, target)
    rollouts = 2 * len(splits.validation) + 2 * len(splits.test) * options.test_repeats
    reservation = max(_reservation(options, agent) for agent in (target, researcher) if agent)
    least = rollouts * price_of(target, SMALLEST_ROLLOUT, prices) + reservation
    if options.budget < least:
        raise BadInput(
            f"--budget {options.budget:g} is too small for one step: that and the test take {rollouts} "
            f"rollouts, and at the very least ${least:.4f}, of which ${reservation:.4f} is held for one "
            "reply of --max-output-tokens. --dry-run forecasts the whole run"
        )


def require_one_reply(options: RolloutOptions, agent: Agent) -> None:
    _require_room("--budget", options.budget, options, agent)
    _require_room("--max-rollout-cost", options.max_rollout_cost, options, agent)


def _require_room(option: str, usd: float | None, options: Settings, agent: Agent) -> None:
    worst = _reservation(options, agent)
    if usd is not None and usd < worst:
        raise BadInput(
            f"{option} {usd:g} is too small: one reply of {agent} can cost ${worst:.4f}; "
            "raise it, or lower --max-output-tokens"
        )


def _reservation(options: Settings, agent: Agent) -> float:
    return price_of(
        agent, SMALLEST_ROLLOUT + Usage(output=options.least_output_tokens), Prices(options.price)
    )


def _detectable(rollouts: int) -> Detectable:
    reach = STANDARD_ERRORS * math.sqrt(2 / rollouts)
    loss = reach * math.sqrt(PASS_RATE * (1 - PASS_RATE))
    return Detectable(saving=1 - math.exp(-reach * COST_NOISE), pass_loss=min(1, loss))
