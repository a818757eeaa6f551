"""The optimize loop: propose, audit, measure, keep or roll back, and test once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from envopt.agents.harness import harness_of
from envopt.analysis.statistics import Comparison, compare, summarize
from envopt.core.concurrency import together
from envopt.core.errors import Outage
from envopt.optimize.audit import audit_candidate
from envopt.optimize.measure.allowance import Allowance, OutOfMoney
from envopt.optimize.measure.control import Trial, run_trials
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.measure.gate import Ruling
from envopt.optimize.options import OptimizeOptions
from envopt.optimize.researchers.base import Assignment, Candidate, Researcher
from envopt.optimize.researchers.compiler import compile_snapshot
from envopt.optimize.researchers.edits import refreshed
from envopt.optimize.results import Step, StopReason
from envopt.store.records import Rollout
from envopt.tasks.splits import Splits, batches
from envopt.tasks.task import Task
from envopt.workspace.history import commit_layer, diff_layers
from envopt.workspace.manifest import store_as_deltas

Reviewer = Callable[[Step, str], bool]
"""Shown a step that the gate would keep and its diff, and says whether to keep it."""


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
        self.allowance = Allowance(self.evaluator, self.options, self.splits)

    @property
    def kept(self) -> Step:
        return next(step for step in reversed(self.steps) if step.decision in ("baseline", "kept"))

    async def optimize(self) -> tuple[StopReason, Comparison]:
        stop_reason = await self._take_steps()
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
        if reason := self.researcher.obstacle(self.kept.layer, self.steps[1:]):
            return Step(step=number, decision="discarded", reason=reason, researcher=self.options.researcher)
        assignment = await self._assign(number)
        candidates = await together(
            self._propose(assignment, index)
            for index in range(self.options.candidates if assignment.batch else 1)
        )
        screened = [await self._screen(assignment, candidate) for candidate in dict.fromkeys(candidates)]
        _, step = min(screened, key=lambda ranked: ranked[0])
        if step.decision == "discarded":
            return step
        ruling, rollouts = await self._validate(step)
        arm = summarize(rollouts)
        figures = {"cost": arm.cost, "pass_rate": arm.pass_rate}
        step = step.model_copy(update={"decision": ruling.outcome, "reason": ruling.reason} | figures)
        if number <= self.options.ready_made_steps and step.decision == "rolled_back":
            # Nobody was paid for this layer, so the run goes on from bare.
            return step.model_copy(update={"decision": "discarded"})
        return await self._review(step)

    async def _baseline(self) -> Step:
        await self._fetch_references(self.splits.validation, "validation")
        [bare] = await self.evaluator.measure(
            self.splits.validation, [None], "validation", title="Bare workspace"
        )
        self.allowance.learn(bare, test_arms=2 if self.verified else 3)
        arm = summarize(bare)
        return Step(step=0, decision="baseline", cost=arm.cost, pass_rate=arm.pass_rate)

    async def _assign(self, number: int) -> Assignment:
        ready_made, layer = self.options.ready_made_steps, self.kept.layer
        parts = batches(self.splits.train, self.options.steps - ready_made, self.options.seed)
        batch = parts[number - ready_made - 1] if number > ready_made else []
        if not self.run.get("candidate", f"{number}.0"):
            self.allowance.require_step(len(batch))
        rollouts: Sequence[Rollout] = []
        if batch:
            [rollouts] = await self.evaluator.measure(
                batch, [layer], "train", title=f"Step {number}: the batch"
            )
            self._require_measured(rollouts)
        account = self.allowance.for_researchers(number, len(batch))
        return Assignment(number, layer, batch, rollouts, self.steps[1:], account)

    async def _propose(self, assignment: Assignment, index: int) -> Candidate:
        key = f"{assignment.step}.{index}"
        if recorded := self.run.get("candidate", key):
            return Candidate(**recorded)
        doing = "the researcher is working" if assignment.batch else "building the layer"
        self.runtime.emit("stage", title=f"Step {assignment.step}: {doing}")
        candidate = await (self.researcher.propose(assignment) if assignment.batch else self._ready_made())
        self.run.put("candidate", key, candidate.model_dump())
        return candidate

    async def _ready_made(self) -> Candidate:
        earlier = await refreshed(self.evaluator)
        return (
            Candidate(layer=earlier, notes="An earlier layer.")
            if earlier
            else await compile_snapshot(self.evaluator)
        )

    async def _screen(self, assignment: Assignment, candidate: Candidate) -> tuple[tuple[float, ...], Step]:
        """Audit a candidate, and measure it on the batch ourselves. The lowest rank goes on to validation."""
        step = Step(
            step=assignment.step,
            decision="discarded",
            layer=candidate.layer,
            notes=candidate.notes,
            researcher=self.options.researcher if assignment.batch else "compiler",
            batch=tuple(task.id for task in assignment.batch),
        )
        if candidate.problem or candidate.layer is None or candidate.layer == assignment.layer:
            return (3,), step.model_copy(update={"reason": candidate.problem or "nothing was changed"})
        message = f"Step {step.step}\n\n{candidate.notes}"
        train = sorted(self.splits.train, key=lambda task: task.id not in step.batch)
        findings = await audit_candidate(self.evaluator, candidate.layer, assignment.layer, train)
        commit = commit_layer(self.run, candidate.layer, message, self.kept.commit)
        step = step.model_copy(update={"commit": commit, "findings": tuple(map(str, findings))})
        if any(finding.rejects for finding in findings):
            return (2,), step.model_copy(update={"reason": "the audit rejected it"})
        if findings and not self.reviewer:
            return (2,), step.model_copy(
                update={"reason": "the audit flagged it, and only --review can allow that"}
            )
        if not assignment.batch:
            return (0,), step.model_copy(update={"decision": "kept"})
        title = f"Step {step.step}: the candidate on the batch"
        [rollouts] = await self.evaluator.measure(assignment.batch, [candidate.layer], "train", title=title)
        self._require_measured(rollouts)
        batch = compare(assignment.rollouts, rollouts)
        saving = batch.saving or 0
        if saving < 1e-9:
            return (1, -saving), step.model_copy(
                update={"reason": f"not cheaper on its batch ({-saving:+.0%})"}
            )
        return (0, max(0, -(batch.pass_change or 0)), -saving), step.model_copy(update={"decision": "kept"})

    async def _validate(self, step: Step) -> tuple[Ruling, Sequence[Rollout]]:
        """One more repeat of every arm at a time, until the gate decides."""
        layers = [step.layer, self.kept.layer, None]
        repeats = self.gate.repeats if self.gate.rule == "paper" else 1
        while True:
            title = f"Step {step.step}: validation" + (f", repeat {repeats}" if repeats > 1 else "")
            arms = await self.evaluator.measure(
                self.splits.validation, layers, "validation", title=title, repeats=repeats
            )
            for arm in arms:
                self._require_measured([rollout for rollout in arm if not rollout.repeat])
            missing = self.evaluator.unrecorded(self.splits.validation, layers, "validation", repeats)
            last = repeats == self.gate.repeats or not self.allowance.affords(missing)
            ruling = self.gate.judge(*arms, last=last)
            if ruling.outcome != "measure_more":
                return ruling, arms[0]
            repeats += 1

    def _require_measured(self, rollouts: Sequence[Rollout]) -> None:
        """A candidate is not judged on what an outage left over: the run stops, and can be resumed."""
        self.allowance.require_paid(rollouts)
        failed = [rollout for rollout in rollouts if rollout.status == "error"]
        if len(failed) > len(rollouts) / 2:
            raise Outage(f"{len(failed)} of {len(rollouts)} rollouts failed: {failed[0].detail}")

    async def _review(self, step: Step) -> Step:
        if step.decision == "kept" and self.reviewer and step.commit:
            diff = diff_layers(self.run, self.kept.commit, step.commit)
            if not self.reviewer(step, diff):
                return step.model_copy(update={"decision": "discarded", "reason": "declined in review"})
        return step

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
