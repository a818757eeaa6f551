"""What the stages of one research run share: its agents, its scores, its clock and its money."""

import asyncio
import math
import time
from dataclasses import dataclass, replace

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime
from envopt.budget.account import Account
from envopt.core.display import counted
from envopt.core.values import Usage
from envopt.research.gpus import Leases, find_gpus
from envopt.research.grader import INSIDE, Grader
from envopt.research.options import ResearchOptions
from envopt.research.problem import Problem
from envopt.research.records import Assignment, Question, Role, Round, Visit, ranked
from envopt.research.scoreboard import Scoreboard
from envopt.research.text import spoken_seconds
from envopt.rollout.layer import Layer
from envopt.sandbox.base import Description, Mount, WebRequest
from envopt.store.controls import Control

TICK_SECONDS = 0.25
TYPICAL_PROMPT_TOKENS = 20_000
FEWEST_CALLS = 5
"""A share must cover this many calls at their worst case, or it would buy nothing."""


@dataclass(frozen=True)
class Team:
    proposer: Agent
    implementer: Agent
    """Also prepares."""

    def taking(self, role: Role) -> Agent:
        return self.proposer if role == "propose" else self.implementer


class ResearchContext:
    def __init__(self, runtime: Runtime, problem: Problem, options: ResearchOptions, team: Team) -> None:
        self.runtime, self.run = runtime, runtime.run
        self.problem, self.options, self.team = problem, options, team
        shared = self.run.path / "work" / "prepare"
        shared.mkdir(parents=True, exist_ok=True)
        sandbox = options.sandbox_settings()
        self.grader = Grader(self.run.blobs, problem, sandbox, options.grade_time, shared)
        self.layer = Layer.load(self.run.blobs, self.run.get("run", "layer"))
        self.gpus = find_gpus(options.gpus)
        self.leases = Leases(self.gpus)
        self.scoreboard = Scoreboard(self.run, self.grader, self.leases)
        self.slots = asyncio.Semaphore(options.jobs)
        self.ran_out_at: dict[str, float] = {}
        """The run's budget when each assignment ran out of money."""
        self._meets_target: dict[float, bool] = {}

    def assign(self, id: str, role: Role, round: int, name: str, hypothesis: str = "") -> None:
        if self.run.get(Assignment.kind, id) is None:
            spent = self.runtime.account.spent_usd + self.runtime.account.unsettled_usd
            new = Assignment(
                id=id, role=role, round=round, name=name, hypothesis=hypothesis, spent_before=spent
            )
            new.save(self.run)

    def assignment(self, id: str) -> Assignment:
        return Assignment.get(self.run, id)

    def update(self, id: str, **changes: object) -> Assignment:
        return self.assignment(id).save(self.run, **changes)

    def note(self, text: str) -> None:
        self.runtime.emit("note", text=text)

    def description(self, id: str) -> Description:
        """An agent's sandbox holds its own folder, and no other that is being written."""

        def log(request: WebRequest) -> None:
            self.log_visit(id, request.url or f"{request.host}:{request.port}", request.allowed)

        base = self.grader.description()
        return replace(
            base,
            settings=base.settings.model_copy(update={"tools": (*base.settings.tools, str(INSIDE))}),
            mounts=(*base.mounts, Mount(self.scoreboard.folder(id), "/workspace", writable=True)),
            log_web=log,
        )

    def log_visit(self, id: str, url: str, allowed: bool = True, page: str | None = None) -> None:
        """A page that was kept stays, if its address is asked for again."""
        key = f"{id} {url}"
        page = page or (self.run.get(Visit.kind, key) or {}).get("page")
        Visit(id=key, assignment=id, url=url, allowed=allowed, page=page).save(self.run)

    async def keep_time(self) -> None:
        """Count the run's time for as long as it is not paused. Downtime is never counted."""
        while True:
            before = time.monotonic()
            await asyncio.sleep(TICK_SECONDS)
            if self.runtime.unpaused.is_set():
                used = self.run.get("run", "seconds") or 0
                self.run.put("run", "seconds", used + time.monotonic() - before)

    def run_seconds_left(self) -> float:
        return float((self.options.total_time or math.inf) - (self.run.get("run", "seconds") or 0))

    def seconds_left(self, assignment: Assignment) -> float:
        own = self.options.seconds_for(assignment.role) - assignment.seconds
        return max(0, min(own, self.run_seconds_left()))

    def account(self, assignment: Assignment) -> Account:
        """Its cap is worked out anew each time, because a person can change the run's budget."""
        return self.runtime.account.child(assignment.id, self._share(assignment))

    def budget_rose(self, id: str) -> bool:
        return (self.runtime.account.cap or 0) > self.ran_out_at[id]

    def submissions_left(self, id: str) -> float:
        return (self.options.max_submissions or math.inf) - len(self.scoreboard.of(id))

    def left(self, id: str) -> str:
        """For the agent to read."""
        assignment = self.assignment(id)
        parts = [spoken_seconds(self.seconds_left(assignment))]
        if harness_of(self.team.taking(assignment.role)).metered:
            parts.append(f"${self.account(assignment).left_usd:.2f}")
        if self.options.max_submissions and assignment.role != "propose":
            parts.append(counted(int(self.submissions_left(id)), "submission"))
        return ", ".join(parts)

    async def target_met(self) -> bool:
        """By `target_score` where one is set, and otherwise by the evaluator's `opt_target_met`."""
        best, target = next(iter(ranked(self.run)), None), self.options.target_score
        if best is None or best.grade is None or best.score is None:
            return False
        if target is None:
            return best.grade.target_met
        if best.score not in self._meets_target:
            self._meets_target[best.score] = await self.grader.rank([best.score, target]) == [0, 1]
        return self._meets_target[best.score]

    def handle_control(self, control: Control) -> None:
        """A person's action on one assignment or question. The supervisor sees it at its next tick."""
        if control.action == "answer":
            if control.target in self.run.all(Question.kind):
                Question.get(self.run, control.target).save(self.run, answer=control.text)
        elif control.target in self.run.all(Assignment.kind):
            assignment = self.assignment(control.target)
            if control.action == "message":
                assignment.save(self.run, messages=(*assignment.messages, control.text))
            elif assignment.open:
                assignment.save(self.run, state="stopped", detail="stopped by a person")

    def _share(self, assignment: Assignment) -> float | None:
        budget, agent = self.runtime.account.cap, self.team.taking(assignment.role)
        if budget is None or not agent.model:
            return None
        rest = max(0, budget - assignment.spent_before)
        call = Usage(input=TYPICAL_PROMPT_TOKENS, output=self.options.least_output_tokens)
        least = FEWEST_CALLS * (self.runtime.gateway.prices.cost(agent.model, call, agent.provider) or 0)
        if assignment.role != "implement":
            return min(rest, max(least, rest / 5))
        if self.options.approach_budget:
            return self.options.approach_budget
        each = rest / len(Round.get(self.run, str(assignment.round)).approaches)
        return min(each, max(least, each / max(1, self.options.rounds - assignment.round + 1)))
