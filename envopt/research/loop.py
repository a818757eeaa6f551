"""The research loop: prepare once, then rounds of one proposal and its implementations."""

from envopt.core.concurrency import together
from envopt.research.lab import Lab
from envopt.research.records import Assignment, Round, ranked
from envopt.research.supervisor import carry_out


async def run_rounds(lab: Lab) -> str:
    """Why it stopped. A resumed run starts again at the last stage that had begun."""
    begun = max((assignment.round for assignment in Assignment.every(lab.run)), default=0)
    if not begun and lab.options.prepare:
        lab.runtime.emit("stage", title="Preparing")
        lab.assign("prepare", "prepare", 0, "Prepare")
        await carry_out(lab, "prepare")
    for number in range(max(begun, 1), lab.options.rounds + 1):
        if reason := await _reason_to_stop(lab, finished=number - 1, begun=number == begun):
            return reason
        if not lab.run.get(Round.kind, str(number)):
            lab.runtime.emit("stage", title=f"Round {number}: proposing")
            lab.assign(f"r{number}-proposal", "propose", number, "Proposal")
            lab.update(f"r{number}-proposal", state="waiting")  # One that gave up is asked again on resume.
            proposer = await carry_out(lab, f"r{number}-proposal")
            if not lab.run.get(Round.kind, str(number)):
                return proposer.state if proposer.state in ("budget", "time", "error") else "no_proposal"
        lab.runtime.emit("stage", title=f"Round {number}: implementing")
        states = {ended.state for ended in await _implement(lab, Round.get(lab.run, str(number)))}
        if states == {"error"} or (states == {"budget"} and _money_ends_the_run(lab, number)):
            return states.pop()
    return await _reason_to_stop(lab, finished=lab.options.rounds, begun=True) or "rounds"


async def _implement(lab: Lab, round: Round) -> list[Assignment]:
    return await together(carry_out(lab, id) for id in round.approaches)


async def _reason_to_stop(lab: Lab, finished: int, begun: bool) -> str | None:
    if await lab.target_met():
        return "target"
    if lab.run_seconds_left() <= 0:
        return "time"
    return "plateau" if not begun and _on_a_plateau(lab, finished) else None


def _money_ends_the_run(lab: Lab, number: int) -> bool:
    """Spent shares end only their round, unless they bought nothing or it was the last."""
    ids = Round.get(lab.run, str(number)).approaches
    return number == lab.options.rounds or not any(map(lab.scoreboard.of, ids))


def _on_a_plateau(lab: Lab, finished: int) -> bool:
    since = finished - lab.options.plateau
    if not lab.options.plateau or since < 0:
        return False
    scores = [(s.round, s.score) for s in ranked(lab.run) if s.score is not None]
    earlier = [score for round, score in scores if round <= since]
    return not scores or bool(earlier and abs(scores[0][1] - earlier[0]) <= lab.options.min_gain)
