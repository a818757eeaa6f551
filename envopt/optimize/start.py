"""The `optimize` pipeline: check everything first, run the loop, and write up the result."""

import math
from pathlib import Path
from typing import Unpack

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.runtime import check_agent
from envopt.analysis.statistics import Arm
from envopt.core.errors import BadInput
from envopt.core.flags import takes
from envopt.core.keywords import OptimizeKeywords
from envopt.core.values import Json
from envopt.optimize.forecast import Forecast, forecast, require_budget
from envopt.optimize.loop import Loop, Reviewer
from envopt.optimize.measure.evaluator import Evaluator
from envopt.optimize.measure.test_usage import count_test_use
from envopt.optimize.options import UNVERIFIED_STEPS, OptimizeOptions
from envopt.optimize.pipeline import (
    Inputs,
    RolloutPipeline,
    common_fields,
    target_fields,
)
from envopt.optimize.researchers.agent import AgentResearcher
from envopt.optimize.researchers.compiler import CompilerResearcher
from envopt.optimize.researchers.edits import export
from envopt.optimize.researchers.logs import digest_logs
from envopt.optimize.results import OptimizeResult
from envopt.store.run import Listener, Run
from envopt.tasks.splits import batches, split_tasks
from envopt.tasks.task import Task


@takes(OptimizeOptions)
def optimize(
    workspace: str | Path,
    tasks: str | Path | None = None,
    *,
    out: str | Path | None = None,
    progress: Listener | None = None,
    reviewer: Reviewer | None = None,
    **options: Unpack[OptimizeKeywords],
) -> OptimizeResult:
    """Find a layer that makes the target cheaper."""
    pipeline = _plan(workspace, tasks, dict(options), reviewer)
    return pipeline.start(out, progress, outside=pipeline.workspace)


@takes(OptimizeOptions)
def forecast_optimize(
    workspace: str | Path, tasks: str | Path | None = None, **options: Unpack[OptimizeKeywords]
) -> Forecast:
    """What `optimize` would do with these arguments. Nothing is run or written, so no budget is needed."""
    plan = _plan(workspace, tasks, dict(options, budget=1e9), None)
    return forecast(plan.options, plan.splits, plan.target, plan.researcher, verified=plan.verified)


def _plan(
    workspace: str | Path, tasks: str | Path | None, given: Json, reviewer: Reviewer | None
) -> "Optimize":
    """A new run, with as many steps as its tasks allow. Bad input is found here, before money is spent."""
    options = OptimizeOptions.parse(**given | {"review": reviewer is not None})
    # Logs may hold the answers to held-out tasks, so no sandbox may see them.
    options = options.model_copy(update={"hidden": (*options.hidden, *options.logs)})
    plan = Optimize(
        Inputs.read(workspace, tasks, options.from_layer, options).model_dump(mode="json"), reviewer
    )
    splits, steps = plan.splits, options.steps
    if options.gate == "default" and len({task.group or task.id for task in splits.validation}) < 2:
        raise BadInput(
            "too few tasks to split: validation needs two tasks, or groups, to tell a saving from noise"
        )
    if given.get("steps") is None:
        steps = min(steps, options.ready_made_steps + len(splits.train))
    if not plan.verified:
        steps = min(steps, UNVERIFIED_STEPS)
    plan.config["options"]["steps"] = steps
    plan.options = plan.options.model_copy(update={"steps": steps})
    batches(splits.train, steps - options.ready_made_steps, options.seed)
    require_budget(plan.options, splits, plan.target, plan.researcher)
    if options.logs:
        plan.config["logs"] = digest_logs(options.logs, plan.workspace, [*splits.validation, *splits.test])
    return plan


class Optimize(RolloutPipeline[OptimizeResult]):
    """A resumed run goes through the loop again, which skips whatever is recorded."""

    name = "optimize"
    options: OptimizeOptions

    def __init__(self, config: Json, reviewer: Reviewer | None = None) -> None:
        self.options = options = OptimizeOptions.parse(**config["options"])
        if options.review and not reviewer:
            raise BadInput("this run reviews its steps, so resuming it needs a reviewer")
        super().__init__(config)
        self.reviewer = reviewer if options.review else None
        self.researcher: Agent | None = None
        if options.researcher != "compiler":
            self.researcher = check_agent(options.researcher, options, "researcher", "files")
        self.splits = splits = split_tasks(self.inputs.tasks, options.seed)
        self.verified = all(any(map(self._has_verifier, part)) for part in (splits.validation, splits.test))

    @classmethod
    def final_result(cls, run: Run, changes: Json) -> OptimizeResult | None:
        if not (recorded := run.get("run", "result")):
            return None
        result = OptimizeResult(**recorded)
        has_gaps = result.test.dropped or result.test.dropped_share_over_control
        lacked_money = result.stop_reason == "budget" or result.test.control_left_out
        return None if has_gaps or (lacked_money and changes.get("budget")) else result

    async def measure(self, evaluator: Evaluator) -> OptimizeResult:
        run, options, agent = evaluator.runtime.run, self.options, self.researcher
        evaluator.runtime.emit("note", text=f"Run: {run.path}")
        logs = self.config.get("logs", "")
        if logs and not agent:
            evaluator.runtime.emit("note", text="The compiler reads no logs: name a --researcher for --logs.")
        researcher = (
            AgentResearcher(evaluator, agent, options, logs) if agent else CompilerResearcher(evaluator)
        )
        loop = Loop(evaluator, options, self.splits, researcher, self.reviewer, self.verified)
        stop_reason, test = await loop.optimize()
        patch = export(run.blobs, loop.kept.layer, evaluator.snapshot, run.path)

        def payback(before: Arm | None, proven: bool) -> int | None:
            saved = (before.cost or 0) - (test.optimized.cost or 0) if before else 0
            spent = evaluator.runtime.account.ledger.spent_usd
            return math.ceil(spent / saved) if proven and saved > 0 and not evaluator.estimated else None

        return OptimizeResult(
            **common_fields(evaluator),
            **target_fields(evaluator),
            layer=str(run.path / "layer"),
            layer_hash=loop.kept.layer,
            researcher=options.researcher,
            kept_step=loop.kept.step,
            stop_reason=stop_reason,
            baseline=loop.steps[0],
            steps=tuple(loop.steps[1:]),
            test=test,
            test_uses=count_test_use(run, self.splits.test) if loop.runs_test else 0,
            payback_tasks=payback(test.baseline, test.proven),
            payback_tasks_over_control=payback(test.control, test.proven_over_control),
            synthetic=self.inputs.task_file is None,
            verified=self.verified,
            patch=str(patch) if patch else None,
            workspace=self.inputs.workspace,
            tasks=self.inputs.task_file,
        )

    def _has_verifier(self, task: Task) -> bool:
        if harness_of(self.target).model_free:
            return bool(task.evidence)
        return bool(task.answer is not None or task.check or task.rubric)
