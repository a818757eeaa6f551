"""A research run's result in words, for the terminal and the page."""

from collections import Counter

from envopt.core.display import counted
from envopt.research.records import Assignment, ResearchResult

STOPS = {
    "rounds": "its rounds were done",
    "target": "the target was met",
    "plateau": "the score had stopped improving",
    "budget": "the money ran out; `envopt resume` with a larger --budget goes on",
    "time": "the time ran out; `envopt resume` with more goes on",
    "no_proposal": "no approach was proposed",
    "stopped": "a person stopped the proposer; `envopt resume` asks it again",
    "error": "the agents kept failing; `envopt resume` tries again",
}
ENDINGS = {
    "budget": "ran out of money",
    "time": "ran out of time",
    "stopped": "ended on a person's order",
    "error": "failed",
}
DOUBTED = " Check it before you believe it: it may have fooled the evaluator."


def spoken_seconds(seconds: float) -> str:
    whole = round(seconds)
    if whole < 120:
        return f"{whole} s"
    hours, minutes = divmod(whole // 60, 60)
    return " ".join(f"{number} {unit}" for number, unit in ((hours, "h"), (minutes, "min")) if number)


def describe_last_round(assignments: list[Assignment]) -> str:
    """Nothing if all of its agents finished."""
    number = max((assignment.round for assignment in assignments), default=0)
    last = [assignment for assignment in assignments if assignment.round == number]
    states = Counter(assignment.state for assignment in last if assignment.state in ENDINGS)
    endings = ", ".join(
        f"{counted(count, 'agent')} {ENDINGS[state]}" for state, count in states.most_common()
    )
    cause = next((f": {assignment.detail}" for assignment in last if assignment.state == "error"), ".")
    return f"In round {number}, {endings}{cause}" if states else ""


def conclusions(result: ResearchResult) -> list[str]:
    lines = [
        "No submission has a score that held when it was measured again."
        if result.submissions
        else "Nothing was submitted."
    ]
    if best := result.best:
        again = ", ".join(map(str, best.remeasured))
        lines = [
            f"Best score: {best.score}, by {best.approach}." + DOUBTED * bool(best.doubts),
            *best.doubts,
            f"Submission {best.submission} (commit {best.commit[:10]}) scored {best.submitted_score} "
            f"when it was made, and {again} when measured again.",
            *([f"The final measurement says: {best.message}"] if best.message else []),
        ]
    work = f"{counted(result.rounds, 'round')} and {counted(result.submissions, 'submission')}"
    lines.append(f"The run stopped after {work}: {STOPS[result.stop_reason]}.")
    lines += filter(None, [result.stop_detail])
    if result.spent_usd or not result.estimated:
        held = f", and ${result.unsettled_usd:.4f} is held for calls whose usage never came"
        lines.append(f"It spent ${result.spent_usd:.4f}{held if result.unsettled_usd else ''}.")
    if result.estimated:
        lines.append(
            f"An agent was not metered: its reference cost, estimated from transcripts, is "
            f"{result.reference_cost:,.0f}. "
            "Neither the budget nor isolation was enforced on that agent itself."
        )
    if not result.isolated:
        lines.append(
            "There was no isolation: agents could have read the evaluator and changed these records."
        )
    return lines
