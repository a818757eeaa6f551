"""Starting and resuming `optimize`: check everything first, run the loop, and write up the result."""

import math
from pathlib import Path
from typing import Any

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.runtime import check_agent, run_folder
from envopt.analysis.statistics import Arm, Comparison
from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput
from envopt.core.values import Json
from envopt.optimize.forecast import Forecast, forecast, require_budget
from envopt.optimize.inputs import Inputs, change_options, new_run, open_evaluator, spending
from envopt.optimize.loop import Loop, Reviewer
from envopt.optimize.measure.test_usage import count_test_use
from envopt.optimize.options import UNVERIFIED_STEPS, OptimizeOptions
from envopt.optimize.researchers.agent import AgentResearcher
from envopt.optimize.researchers.compiler import CompilerResearcher
from envopt.optimize.researchers.edits import export
from envopt.optimize.results import OptimizeResult, StopReason
from envopt.store.run import Listener, Run
from envopt.tasks.splits import Splits, batches, split_tasks
from envopt.tasks.task import Task


def optimize(
    workspace: str | Path,
    tasks: str | Path | None = None,
    *,
    out: str | Path | None = None,
    progress: Listener | None = None,
    reviewer: Reviewer | None = None,
    **options: Any,
) -> OptimizeResult:
    """Find a layer that makes the target cheaper. `options` are the fields of OptimizeOptions."""
    inputs, chosen, _ = _check(workspace, tasks, options | {"review": reviewer is not None})
    with new_run(run_folder(out, "optimize", Path(inputs.workspace)), "optimize", inputs, chosen) as run:
        return resume(run, progress, reviewer=reviewer)


def forecast_optimize(workspace: str | Path, tasks: str | Path | None = None, **options: Any) -> Forecast:
    """What `optimize` would do with these arguments. Nothing is run or written, so no budget is needed."""
    return _check(workspace, tasks, options | {"budget": 1e9})[2]


def resume(
    run: Run, progress: Listener | None = None, *, reviewer: Reviewer | None = None, **changes: Any
) -> OptimizeResult:
    """Run the loop again. It skips whatever is recorded."""
    if (result := run.get("run", "result")) and not _can_go_on(result, changes):
        return OptimizeResult(**result)
    options = OptimizeOptions.stored(run.config["options"] | changes)
    if options.review and not reviewer:
        raise BadInput("this run reviews its steps, so resuming it needs a reviewer")
    change_options(run, changes)
    return run_to_completion(_optimize(run, options, progress, reviewer if options.review else None))


def _can_go_on(result: Json, changes: Json) -> bool:
    test = Comparison(**result["test"])
    lacked_money = result["stop_reason"] == "budget" or test.control_left_out
    return bool(test.dropped or test.dropped_share_over_control or (lacked_money and changes.get("budget")))


def _check(
    workspace: str | Path, tasks: str | Path | None, given: dict[str, Any]
) -> tuple[Inputs, OptimizeOptions, Forecast]:
    """Everything that can be wrong with the input, found before any money is spent."""
    options = OptimizeOptions.parse(**given)
    inputs = Inputs.read(workspace, tasks, options.from_layer, options)
    target, _ = options.check_target(inputs.tasks)
    researcher = _researcher(options)
    splits = split_tasks(inputs.tasks, options.seed)
    if options.gate == "default" and len({task.group or task.id for task in splits.validation}) < 2:
        raise BadInput(
            "too few tasks to split: validation needs two tasks, or groups, to tell a saving from noise"
        )
    steps = options.steps
    if given.get("steps") is None:
        steps = min(steps, options.ready_made_steps + len(splits.train))
    if not (verified := _is_verified(splits, target)):
        steps = min(steps, UNVERIFIED_STEPS)
    options = options.model_copy(update={"steps": steps})
    batches(splits.train, steps - options.ready_made_steps, options.seed)
    require_budget(options, splits, target, researcher)
    inputs = inputs.model_copy(update={"options": inputs.options | {"steps": steps}})
    return inputs, options, forecast(options, splits, target, researcher, verified=verified)


def _researcher(options: OptimizeOptions) -> Agent | None:
    return (
        None
        if options.researcher == "compiler"
        else check_agent(options.researcher, options, "researcher", "files")
    )


def _is_verified(splits: Splits, target: Agent) -> bool:
    def has_verifier(task: Task) -> bool:
        if harness_of(target).model_free:
            return bool(task.evidence)
        return bool(task.answer is not None or task.check or task.rubric)

    return any(map(has_verifier, splits.validation)) and any(map(has_verifier, splits.test))


async def _optimize(
    run: Run, options: OptimizeOptions, progress: Listener | None, reviewer: Reviewer | None
) -> OptimizeResult:
    inputs, agent = Inputs(**run.config), _researcher(options)
    async with open_evaluator(run, options, progress) as evaluator:
        evaluator.runtime.emit("note", text=f"Run: {run.path}")
        researcher = AgentResearcher(evaluator, agent, options) if agent else CompilerResearcher(evaluator)
        splits = split_tasks(inputs.tasks, options.seed)
        loop = Loop(evaluator, options, splits, researcher, reviewer, _is_verified(splits, evaluator.target))
        result = _write_up(loop, inputs, *await loop.optimize())
        run.put("run", "result", result.model_dump(mode="json"))
        evaluator.runtime.emit("finished")
        return result


def _write_up(loop: Loop, inputs: Inputs, stop_reason: StopReason, test: Comparison) -> OptimizeResult:
    run, evaluator, spent = loop.run, loop.evaluator, spending(loop.runtime)
    patch = export(run.blobs, loop.kept.layer, evaluator.snapshot, run.path)

    def payback(before: Arm | None, proven: bool) -> int | None:
        saved = (before.cost or 0) - (test.optimized.cost or 0) if before else 0
        return (
            math.ceil(spent["spent_usd"] / saved)
            if proven and saved > 0 and not evaluator.estimated
            else None
        )

    return OptimizeResult(
        **spent,
        brief=loop.options.brief,
        layer=str(run.path / "layer"),
        layer_hash=loop.kept.layer,
        target=str(evaluator.target),
        researcher=loop.options.researcher,
        estimated=evaluator.estimated,
        cost_unit="reference" if evaluator.estimated else "usd",
        kept_step=loop.kept.step,
        stop_reason=stop_reason,
        baseline=loop.steps[0],
        steps=tuple(loop.steps[1:]),
        test=test,
        test_uses=count_test_use(run, loop.splits.test),
        payback_tasks=payback(test.baseline, test.proven),
        payback_tasks_over_control=payback(test.control, test.proven_over_control),
        synthetic=inputs.task_file is None,
        verified=loop.verified,
        patch=str(patch) if patch else None,
        workspace=inputs.workspace,
        tasks=inputs.task_file,
    )
