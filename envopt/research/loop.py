"""The research loop: prepare once, then rounds of one proposal and its implementations."""

import asyncio
from collections.abc import Set

from envopt.core.concurrency import together
from envopt.research.context import TICK_SECONDS, ResearchContext
from envopt.research.records import Assignment, Round, ranked
from envopt.research.supervisor import carry_out


async def run_rounds(context: ResearchContext) -> str:
    """Why it stopped. A resumed run starts again at the last stage that had begun."""
    begun = max((assignment.round for assignment in Assignment.every(context.run)), default=0)
    if not begun and context.options.prepare:
        context.runtime.emit("stage", title="Preparing")
        context.assign("prepare", "prepare", 0, "Prepare")
        await carry_out(context, "prepare")
    for number in range(max(begun, 1), context.options.rounds + 1):
        if reason := await _reason_to_stop(context, finished=number - 1, begun=number == begun):
            return reason
        if not context.run.get(Round.kind, str(number)):
            context.runtime.emit("stage", title=f"Round {number}: proposing")
            context.assign(f"r{number}-proposal", "propose", number, "Proposal")
            context.update(
                f"r{number}-proposal", state="waiting"
            )  # One that gave up is asked again on resume.
            proposer = await carry_out(context, f"r{number}-proposal")
            if not context.run.get(Round.kind, str(number)):
                return "no_proposal" if proposer.state == "done" else proposer.state
        context.runtime.emit("stage", title=f"Round {number}: implementing")
        ended = await _implement(context, Round.get(context.run, str(number)))
        states = {assignment.state for assignment in ended} - {"stopped"}
        if states == {"error"}:
            return "error"
        if _money_ends_the_run(context, number, states) and not await context.target_met():
            return "budget"
    return await _reason_to_stop(context, finished=context.options.rounds, begun=True) or "rounds"


async def _implement(context: ResearchContext, round: Round) -> list[Assignment]:
    """While the round lasts, an approach that ran out of money goes on when the budget is raised."""
    at_work = set(round.approaches)

    async def implement(id: str) -> Assignment:
        while True:
            ended = await carry_out(context, id)
            at_work.discard(id)
            while ended.state == "budget" and at_work and not context.budget_rose(id):
                await asyncio.sleep(TICK_SECONDS)
            if ended.state != "budget" or not context.budget_rose(id):
                return ended
            at_work.add(id)

    return await together(map(implement, round.approaches))


async def _reason_to_stop(context: ResearchContext, finished: int, begun: bool) -> str | None:
    if await context.target_met():
        return "target"
    if context.run_seconds_left() <= 0:
        return "time"
    return "plateau" if not begun and _on_a_plateau(context, finished) else None


def _money_ends_the_run(context: ResearchContext, number: int, states: Set[str]) -> bool:
    """Spent shares of the budget end the run only in the last round, or if nothing came of them."""
    fruitful = any(map(context.scoreboard.of, Round.get(context.run, str(number)).approaches))
    if number < context.options.rounds or context.options.approach_budget:
        return states == {"budget"} and (number == context.options.rounds or not fruitful)
    return "budget" in states


def _on_a_plateau(context: ResearchContext, finished: int) -> bool:
    since = finished - context.options.plateau
    if not context.options.plateau or since < 0:
        return False
    scores = [(s.round, s.score) for s in ranked(context.run) if s.score is not None]
    earlier = [score for round, score in scores if round <= since]
    return not scores or bool(earlier and abs(scores[0][1] - earlier[0]) <= context.options.min_gain)
