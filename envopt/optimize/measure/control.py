"""The final comparison: layers against the bare workspace, and against the advice alone (the control)."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from envopt.agents.harness import harness_of
from envopt.agents.probe import blind_spot
from envopt.analysis.statistics import Comparison, compare
from envopt.core.advice import ADVICE
from envopt.core.values import Usage
from envopt.optimize.measure.budget_plan import paid_usd, price_of
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.options import ComparisonOptions
from envopt.store.blobs import Blobs
from envopt.store.records import Rollout
from envopt.tasks.task import Task
from envopt.workspace.layer import CONFIG, GUIDE, LayerConfig
from envopt.workspace.manifest import Entry, read_manifest, write_manifest

AMPLE = 3
"""The control takes turns with the other arms only if the budget is this many times the forecast of all."""
NO_MONEY = "the budget could not pay for it"
CONTROL_FILES = {CONFIG: LayerConfig().to_bytes(), GUIDE: f"{ADVICE}\n".encode()}


def control_layer(blobs: Blobs) -> str:
    """The layer that has the advice as its guide, and nothing else."""
    return write_manifest(blobs, {path: Entry(blobs.put(data)) for path, data in CONTROL_FILES.items()})


@dataclass(frozen=True)
class Trial:
    """One agent on some tasks, in the bare workspace and under each layer."""

    evaluator: Evaluator
    tasks: Sequence[Task]
    layers: Sequence[str | None]
    phase: str
    title: str
    repeats: int = 1

    @property
    def needs_control(self) -> bool:
        """The probe is frugal in every arm, so its bare arm is the control."""
        return any(self.layers) and not harness_of(self.evaluator.target).model_free

    @property
    def unreliable(self) -> str | None:
        """A workspace's kind is that of most of the tasks' evidence, or else of most of its files."""
        if self.evaluator.target.harness != "probe":
            return None
        files = read_manifest(self.evaluator.runtime.run.blobs, self.evaluator.snapshot)
        evidence = [task.evidence[0] for task in self.tasks if task.evidence and task.evidence[0] in files]
        return blind_spot(evidence or files)

    async def measure(self, layers: Sequence[str | None]) -> list[Sequence[Rollout]]:
        return await self.evaluator.measure(
            self.tasks, layers, self.phase, title=self.title, repeats=self.repeats
        )

    async def forecast_usd(self) -> float:
        """Of all its arms. The first task's rollouts, which are needed anyway, give the price."""
        if self.evaluator.estimated and not (
            self.evaluator.judge and harness_of(self.evaluator.judge).metered
        ):
            return 0.0
        arms = await self.evaluator.measure(
            self.tasks[:1], [None, *self.layers], self.phase, title=self.title
        )
        rollouts = (len(self.layers) + 2) * len(self.tasks) * self.repeats
        return rollouts * max(paid_usd(arm[0]) for arm in arms) + self.reservation_usd

    def affords_arm_like(self, bare: Sequence[Rollout]) -> bool:
        if any(rollout.status == "budget" for rollout in bare):
            return False
        control = control_layer(self.evaluator.runtime.run.blobs)
        missing = sum(
            self.evaluator.unrecorded(self.tasks, [control], self.phase, n) for n in range(self.repeats)
        )
        return not missing or missing * fmean(map(paid_usd, bare)) + self.reservation_usd <= self.left_usd

    @property
    def reservation_usd(self) -> float:
        reply = Usage(output=self.evaluator.options.least_output_tokens)
        return price_of(self.evaluator.target, reply, self.evaluator.runtime.gateway.prices)

    @property
    def left_usd(self) -> float:
        return self.evaluator.runtime.account.child(self.phase).left_usd


@dataclass(frozen=True)
class Measured:
    """One layer's rollouts in a trial, and how they compare."""

    rollouts: Sequence[Rollout]
    comparison: Comparison


async def run_trials(trials: Sequence[Trial], options: ComparisonOptions) -> list[list[Measured]]:
    """Every layer of every trial. Where money is short, the controls come last and get what is left."""
    run = trials[0].evaluator.runtime.run
    control = control_layer(run.blobs)
    wanted = options.control and any(trial.needs_control for trial in trials)
    if wanted:
        run.put("run", "control", control)
    ample = wanted and AMPLE * sum([await trial.forecast_usd() for trial in trials]) <= trials[0].left_usd
    measured = [
        await trial.measure([None, *trial.layers, *[control] * (ample and trial.needs_control)])
        for trial in trials
    ]
    results = []
    for trial, (bare, *arms) in zip(trials, measured, strict=True):
        advised, note = None, None
        if wanted and trial.needs_control:
            advised = await _control_arm(trial, control, bare, arms[-1] if ample else None)
            note = None if advised else NO_MONEY
        elif options.control and any(trial.layers):
            advised = bare
        remarks = {"control_left_out": note, "unreliable": trial.unreliable}
        own = arms[: len(trial.layers)]
        results.append([Measured(arm, _compare(bare, arm, advised, remarks, options)) for arm in own])
    return results


async def _control_arm(
    trial: Trial, control: str, bare: Sequence[Rollout], arm: Sequence[Rollout] | None
) -> Sequence[Rollout] | None:
    """None if the budget does not cover all of it."""
    if arm is None and trial.affords_arm_like(bare):
        [arm] = await trial.measure([control])
    return None if arm is None or any(rollout.status == "budget" for rollout in arm) else arm


def _compare(
    bare: Sequence[Rollout],
    arm: Sequence[Rollout],
    advised: Sequence[Rollout] | None,
    remarks: dict[str, str | None],
    options: ComparisonOptions,
) -> Comparison:
    found = compare(bare, arm, control=advised, max_pass_drop=options.max_pass_drop / 100)
    return found.model_copy(update=remarks)
