"""Step 1's race: a few ready-made layers take the validation tasks together, and clear losers drop out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from envopt.analysis.statistics import paired_repeats, summarize
from envopt.optimize.gate import Arm, Gate, cost_change, pass_change
from envopt.optimize.measure.budget_plan import BudgetPlan
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.results import Raced
from envopt.tasks.task import Task

ENTRANTS = 3
"""The most recipes that race."""
FIRST_ROUND = 4
"""Tasks. Each later round doubles the tasks seen, and then repeats them."""
REPEATS = 2
WRONG_DROPS = 0.1
"""The chance, at one look, of dropping a layer that is no dearer than the leader."""


def rounds(tasks: int, repeats: int) -> Iterator[tuple[int, int]]:
    """How many tasks, and how many repeats of each, have been seen at each look."""
    seen = FIRST_ROUND
    while seen < tasks:
        yield seen, 1
        seen *= 2
    yield from ((tasks, repeat + 1) for repeat in range(min(repeats, REPEATS)))


@dataclass(frozen=True)
class Race:
    evaluator: Evaluator
    budget: BudgetPlan
    gate: Gate
    tasks: Sequence[Task]

    async def run(self, layers: Mapping[str, str]) -> list[Raced]:
        """`layers` are by recipe, the likeliest winner first. The result has the best first.

        It is empty if the budget has no room for a race.
        """
        running, arms = self._entrants(layers), dict[str, Arm]()
        dropped: list[str] = []
        for count, repeats in rounds(len(self.tasks), self.gate.repeats):
            tasks, own = self.tasks[:count], [layers[name] for name in running]
            if len(running) < 2 or (repeats > 1 and not self._affords(own, repeats - 1)):
                break
            title = f"Step 1: racing {', '.join(running)}"
            measured = await self.evaluator.measure(tasks, own, "validation", title=title, repeats=repeats)
            for arm in measured:
                self.budget.require_measured(arm)
            arms |= dict(zip(running, measured, strict=True))
            running = _cheapest_first(running, arms)
            losers = [name for name in running[1:] if self._loses(arms[name], arms[running[0]], len(running))]
            running, dropped = [name for name in running if name not in losers], losers + dropped
        return [_raced(name, layers[name], arms[name], name in dropped) for name in running + dropped if arms]

    def _entrants(self, layers: Mapping[str, str]) -> list[str]:
        """All of them if there is money, or else the first and the last, which is the advice alone."""
        names = list(layers)
        fields = (names, [names[0], names[-1]])
        return next((own for own in fields if self._affords([layers[name] for name in own[1:]], 0)), [])

    def _affords(self, layers: list[str], repeat: int) -> bool:
        return self.budget.affords_race(self.evaluator.unrecorded(self.tasks, layers, "validation", repeat))

    def _loses(self, arm: Arm, leader: Arm, running: int) -> bool:
        """Clearly dearer than the leader, and with no more passes."""
        pairs = paired_repeats(leader, arm)
        is_dearer = bool(pairs) and cost_change(pairs).bounds(WRONG_DROPS / (running - 1))[0] > 0
        return is_dearer and pass_change(pairs).size <= 0


def _cheapest_first(names: list[str], arms: Mapping[str, Arm]) -> list[str]:
    """Each is compared with the first on the tasks that both finished, so that an outage favours none."""

    def change(name: str) -> float:
        pairs = paired_repeats(arms[names[0]], arms[name])
        return cost_change(pairs).size if pairs else math.inf

    return sorted(names, key=change)


def _raced(recipe: str, layer: str, arm: Arm, dropped: bool) -> Raced:
    figures = summarize(arm).model_dump(include={"cost", "pass_rate"})
    return Raced(recipe=recipe, layer=layer, rollouts=len(arm), dropped=dropped, **figures)
