"""Following a game, to log its actions and to know what each score had cost."""

import json
from collections.abc import Sequence
from typing import Any

from envopt.agents.session import Session
from envopt.core.values import Json
from envopt.trajectory.reference import reference_usage
from envopt.traverse.journal import Entry, Journal, seen
from envopt.traverse.metrics import cost_tokens
from envopt.traverse.referee import Referee


class Scorekeeper:
    def __init__(
        self, session: Session, referee: Referee, journal: Journal | None, replayed: Sequence[Entry]
    ) -> None:
        self._session, self._referee, self._journal = session, referee, journal
        self._before = replayed[-1] if replayed else None
        self._actions = [entry.action for entry in replayed]
        self._cost_at_ending: float | None = None
        self.curve: list[tuple[float, float]] = []
        for entry in replayed:
            if self._is_new(entry.score):
                self.curve.append((entry.cost, entry.score))

    def on_action(self, action: Json) -> None:
        self._actions.append(action)
        score = self._referee.environment.score().value
        if self._journal:
            spent = {"cost": self._cost(), "cost_tokens": self._cost_tokens()}
            self._journal.add(Entry(action=action, seen=seen(self._referee), score=score, **spent))
        if self._referee.ending:
            self._cost_at_ending = self._cost()
        self.note(score)

    def note(self, score: float) -> None:
        if self._is_new(score):
            cost = self._cost() if self._cost_at_ending is None else self._cost_at_ending
            self.curve.append((cost, score))
            name = self._session.plan.name
            self._session.runtime.emit("score", episode=name, score=score, cost=cost, step=self._referee.step)

    def record(self) -> dict[str, Any]:
        """Fields of the episode. Its blobs are stored."""
        session = self._session
        log = "".join(json.dumps(action) + "\n" for action in self._actions)
        return {
            "cost": self._cost(),
            "cost_tokens": self._cost_tokens(),
            "trajectory": session.save_trajectory() if session.trajectory().turns else None,
            "action_log": session.runtime.run.blobs.put(log.encode()),
        }

    def _is_new(self, score: float) -> bool:
        return score != (self.curve[-1][1] if self.curve else 0)

    def _cost(self) -> float:
        return self._session.cost().amount + (self._before.cost if self._before else 0)

    def _cost_tokens(self) -> float:
        session = self._session
        metered = session.harness.metered
        usage = (
            session.grant.usage if metered else reference_usage(session.trajectory(), session.runtime.counter)
        )
        return cost_tokens(usage) + (self._before.cost_tokens if self._before else 0)
