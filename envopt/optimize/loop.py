"""The optimize loop: propose, audit, measure, keep or roll back, and test once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto

from envopt.agents.harness import harness_of
from envopt.analysis.statistics import Comparison, compare, summarize
from envopt.core.concurrency import together
from envopt.core.values import CostUnit
from envopt.optimize.audit import audit_candidate
from envopt.optimize.measure.budget_plan import BudgetPlan, OutOfMoney
from envopt.optimize.measure.control import Trial, run_trials
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.measure.race import Race
from envopt.optimize.options import OptimizeOptions
from envopt.optimize.researchers.base import Assignment, Candidate, Researcher
from envopt.optimize.researchers.ready_made import first_candidates
from envopt.optimize.results import Step, StopReason
from envopt.store.records import Rollout
from envopt.tasks.splits import Splits, batches
from envopt.tasks.task import Task
from envopt.workspace.history import commit_layer, diff_layers
from envopt.workspace.manifest import store_as_deltas

Reviewer = Callable[[Step, str], bool]
"""Shown a step that the gate would keep and its diff, and says whether to keep it."""


class Screening(IntEnum):
    """How a candidate fared before validation, from best to worst."""

    PROMISING = auto()
    NOT_CHEAPER = auto()
    FAILED_AUDIT = auto()
    NO_CHANGE = auto()


@dataclass(frozen=True)
class Screened:
    outcome: Screening
    step: Step
    """The record of its step, which says `discarded` until validation rules otherwise."""
    pass_loss: float = 0
    saving: float = 0
    """Both on the batch."""


@dataclass
class Loop:
    evaluator: Evaluator
    options: OptimizeOptions
    splits: Splits
    researcher: Researcher
    reviewer: Reviewer | None
    verified: bool
    steps: list[Step] = field(default_factory=list)
    """From step 0, the bare workspace."""

    def __post_init__(self) -> None:
        self.runtime, self.run = self.evaluator.runtime, self.evaluator.runtime.run
        self.gate = self.options.make_gate(self.evaluator.target)
        self.budget = BudgetPlan(self.evaluator, self.options, self.splits)

    @property
    def kept(self) -> Step:
        return next(step for step in reversed(self.steps) if step.decision in ("baseline", "kept"))

    @property
    def runs_test(self) -> bool:
        """Without a layer both arms would be the bare workspace, which only the free probe measures."""
        return self.kept.layer is not None or harness_of(self.evaluator.target).model_free

    async def optimize(self) -> tuple[StopReason, Comparison]:
        stop_reason = await self._take_steps()
        if not self.runs_test:
            unit: CostUnit = "reference" if self.evaluator.estimated else "usd"
            return stop_reason, Comparison(cost_unit=unit, saving=0, interval=(0, 0))
        await self._fetch_references(self.splits.test, "test")
        test = Trial(
            self.evaluator, self.splits.test, [self.kept.layer], "test", "Test", self.options.test_repeats
        )
        [[final]] = await run_trials([test], self.options)
        return stop_reason, final.comparison

    async def _take_steps(self) -> StopReason:
        self._record(await self._baseline())
        for number in range(1, self.options.steps + 1):
            try:
                recorded = self.run.get("step", str(number))
                self._record(Step(**recorded) if recorded else await self._step(number))
            except OutOfMoney:
                return "budget"
            if not recorded:
                self._store_as_deltas()
            if sum(step.decision == "rolled_back" for step in self.steps) > self.options.patience:
                return "rolled_back"
        return "steps"

    async def _step(self, number: int) -> Step:
        """Propose candidates, screen each on the batch, and validate the best."""
        if reason := self.researcher.reason_to_skip(self.kept.layer, self.steps[1:]):
            return Step(step=number, decision="discarded", reason=reason, researcher=self.options.researcher)
        assignment = await self._assign(number)
        if not assignment.batch:
            return await self._ready_made_step(assignment)
        screened = [await self._screen(assignment, one) for one in await self._candidates(assignment)]
        best = min(screened, key=lambda one: (one.outcome, one.pass_loss, -one.saving))
        if best.outcome is not Screening.PROMISING:
            return best.step
        return self._reviewed(await self._validate(best.step))

    async def _ready_made_step(self, assignment: Assignment) -> Step:
        """The winner of the race. If it fails the audit or loses answers, the next cheapest gets its turn."""
        candidates, race = await first_candidates(
            Race(self.evaluator, self.budget, self.gate, self.splits.validation)
        )
        failed = []
        for candidate in candidates:
            screened = await self._screen(assignment, candidate)
            step = screened.step.model_copy(update={"race": race})
            if screened.outcome is Screening.PROMISING:
                step = await self._validate(step)
            if step.decision == "kept":
                return self._reviewed(step)
            # No researcher was paid for this layer, so its failure does not count against --patience.
            failed.append(_discarded(step, step.reason))
            lost_answers = (step.pass_rate or 0) < (self.kept.pass_rate or 0) - self.gate.max_pass_drop
            is_on_cost = screened.outcome is Screening.PROMISING and not lost_answers
            if is_on_cost or not self.budget.affords(2 * len(self.splits.validation)):
                break
        return failed[0]

    async def _baseline(self) -> Step:
        await self._fetch_references(self.splits.validation, "validation")
        [bare] = await self.evaluator.measure(
            self.splits.validation, [None], "validation", title="Bare workspace"
        )
        self.budget.reserve_for_test(bare, test_arms=2 if self.verified else 3)
        arm = summarize(bare)
        return Step(step=0, decision="baseline", cost=arm.cost, pass_rate=arm.pass_rate)

    async def _assign(self, number: int) -> Assignment:
        ready_made, layer = self.options.ready_made_steps, self.kept.layer
        parts = batches(self.splits.train, self.options.steps - ready_made, self.options.seed)
        batch = parts[number - ready_made - 1] if number > ready_made else []
        if not self.run.get("candidate", f"{number}.0"):
            self.budget.require_step(len(batch))
        rollouts: Sequence[Rollout] = []
        if batch:
            [rollouts] = await self.evaluator.measure(
                batch, [layer], "train", title=f"Step {number}: the batch"
            )
            self.budget.require_measured(rollouts)
        account = self.budget.for_researchers(number, len(batch))
        return Assignment(
            number, layer, batch, rollouts, self.steps[1:], account, len(self.splits.validation)
        )

    async def _candidates(self, assignment: Assignment) -> list[Candidate]:
        count = self.options.candidates
        return list(dict.fromkeys(await together(self._propose(assignment, n) for n in range(count))))

    async def _propose(self, assignment: Assignment, index: int) -> Candidate:
        key = f"{assignment.step}.{index}"
        if recorded := self.run.get("candidate", key):
            return Candidate(**recorded)
        self.runtime.emit("stage", title=f"Step {assignment.step}: the researcher is working")
        candidate = await self.researcher.propose(assignment)
        self.run.put("candidate", key, candidate.model_dump())
        return candidate

    async def _screen(self, assignment: Assignment, candidate: Candidate) -> Screened:
        """Audit a candidate, and measure it on the batch. The researcher's own figures are not trusted."""
        step = Step(
            step=assignment.step,
            decision="discarded",
            layer=candidate.layer,
            notes=candidate.notes,
            researcher=self.options.researcher if assignment.batch else "compiler",
            batch=tuple(task.id for task in assignment.batch),
        )
        if candidate.problem or candidate.layer is None or candidate.layer == assignment.layer:
            return Screened(Screening.NO_CHANGE, _discarded(step, candidate.problem or "nothing was changed"))
        message = f"Step {step.step}\n\n{candidate.notes}"
        train = sorted(self.splits.train, key=lambda task: task.id not in step.batch)
        self.runtime.emit("stage", title=f"Step {step.step}: the audit")
        findings = await audit_candidate(self.evaluator, candidate.layer, assignment.layer, train)
        commit = commit_layer(self.run, candidate.layer, message, self.kept.commit)
        step = step.model_copy(update={"commit": commit, "findings": tuple(map(str, findings))})
        if any(finding.rejects for finding in findings):
            return Screened(Screening.FAILED_AUDIT, _discarded(step, "the audit rejected it"))
        if findings and not self.reviewer:
            reason = "the audit flagged it, and only --review can allow that"
            return Screened(Screening.FAILED_AUDIT, _discarded(step, reason))
        if not assignment.batch:
            return Screened(Screening.PROMISING, step)
        title = f"Step {step.step}: the candidate on the batch"
        [rollouts] = await self.evaluator.measure(assignment.batch, [candidate.layer], "train", title=title)
        self.budget.require_measured(rollouts)
        batch = compare(assignment.rollouts, rollouts)
        saving = batch.saving or 0
        if saving < 1e-9:
            reason = f"not cheaper on its batch ({-saving:+.0%})"
            return Screened(Screening.NOT_CHEAPER, _discarded(step, reason), saving=saving)
        return Screened(Screening.PROMISING, step, max(0, -(batch.pass_change or 0)), saving)

    async def _validate(self, step: Step) -> Step:
        """One more repeat of every arm at a time, until the gate decides."""
        layers = [step.layer, self.kept.layer, None]
        repeats = self.gate.repeats if self.gate.rule == "paper" else 1
        while True:
            title = f"Step {step.step}: validation" + (f", repeat {repeats}" if repeats > 1 else "")
            arms = await self.evaluator.measure(
                self.splits.validation, layers, "validation", title=title, repeats=repeats
            )
            for arm in arms:
                self.budget.require_measured([rollout for rollout in arm if not rollout.repeat])
            missing = self.evaluator.unrecorded(self.splits.validation, layers, "validation", repeats)
            last = repeats == self.gate.repeats or not self.budget.affords(missing)
            ruling = replace(self.gate, tried=max(1, len(step.race))).judge(*arms, last=last)
            if ruling.outcome != "measure_more":
                figures = summarize(arms[0]).model_dump(include={"cost", "pass_rate"})
                return step.model_copy(update={"decision": ruling.outcome, "reason": ruling.reason} | figures)
            repeats += 1

    def _reviewed(self, step: Step) -> Step:
        if step.decision != "kept" or not self.reviewer:
            return step
        assert step.commit
        is_approved = self.reviewer(step, diff_layers(self.run, self.kept.commit, step.commit))
        return step if is_approved else _discarded(step, "declined in review")

    async def _fetch_references(self, tasks: Sequence[Task], stage: str) -> None:
        """With no verifiers, answers are compared with an extra bare rollout's, so both arms face noise."""
        if not self.verified and not harness_of(self.evaluator.target).model_free:
            account = self.runtime.account.child(stage)
            [bare] = await self.evaluator.measure(
                tasks, [None], "reference", title="Reference answers", account=account
            )
            answers = {rollout.task: rollout.answer for rollout in bare if rollout.status == "done"}
            self.evaluator = replace(self.evaluator, references={**self.evaluator.references, **answers})

    def _store_as_deltas(self) -> None:
        """Store the other candidates' catalogs as deltas, to save disk."""
        layers = [found["layer"] for found in self.run.all("candidate").values() if found["layer"]]
        if layers:
            store_as_deltas(self.run.blobs, layers, self.kept.layer or layers[0])

    def _record(self, step: Step) -> None:
        self.steps.append(step)
        is_new = self.run.get("step", str(step.step)) is None
        self.run.put("step", str(step.step), step.model_dump(mode="json"))
        if is_new and step.step:
            self.runtime.emit("step", **step.model_dump(include={"step", "decision", "cost", "pass_rate"}))
            self.runtime.emit(
                "note", text=f"Step {step.step}: {step.decision.replace('_', ' ')}: {step.reason}"
            )


def _discarded(step: Step, reason: str) -> Step:
    return step.model_copy(update={"decision": "discarded", "reason": reason})
