"""Signs that a winner fooled its evaluator. They only warn, since a real discovery looks the same."""

import re
import statistics
from collections.abc import Sequence

from envopt.research.records import Submission, Winner

BEYOND_BEST_KNOWN = 0.05
BEYOND_OTHERS = 0.5
FEWEST_OTHERS = 2

_STATED = re.compile(
    r"best[- ]known\b[^.\n]*?(?:\bis|[:=])[\s*`$]*(?:about )?(-?\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?)",
    re.IGNORECASE,
)


def stated_best(statement: str) -> float | None:
    """From a sentence such as "The best known sum is 2.635983"."""
    found = _STATED.search(statement)
    return float(found[1].replace(",", "")) if found else None


def find_doubts(
    winner: Winner, submissions: Sequence[Submission], best_known: float | None, better: str
) -> tuple[str, ...]:
    """`better` is `higher` or `lower`."""
    sign, doubts = 1 if better == "higher" else -1, []
    if best_known is not None and sign * (winner.score - best_known) > BEYOND_BEST_KNOWN * abs(best_known):
        doubts.append(f"It is far beyond the best known score, {best_known:.10g}.")
    others = [s for s in submissions if s.score is not None and s.id != winner.submission]
    # An approach that has found a hole goes through it more than once.
    rivals = [s for s in others if s.assignment != winner.approach]
    whose = "other approaches' scores" if len(rivals) >= FEWEST_OTHERS else "other scores"
    scores = [sign * (s.score or 0) for s in (rivals if len(rivals) >= FEWEST_OTHERS else others)]
    if len(scores) >= FEWEST_OTHERS:
        second = max(scores)
        lead, spread = sign * winner.submitted_score - second, second - statistics.median(scores)
        if lead > max(BEYOND_OTHERS * abs(second), 2 * spread):
            doubts.append(f"It is far beyond all {len(scores)} {whose}: the next is {sign * second:.10g}.")
    return tuple(doubts)
